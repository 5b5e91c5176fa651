package gvisor

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Versions of gVisor before 2023, such as Debian 12's, refuse the flag
// AT_NO_AUTOMOUNT, which breaks `ls -l` and `stat`, and their terminals send no
// signals. Until 2024 an empty write to a terminal, as `go test` makes, never
// returns. There the agent traces the command and stops it at a few calls: to take
// that flag out, to skip that write, and to learn which process group Ctrl+C is for.

// Offsets of registers in the amd64 user area.
const firstArgument, thirdArgument, fourthArgument, callNumber = 112, 96, 56, 120

// What a stop tells the tracer in place of a register to take the flag from.
const newForeground, emptyWrite = 1, 2

// stops lists the calls to stop at, each with a test of one of its arguments.
var stops = [...]struct {
	call, argument uint32
	test           uint16
	value, tell    uint32
}{
	{unix.SYS_STATX, 2, unix.BPF_JSET, unix.AT_NO_AUTOMOUNT, thirdArgument},
	{unix.SYS_NEWFSTATAT, 3, unix.BPF_JSET, unix.AT_NO_AUTOMOUNT, fourthArgument},
	{unix.SYS_IOCTL, 1, unix.BPF_JEQ, unix.TIOCSPGRP, newForeground},
	{unix.SYS_WRITE, 2, unix.BPF_JEQ, 0, emptyWrite},
}

// needsTracer tries the faults, the second on a terminal if there is one.
func needsTracer(terminal string) bool {
	if runtime.GOARCH != "amd64" {
		return false
	}
	if errors.Is(unix.Statx(unix.AT_FDCWD, "/", unix.AT_NO_AUTOMOUNT, 0, &unix.Statx_t{}), unix.EINVAL) {
		return true
	}
	fd, err := unix.Open(terminal, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	_, err = unix.Write(fd, nil)
	return errors.Is(err, unix.EAGAIN)
}

// loadStops filters the calling thread and its children.
func loadStops() error {
	const load, argumentsAt = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	var program []unix.SockFilter
	for _, f := range stops {
		program = append(program,
			unix.SockFilter{Code: load},
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: f.call, Jf: 3},
			unix.SockFilter{Code: load, K: argumentsAt + 8*f.argument},
			unix.SockFilter{Code: unix.BPF_JMP | f.test, K: f.value, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_TRACE | f.tell})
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
type tracer struct {
	// session is the command's first process, once that is seized.
	session    int
	foreground atomic.Int32
}

func (t *tracer) resume(pid int, status unix.WaitStatus) {
	signal := status.StopSignal()
	switch event := int(status >> 16); {
	case t.session == 0:
		// The command has stopped at its exec. Job control works only under a
		// tracer that has seized it, so park it and take it again in that way.
		t.session = pid
		t.foreground.Store(int32(pid))
		ptrace(unix.PTRACE_DETACH, pid, 0, uintptr(unix.SIGSTOP))
		_, _ = unix.Wait4(pid, nil, unix.WUNTRACED, nil)
		ptrace(unix.PTRACE_SEIZE, pid, 0, unix.PTRACE_O_TRACESECCOMP|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK|unix.PTRACE_O_TRACECLONE)
		_ = unix.Kill(pid, unix.SIGCONT)
	case event == unix.PTRACE_EVENT_SECCOMP:
		told, _ := unix.PtraceGetEventMsg(pid)
		t.mend(pid, uintptr(told))
		ptrace(unix.PTRACE_CONT, pid, 0, 0)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		ptrace(unix.PTRACE_LISTEN, pid, 0, 0)
	case event != 0:
		ptrace(unix.PTRACE_CONT, pid, 0, 0)
	default:
		ptrace(unix.PTRACE_CONT, pid, 0, uintptr(signal))
	}
}

func (t *tracer) mend(pid int, told uintptr) {
	register := func(offset uintptr) uintptr { return peek(unix.PTRACE_PEEKUSR, pid, offset) }
	switch told {
	case newForeground:
		if session, _ := unix.Getsid(pid); session == t.session {
			t.foreground.Store(int32(peek(unix.PTRACE_PEEKDATA, pid, register(thirdArgument))))
		}
	case emptyWrite:
		// To a socket it is a message. The filter saw only the low half of the length.
		file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, int32(register(firstArgument))))
		if strings.HasPrefix(file, "/dev/pt") && register(thirdArgument) == 0 {
			ptrace(unix.PTRACE_POKEUSR, pid, callNumber, unix.SYS_SCHED_YIELD) // It returns 0 too.
		}
	default:
		ptrace(unix.PTRACE_POKEUSR, pid, told, register(told)&^unix.AT_NO_AUTOMOUNT)
	}
}

func peek(request uintptr, pid int, address uintptr) (word uintptr) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), address, uintptr(unsafe.Pointer(&word)), 0, 0)
	return word
}

func ptrace(request uintptr, pid int, address, data uintptr) {
	_, _, _ = unix.Syscall6(unix.SYS_PTRACE, request, uintptr(pid), address, data, 0, 0)
}
