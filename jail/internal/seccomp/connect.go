package seccomp

import (
	"encoding/binary"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

const dnsPort = 53

// outboundAddress returns where a connect call leads, if that is beyond loopback.
// It does without net/netip, which would be initialised last and so delay every helper.
func outboundAddress(n notification) (address string, outbound bool) {
	raw := ReadMemory(int(n.pid), n.args[1], unix.SizeofSockaddrInet6)
	port, ip := binary.BigEndian.Uint16(raw[2:]), raw[4:8]
	switch binary.NativeEndian.Uint16(raw) {
	case unix.AF_INET:
	case unix.AF_INET6:
		if ip = raw[8:24]; binary.BigEndian.Uint64(ip) == 0 && binary.BigEndian.Uint32(ip[8:]) == 0xffff {
			ip = ip[12:]
		}
	default:
		return "", false
	}
	switch significant := strings.TrimLeft(string(ip), "\x00"); {
	case port == dnsPort:
		// The jail has no resolver, so a question to one is about a name that cannot be reached.
		return "", true
	case significant == "", len(ip) == 4 && ip[0] == 127, len(ip) == 16 && significant == "\x01", isRouteProbe(n):
		return "", false
	case len(ip) == 4:
		return fmt.Sprintf("%d.%d.%d.%d:%d", ip[0], ip[1], ip[2], ip[3], port), true
	}
	var groups []string
	for ; len(ip) > 0; ip = ip[2:] {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(ip)))
	}
	return fmt.Sprintf("[%s]:%d", strings.Join(groups, ":"), port), true
}

// isRouteProbe recognises the datagram connect by which ordinary programs ask
// whether there is a route or which address is their own. It sends nothing.
func isRouteProbe(n notification) bool {
	name := make([]byte, 16)
	size, err := unix.Getxattr(n.descriptor(int32(n.args[0])), "system.sockprotoname", name)
	return err == nil && strings.HasPrefix(string(name[:size]), "UDP")
}
