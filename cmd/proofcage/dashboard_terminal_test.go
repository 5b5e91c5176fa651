package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

// screenPatience bounds every wait. It is only reached when a test fails.
const screenPatience = 2 * time.Minute

// terminalWindow is an emulated terminal in which the real binary runs.
type terminalWindow struct {
	t           testing.TB
	cmd         *exec.Cmd
	master, tty *os.File
	cooked      unix.Termios
	launched    time.Time
	exited      chan struct{}

	mu      sync.Mutex
	screen  *vt.Emulator
	written int
	// modes holds the terminal modes that the program has changed and not put back.
	modes   map[ansi.Mode]bool
	changed chan struct{}
}

func (u *user) openWindow(cols, rows int, args ...string) *terminalWindow {
	u.t.Helper()
	return u.launchInWindow(cols, rows, true, args...)
}

// launchInWindow starts proofcage. Unless the terminal is its controlling one,
// closing it sends no signal.
func (u *user) launchInWindow(cols, rows int, controlling bool, args ...string) *terminalWindow {
	u.t.Helper()
	must := func(err error) {
		u.t.Helper()
		if err != nil {
			u.t.Fatal(err)
		}
	}
	blocking, tty, err := pty.Open()
	must(err)
	must(pty.Setsize(blocking, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}))
	// Only a non-blocking file can be closed under its reader, as a window can.
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	must(err)
	must(unix.SetNonblock(fd, true))
	must(blocking.Close())
	w := &terminalWindow{
		t: u.t, cmd: u.command(args...), master: os.NewFile(uintptr(fd), "pty"), tty: tty, exited: make(chan struct{}),
		screen: vt.NewEmulator(cols, rows), modes: map[ansi.Mode]bool{}, changed: make(chan struct{}),
	}
	w.screen.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { w.modes[mode] = true },
		DisableMode: func(mode ansi.Mode) { delete(w.modes, mode) },
	})
	w.cooked = w.termios()
	w.cmd.Stdin, w.cmd.Stdout, w.cmd.Stderr = tty, tty, tty
	w.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: controlling}
	w.launched = time.Now()
	must(w.cmd.Start())
	go func() {
		_ = w.cmd.Wait()
		close(w.exited)
	}()
	go func() { _, _ = io.Copy(w, w.master) }()
	go func() {
		_, _ = io.Copy(w.master, w.screen)
		_, _ = io.Copy(io.Discard, w.screen)
	}()
	u.t.Cleanup(func() {
		_ = w.cmd.Process.Signal(syscall.SIGTERM)
		w.awaitExit()
		_, _, _ = w.master.Close(), tty.Close(), w.screen.Close()
	})
	return w
}

func (w *terminalWindow) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written += len(data)
	close(w.changed)
	w.changed = make(chan struct{})
	return w.screen.Write(data)
}

func (w *terminalWindow) termios() unix.Termios {
	state, err := unix.IoctlGetTermios(int(w.tty.Fd()), unix.TCGETS)
	if err != nil {
		w.t.Fatal(err)
	}
	return *state
}

// within reports whether the screen comes to meet a condition in time. The
// condition runs under the lock.
func (w *terminalWindow) within(limit time.Duration, met func(screen string) bool) bool {
	deadline := time.After(limit)
	for {
		w.mu.Lock()
		ok, changed := met(w.screen.String()), w.changed
		w.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-deadline:
			return false
		}
	}
}

func (w *terminalWindow) text() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.screen.String()
}

func (w *terminalWindow) until(what string, met func(screen string) bool) {
	w.t.Helper()
	if !w.within(screenPatience, met) {
		w.t.Fatalf("waited in vain for %s:\n%s", what, w.text())
	}
}

func (w *terminalWindow) sees(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		w.until(text, func(screen string) bool { return strings.Contains(screen, text) })
	}
}

func (w *terminalWindow) press(keys string) {
	w.t.Helper()
	if _, err := io.WriteString(w.master, keys); err != nil {
		w.t.Fatal(err)
	}
}

// answer answers the question that shows a text. The dialog ignores a key that
// comes too soon and says so; then, like an operator, this presses it again.
func (w *terminalWindow) answer(shown, key string) {
	w.t.Helper()
	const tooSoon = "too soon"
	asked := func(screen string) bool { return strings.Contains(screen, shown) }
	w.until("the question", asked)
	for again := true; again; {
		w.until("the dialog to be ready", func(screen string) bool { return !strings.Contains(screen, tooSoon) })
		time.Sleep(500 * time.Millisecond)
		w.press(key)
		w.until("the answer to be taken", func(screen string) bool {
			again = asked(screen)
			return !again || strings.Contains(screen, tooSoon)
		})
	}
}

func (w *terminalWindow) awaitExit() int {
	w.t.Helper()
	select {
	case <-w.exited:
	case <-time.After(screenPatience):
		_ = w.cmd.Process.Kill()
		w.t.Fatalf("proofcage did not exit:\n%s", w.text())
	}
	return w.cmd.ProcessState.ExitCode()
}

// checkRestored requires the terminal to be as it was before the program ran.
func (w *terminalWindow) checkRestored() {
	w.t.Helper()
	w.awaitExit()
	w.until("the terminal's modes to be put back", func(string) bool {
		delete(w.modes, ansi.ModeTextCursorEnable)
		delete(w.modes, ansi.ModeAutoWrap)
		return !w.screen.IsAltScreen() && !w.screen.CursorHidden() && len(w.modes) == 0
	})
	if now := w.termios(); now != w.cooked {
		w.t.Errorf("the terminal's settings are %+v, and were %+v", now, w.cooked)
	}
}
