package guest

import (
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wiring is the pipes or PTYs between the agent and the command.
type wiring struct {
	commandEnds [3]*os.File
	input       *os.File
	// outputs has one entry where stdout and stderr share a terminal.
	outputs []*os.File
	// terminal is the path of the controlling terminal, if there is one.
	terminal string
}

func wire(terminals Terminals, size Size) (*wiring, error) {
	w := &wiring{}
	if terminals == NoTerminal {
		return w, w.openPipes()
	}
	for range terminals {
		master, replica, err := openTerminal()
		if err != nil {
			return nil, err
		}
		if w.input == nil {
			w.input, w.commandEnds[0], w.commandEnds[1] = master, replica, replica
			w.terminal = replica.Name()
		}
		w.outputs, w.commandEnds[2] = append(w.outputs, master), replica
	}
	w.resize(size)
	return w, nil
}

func (w *wiring) openPipes() (err error) {
	if w.commandEnds[0], w.input, err = os.Pipe(); err != nil {
		return err
	}
	w.outputs = make([]*os.File, 2)
	for i := range w.outputs {
		if w.outputs[i], w.commandEnds[1+i], err = os.Pipe(); err != nil {
			return err
		}
	}
	return nil
}

// openTerminal keeps the master non-blocking, so that a read of it can be ended.
func openTerminal() (master, replica *os.File, err error) {
	fd, err := unix.Open("/dev/pts/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("open a terminal", err)
	}
	master = os.NewFile(uintptr(fd), "terminal")
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		replica, err = os.OpenFile("/dev/pts/"+strconv.Itoa(int(number)), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	return master, replica, err
}

// chown lets the command open its streams again, as /dev/stdout.
func (w *wiring) chown(owner *syscall.Credential) error {
	for _, end := range w.commandEnds {
		if err := end.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	return nil
}

func (w *wiring) closeCommandEnds() {
	for _, end := range w.commandEnds {
		end.Close()
	}
}

func (w *wiring) resize(size Size) {
	for _, master := range w.outputs {
		withDescriptor(master, func(fd int) {
			_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: size.Cols, Row: size.Rows})
		})
	}
}

// pump starts copying. The function it returns, called once nothing can write
// any more, waits until all output has been passed on.
func (w *wiring) pump(foreground func() int, stdin io.Reader, outputs ...io.ReadWriter) (drain func()) {
	go func() {
		if w.terminal == "" {
			_, _ = io.Copy(w.input, stdin)
			w.input.Close()
		} else {
			_, _ = io.Copy(keyboard{w.input, foreground}, stdin)
		}
		_, _ = io.Copy(io.Discard, stdin)
	}()
	var pumps sync.WaitGroup
	for i, from := range w.outputs {
		go func() {
			// The Client sends nothing here but the end, when it no longer listens.
			_, _ = outputs[i].Read(make([]byte, 1))
			from.Close()
		}()
		pumps.Go(func() {
			buffer := make([]byte, 64<<10)
			_, _ = io.CopyBuffer(struct{ io.Writer }{outputs[i]}, struct{ io.Reader }{from}, buffer)
			withDescriptor(from, func(fd int) {
				for n, _ := unix.Read(fd, buffer); n > 0; n, _ = unix.Read(fd, buffer) {
					_, _ = outputs[i].Write(buffer[:n])
				}
			})
		})
	}
	return func() {
		// gVisor's terminals never report that their other end has closed.
		for _, from := range w.outputs {
			_ = from.SetReadDeadline(time.Unix(1, 0))
		}
		pumps.Wait()
	}
}

// keyboard types into a terminal, and turns keys into signals if its kernel does not.
type keyboard struct {
	master     *os.File
	foreground func() int
}

func (k keyboard) Write(keys []byte) (int, error) {
	group, modes := k.foreground(), &unix.Termios{}
	if group > 1 {
		withDescriptor(k.master, func(fd int) { modes, _ = unix.IoctlGetTermios(fd, unix.TCGETS) })
	}
	if modes == nil || modes.Lflag&unix.ISIG == 0 {
		return k.master.Write(keys)
	}
	signals := map[byte]unix.Signal{modes.Cc[unix.VINTR]: unix.SIGINT, modes.Cc[unix.VQUIT]: unix.SIGQUIT, modes.Cc[unix.VSUSP]: unix.SIGTSTP}
	var text []byte
	for _, key := range keys {
		if signal, ok := signals[key]; ok && key != 0 {
			_ = unix.Kill(-group, signal)
		} else {
			text = append(text, key)
		}
	}
	_, err := k.master.Write(text)
	return len(keys), err
}

// withDescriptor differs from File.Fd in leaving the file non-blocking.
func withDescriptor(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
