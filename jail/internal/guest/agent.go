package guest

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/inside"
)

// Machine is what differs between the kinds of guest.
type Machine interface {
	// Enter prepares the calling thread, which is still privileged and will start
	// the command. It may amend the command and its attributes, and
	// report refusals from then on.
	Enter(command *Command, attributes *syscall.SysProcAttr, refused func(Refusal)) error
	// Wired is called on that thread once the command has its streams. Terminal is
	// the path of its terminal, or empty.
	Wired(terminal string, command Command, attributes *syscall.SysProcAttr) error
	// Resume is called on that thread for a traced process that has stopped. It
	// reports whether the Machine traces the command.
	Resume(pid int, status unix.WaitStatus) bool
	// Foreground is the process group to which the agent must send the terminal's
	// signals, or zero if the kernel sends them.
	Foreground() int
	// Usage samples the command, one call at a time. Terminal is the path of its input, or empty.
	Usage(terminal string) Usage
}

type agent struct {
	machine Machine
	streams [fixedStreams]*yamux.Stream
	reports sender
	ports   *bridge
}

// Serve runs the one command that the Client sends, and returns when the Client
// has gone. The caller must be the guest's first process: it kills all others.
func Serve(channel io.ReadWriteCloser, machine Machine) error {
	if os.Getpid() != 1 {
		return errors.New("the guest's agent must be its first process")
	}
	mux, err := yamux.Client(channel, muxConfig())
	if err != nil {
		return err
	}
	a := &agent{machine: machine, ports: newBridge(ownLoopback(), mux)}
	for i := range a.streams {
		if a.streams[i], err = mux.OpenStream(); err != nil {
			return err
		}
	}
	a.reports.out = a.streams[controlStream]

	var wiring *wiring
	for o := range messages[order](a.streams[controlStream], maxOrder) {
		if o.Ports != nil {
			a.ports.mirror(*o.Ports)
		}
		switch {
		case o.Command != nil:
			wiring = a.start(*o.Command)
		case o.Size != nil && wiring != nil:
			wiring.resize(*o.Size)
			if group := machine.Foreground(); group > 1 {
				_ = unix.Kill(-group, unix.SIGWINCH)
			}
		case o.Kill:
			_ = unix.Kill(-1, unix.SIGKILL)
		}
	}
	return nil
}

// start returns once the command exists, so that a Kill after it finds it.
func (a *agent) start(command Command) *wiring {
	started := make(chan *wiring)
	go func() {
		// Never unlocked: what Enter does to the thread must not reach other goroutines.
		runtime.LockOSThread()
		attributes := &syscall.SysProcAttr{Setsid: true, Setctty: command.Terminals != NoTerminal, Ctty: 1}
		err := a.machine.Enter(&command, attributes, func(r Refusal) { a.reports.send(report{Refusal: &r}) })
		var w *wiring
		if err == nil {
			err = dropPrivileges()
		}
		if err == nil {
			w, err = wire(command.Terminals, command.Size)
		}
		if err == nil && attributes.Credential != nil {
			err = w.chown(attributes.Credential)
		}
		if err == nil && command.NoInput {
			w.commandEnds[0], err = os.Open(os.DevNull)
		}
		if err == nil {
			err = a.machine.Wired(w.terminal, command, attributes)
		}
		if err != nil {
			a.finish(report{Failure: "the guest could not prepare the command: " + err.Error()})
			started <- nil
			return
		}
		pid, code := spawn(command, w, attributes)
		// Not before, since the command would inherit that. A handler would cost gVisor two more threads.
		signal.Ignore(unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT)
		exited := make(chan int)
		go a.supervise(exited, w)
		started <- w
		if pid != 0 {
			code = a.reapUntil(pid)
		}
		exited <- code
		select {} // A tracer that ended would let the rest of the tree run on without it.
	}()
	return <-started
}

// dropPrivileges leaves the thread's children without capabilities, even as root.
func dropPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		} else if err != nil {
			return fmt.Errorf("drop capabilities: %w", err)
		}
	}
}

// spawn starts the command, or says on its stderr why not and gives an exit code.
func spawn(command Command, w *wiring, attributes *syscall.SysProcAttr) (pid, code int) {
	defer w.closeCommandEnds()
	pid, code, err := inside.Spawn(plain(command.Argv), &syscall.ProcAttr{
		Dir: string(command.Dir), Env: plain(command.Env), Sys: attributes,
		Files: []uintptr{w.commandEnds[0].Fd(), w.commandEnds[1].Fd(), w.commandEnds[2].Fd()},
	})
	if err != nil {
		fmt.Fprintf(w.commandEnds[2], "%.1000v\n", err)
	}
	return pid, code
}

// supervise follows the command to the end of its whole tree.
func (a *agent) supervise(exited <-chan int, w *wiring) {
	drain := w.pump(a.machine.Foreground, a.streams[stdinStream], a.streams[stdoutStream], a.streams[stderrStream])
	done, sampled := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(sampled)
		var last Usage
		sample(done, func() {
			usage := a.machine.Usage(w.terminal)
			if ports := a.ports.news(); ports != nil || usage != last {
				a.reports.send(report{Usage: &usage, Ports: ports})
			}
			last = usage
		})
	}()
	code := <-exited
	close(done)
	<-sampled
	if code != 0 {
		// What is left over may be what reached a limit.
		a.machine.Usage("")
	}
	_ = unix.Kill(-1, unix.SIGKILL)
	a.reapUntil(0)
	drain()
	unix.Sync()
	usage := a.machine.Usage("")
	a.finish(report{Usage: &usage, Exit: &code})
}

// reapUntil reaps until the given process has ended, or none is left, and returns its exit code.
func (a *agent) reapUntil(pid int) int {
	for {
		var status unix.WaitStatus
		switch reaped, err := unix.Wait4(-1, &status, unix.WALL, nil); {
		case errors.Is(err, unix.ECHILD):
			return 0
		case err != nil:
		case status.Stopped():
			// A child that asked to be traced would wait for the agent for ever.
			if pid == 0 || !a.machine.Resume(reaped, status) {
				_ = unix.Kill(reaped, unix.SIGKILL)
			}
		case reaped == pid && status.Signaled():
			return 128 + int(status.Signal())
		case reaped == pid:
			return status.ExitStatus()
		}
	}
}

func (a *agent) finish(last report) {
	a.streams[stdoutStream].Close()
	a.streams[stderrStream].Close()
	a.reports.send(last)
}
