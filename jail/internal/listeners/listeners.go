// Package listeners finds the TCP ports that are served in a network namespace.
// It only reads, and connects to none of them.
package listeners

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// stateListen is the kernel's number for TCP_LISTEN.
const stateListen = 10

// FromTables reads the tcp and tcp6 tables of a /proc/net. For each, Linux walks
// a table of all the machine's connections, which takes tens of milliseconds on a large one.
func FromTables(procNet string) (ports []int) {
	for _, name := range []string{"/tcp", "/tcp6"} {
		table, _ := os.ReadFile(procNet + name)
		ports = append(ports, inTable(string(table))...)
	}
	return ports
}

func inTable(table string) (ports []int) {
	for line := range strings.Lines(table) {
		// The fields are a number, the local address, the remote one and the state.
		if fields := strings.Fields(line); len(fields) > 3 && hex(fields[3]) == stateListen {
			if _, port, _ := strings.Cut(fields[1], ":"); hex(port) > 0 {
				ports = append(ports, hex(port))
			}
		}
	}
	return ports
}

// hex gives zero for what is no 16-bit number.
func hex(text string) int {
	number, err := strconv.ParseUint(text, 16, 16)
	if err != nil {
		return 0
	}
	return int(number)
}

// FromDiagnostics asks a NETLINK_SOCK_DIAG socket, which looks at listeners alone.
// It fails where the kernel lacks tcp_diag.
func FromDiagnostics(socket int) (ports []int, err error) {
	// The layouts are those of sock_diag(7).
	const requestSize, portAt = unix.SizeofNlMsghdr + 56, 4
	request, answer := make([]byte, requestSize), make([]byte, 32<<10)
	header, body := request[:unix.SizeofNlMsghdr], request[unix.SizeofNlMsghdr:]
	binary.NativeEndian.PutUint32(header, requestSize)
	binary.NativeEndian.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(header[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	binary.NativeEndian.PutUint32(body[4:], 1<<stateListen)
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		body[0], body[1] = family, unix.IPPROTO_TCP
		if _, err := unix.Write(socket, request); err != nil {
			return nil, err
		}
		for done := false; !done; {
			n, err := unix.Read(socket, answer)
			if err != nil {
				return nil, err
			}
			messages, err := syscall.ParseNetlinkMessage(answer[:n])
			if err != nil {
				return nil, err
			}
			for _, m := range messages {
				if done = m.Header.Type != unix.SOCK_DIAG_BY_FAMILY; !done {
					ports = append(ports, int(binary.BigEndian.Uint16(m.Data[portAt:])))
				} else if status := int32(binary.NativeEndian.Uint32(m.Data)); status < 0 {
					return nil, unix.Errno(-status)
				}
			}
		}
	}
	return ports, nil
}
