package seccomp

import (
	"encoding/binary"
	"net/netip"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listener receives the calls that a filter reports.
type Listener struct{ fd int }

// Report is a refused system call, or a connection that has no way out.
type Report struct {
	// Call names the refused system call. It is empty for a connection.
	Call string
	// Escape marks a call whose usual purpose is to leave a jail.
	Escape  bool
	Address netip.AddrPort
}

// notification and response mirror seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, flags uint32
	number     int32
	arch       uint32
	pointer    uint64
	args       [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// Serve answers reported calls for as long as the process lives. A call stays
// blocked until report returns, so no report comes after its process has ended.
// With groupBit, chmod may set or keep the set-group-ID bit, as shared directories need.
func (l *Listener) Serve(groupBit bool, report func(Report)) {
	// Hands the CPU straight between caller and listener (Linux 6.6).
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		var n notification
		switch l.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)) {
		case 0:
		case unix.EINTR, unix.ENOENT:
			continue
		default:
			return
		}
		answer := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		if n.number == unix.SYS_CONNECT {
			// The network namespace decides where a connection can go.
			if address, ok := outboundAddress(n); ok {
				report(Report{Address: address})
			}
		} else if refused := refusal(n.number); !groupBit || !setsOnlyGroupBit(refused.Call, n.args) {
			answer = response{id: n.id, errno: -int32(unix.EPERM)}
			report(refused)
		}
		// This fails only if the caller has been killed meanwhile.
		_ = l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
	}
}

func (l *Listener) ioctl(request uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(argument))
	return errno
}

// setsOnlyGroupBit is safe to decide on: a mode is in a register, where it cannot change.
func setsOnlyGroupBit(call string, args [6]uint64) bool {
	switch name, _, _ := strings.Cut(call, " "); name {
	case "chmod", "fchmod":
		return args[1]&unix.S_ISUID == 0
	case "fchmodat", "fchmodat2":
		return args[2]&unix.S_ISUID == 0
	}
	return false
}

// refusal looks a call up in the generated lines "NUMBER KIND NAME".
func refusal(number int32) Report {
	prefix := strconv.Itoa(int(number)) + " "
	names, _ := filters.ReadFile("filters/" + runtime.GOARCH + ".names")
	for line := range strings.Lines(string(names)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), prefix); ok {
			kind, name, _ := strings.Cut(rest, " ")
			return Report{Call: name, Escape: kind == "escape"}
		}
	}
	return Report{Call: "system call " + strconv.Itoa(int(number))}
}

// outboundAddress returns where a connect call leads, if that is beyond loopback.
func outboundAddress(n notification) (netip.AddrPort, bool) {
	var raw [unix.SizeofSockaddrInet6]byte
	size := int(min(uint32(n.args[2]), uint32(len(raw))))
	local := unix.Iovec{Base: &raw[0]}
	local.SetLen(size)
	if _, err := unix.ProcessVMReadv(int(n.pid), []unix.Iovec{local},
		[]unix.RemoteIovec{{Base: uintptr(n.args[1]), Len: size}}, 0); err != nil {
		return netip.AddrPort{}, false
	}
	var ip netip.Addr
	switch binary.NativeEndian.Uint16(raw[:]) {
	case unix.AF_INET:
		ip = netip.AddrFrom4([4]byte(raw[4:8]))
	case unix.AF_INET6:
		ip = netip.AddrFrom16([16]byte(raw[8:24])).Unmap()
	default:
		return netip.AddrPort{}, false
	}
	address := netip.AddrPortFrom(ip, binary.BigEndian.Uint16(raw[2:]))
	if ip.IsLoopback() || ip.IsUnspecified() {
		// The jail has no resolver, so a question to one is a name that cannot be reached.
		return address, address.Port() == DNSPort
	}
	return address, address.Port() == DNSPort || !isRouteProbe(n)
}

// DNSPort is the port of a Report that stands for a name look-up.
const DNSPort = 53

// isRouteProbe recognises the datagram connect by which ordinary programs ask
// whether there is a route or which address is their own. It sends nothing.
func isRouteProbe(n notification) bool {
	name := make([]byte, 16)
	size, err := unix.Getxattr("/proc/"+strconv.Itoa(int(n.pid))+"/fd/"+strconv.Itoa(int(int32(n.args[0]))), "system.sockprotoname", name)
	return err == nil && strings.HasPrefix(string(name[:size]), "UDP")
}
