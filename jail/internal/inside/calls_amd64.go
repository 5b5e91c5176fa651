package inside

import "golang.org/x/sys/unix"

// modernCall maps an old system call to the newer one with the same first arguments.
func modernCall(number uint64) uint64 {
	switch number {
	case unix.SYS_SELECT:
		return unix.SYS_PSELECT6
	case unix.SYS_POLL:
		return unix.SYS_PPOLL
	case unix.SYS_EPOLL_WAIT:
		return unix.SYS_EPOLL_PWAIT
	}
	return number
}
