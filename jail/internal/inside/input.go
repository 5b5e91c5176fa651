package inside

import (
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/seccomp"
)

// These bound what one look at a process costs.
const maxThreads, maxDescriptors = 64, 64

// AwaitsInput is awaitsInput for every process but the caller, which is their PID 1.
func AwaitsInput(terminal string) bool { return awaitsInput(listProcesses(), terminal) }

// awaitsInput reports whether nothing runs and some thread is blocked on the terminal.
func awaitsInput(processes []process, terminal string) bool {
	if terminal == "" || slices.ContainsFunc(processes, func(p process) bool { return p.running }) {
		return false
	}
	for _, p := range processes {
		if !p.foreground || p.threads > maxThreads {
			continue
		}
		for _, thread := range names(p.path("task")) {
			for _, fd := range p.awaited(thread) {
				// In a microVM the command's root is a directory of the init's.
				if target, _ := os.Readlink(p.path("fd/" + strconv.Itoa(fd))); strings.HasSuffix(target, terminal) || strings.HasSuffix(target, "/dev/tty") {
					return true
				}
			}
		}
	}
	return false
}

// awaited lists the descriptors that a thread waits to read.
func (p process) awaited(thread string) (fds []int) {
	var call [3]uint64 // The number, and two arguments.
	fields := strings.Fields(string(readSmall(p.path("task/" + thread + "/syscall"))))
	if len(fields) <= len(call) {
		return nil
	}
	for i := range call {
		call[i], _ = strconv.ParseUint(fields[i], 0, 64)
	}
	switch number := modernCall(call[0]); number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_SPLICE:
		return []int{int(call[1])}
	case unix.SYS_PSELECT6:
		set := binary.NativeEndian.Uint64(seccomp.ReadMemory(p.pid, call[2], 8))
		for fd := range min(call[1], maxDescriptors) {
			if set&(1<<fd) != 0 {
				fds = append(fds, int(fd))
			}
		}
	case unix.SYS_PPOLL:
		for entry := range slices.Chunk(seccomp.ReadMemory(p.pid, call[1], 8*int(min(call[2], maxDescriptors))), 8) {
			if binary.NativeEndian.Uint16(entry[4:])&unix.POLLIN != 0 {
				fds = append(fds, int(binary.NativeEndian.Uint32(entry)))
			}
		}
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		// A line reads "tfd: FD events: HEX ...". Go's runtime watches every file that it
		// opens, edge-triggered, whether or not anything waits for it.
		for line := range strings.Lines(string(readSmall(p.path("fdinfo/" + strconv.Itoa(int(call[1])))))) {
			if words := strings.Fields(line); len(words) > 3 && words[0] == "tfd:" {
				fd, _ := strconv.Atoi(words[1])
				if events, _ := strconv.ParseUint(words[3], 16, 32); events&(unix.EPOLLIN|unix.EPOLLET) == unix.EPOLLIN {
					fds = append(fds, fd)
				}
			}
		}
	}
	return fds
}
