package gvisor

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/guest"
)

// marker is the agent's argument.
const marker = "__proofcage_gvisor"

// IsAgent reports whether this process is the first one of a sandbox.
func IsAgent() bool { return len(os.Args) == 2 && os.Args[1] == marker && os.Getpid() == 1 }

// Agent is the whole life of a sandbox. It never returns.
func Agent() {
	err := unix.SetNonblock(0, true)
	if err == nil {
		err = guest.Serve(os.NewFile(0, "supervisor"), &machine{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "agent:", err)
	}
	os.Exit(1)
}

// machine holds the process limit. The host's cgroup holds the others, but sees
// gVisor's own threads and not the command's.
type machine struct {
	limit   int
	reached bool
	// tracer is nil where gVisor needs no mending.
	tracer *tracer
}

func (m *machine) Enter(command *guest.Command, _ *syscall.SysProcAttr, _ func(guest.Refusal)) error {
	if m.limit = command.Processes; m.limit <= 0 {
		return nil
	}
	// The agent's threads count against the limit, but are not held to it.
	most := uint64(m.limit + agentThreads)
	return unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: most, Max: most})
}

func (m *machine) Wired(terminal string, command guest.Command, attributes *syscall.SysProcAttr) error {
	if terminal != "" && !command.NoInput && os.Remove("/dev/tty") == nil {
		// Older versions have the device but cannot open it.
		_ = os.Symlink(terminal, "/dev/tty")
	}
	if !needsTracer(terminal) {
		return nil
	}
	m.tracer, attributes.Ptrace = &tracer{}, true
	return loadStops()
}

func (m *machine) Resume(pid int, status unix.WaitStatus) bool {
	if m.tracer != nil {
		m.tracer.resume(pid, status)
	}
	return m.tracer != nil
}

func (m *machine) Foreground() int {
	if m.tracer == nil {
		return 0
	}
	return int(m.tracer.foreground.Load())
}

// agentThreads is more than the agent ever has.
const agentThreads = 16

func (m *machine) Usage(string) guest.Usage {
	count := 0
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, _ := strconv.Atoi(entry.Name()); pid > 1 {
			threads, _ := os.ReadDir("/proc/" + entry.Name() + "/task")
			count += max(len(threads), 1)
		}
	}
	if m.limit > 0 && count > m.limit {
		m.reached = true
	}
	return guest.Usage{Processes: count, OutOfProcesses: m.reached}
}
