package gvisor

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Versions of gVisor before 2023, such as Debian 12's, refuse the flag
// AT_NO_AUTOMOUNT, and so break `ls -l` and `stat`. There the agent traces the
// command, stops it at just those calls, and takes the flag out.

// flagged lists the calls with the place of their flags, as an argument's
// number and as a register's offset in the amd64 user area.
var flagged = [...]struct{ call, argument, register uint32 }{
	{unix.SYS_STATX, 2, 96},
	{unix.SYS_NEWFSTATAT, 3, 56},
}

func refusesNoAutomount() bool {
	var stat unix.Statx_t
	return runtime.GOARCH == "amd64" && errors.Is(unix.Statx(unix.AT_FDCWD, "/", unix.AT_NO_AUTOMOUNT, 0, &stat), unix.EINVAL)
}

// stopAtNoAutomount filters the calling thread and its children. Each stop tells
// the tracer which register to mend.
func stopAtNoAutomount() error {
	const load, argumentsAt = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	var program []unix.SockFilter
	for _, f := range flagged {
		program = append(program,
			unix.SockFilter{Code: load},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: f.call, Jf: 3},
			unix.SockFilter{Code: load, K: argumentsAt + 8*f.argument},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JSET, K: unix.AT_NO_AUTOMOUNT, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_TRACE | f.register})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	filter := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&filter))); errno != 0 {
		return errno
	}
	return nil
}

// tracer follows the command's whole tree. Its calls fail only for a process
// that has been killed meanwhile.
type tracer struct{ seized bool }

func (t *tracer) resume(pid int, status unix.WaitStatus) {
	signal := status.StopSignal()
	switch event := int(status >> 16); {
	case !t.seized:
		// The command has stopped at its exec. Job control works only under a
		// tracer that has seized it, so park it and take it again in that way.
		t.seized = true
		ptrace(unix.PTRACE_DETACH, pid, 0, uintptr(unix.SIGSTOP))
		_, _ = unix.Wait4(pid, nil, unix.WUNTRACED, nil)
		ptrace(unix.PTRACE_SEIZE, pid, 0, unix.PTRACE_O_TRACESECCOMP|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACECLONE)
		_ = unix.Kill(pid, unix.SIGCONT)
	case event == unix.PTRACE_EVENT_SECCOMP:
		register, _ := unix.PtraceGetEventMsg(pid)
		var flags uintptr
		_, _, _ = unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_PEEKUSR, uintptr(pid), uintptr(register), uintptr(unsafe.Pointer(&flags)), 0, 0)
		ptrace(unix.PTRACE_POKEUSR, pid, uintptr(register), flags&^unix.AT_NO_AUTOMOUNT)
		ptrace(unix.PTRACE_CONT, pid, 0, 0)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		ptrace(unix.PTRACE_LISTEN, pid, 0, 0)
	case event != 0:
		ptrace(unix.PTRACE_CONT, pid, 0, 0)
	default:
		ptrace(unix.PTRACE_CONT, pid, 0, uintptr(signal))
	}
}

func ptrace(request uintptr, pid int, address, data uintptr) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), address, data, 0, 0)
}
