package inside

import (
	"fmt"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/wire"
)

// streams are made in the jail, so that the command owns them and can open them
// again as /dev/stdout or by its terminal's name.
type streams struct {
	// inner are the command's descriptors, and outer the supervisor's ends.
	inner, outer []*os.File
	// terminal is the path of the controlling terminal, if there is one.
	terminal string
}

func openStreams(launch Launch, given []*os.File) (*streams, error) {
	s := &streams{}
	var err error
	switch launch.Streams {
	case Given:
	case Pipes:
		for fd := 0; fd < 3 && err == nil; fd++ {
			err = s.addPipe(fd == 0)
		}
	default:
		if err = s.addTerminal(launch); err != nil {
			break
		}
		s.terminal = s.inner[0].Name()
		s.inner = append(s.inner, s.inner[0])
		if launch.Streams == SplitTerminals {
			err = s.addTerminal(launch)
		} else {
			s.inner = append(s.inner, s.inner[0])
		}
	}
	if launch.PipedInput && err == nil {
		if err = s.addPipe(true); err == nil {
			s.inner = []*os.File{s.inner[3], s.inner[1], s.inner[2]}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("make the command's streams: %w", err)
	}
	s.inner = append(s.inner, given...)
	return s, nil
}

func (s *streams) addPipe(input bool) error {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	outer, inner := fds[0], fds[1]
	if input {
		outer, inner = inner, outer
	}
	return s.add(os.NewFile(uintptr(outer), "pipe"), os.NewFile(uintptr(inner), "pipe"))
}

func (s *streams) addTerminal(launch Launch) error {
	master, slave, err := pty.Open()
	if err != nil {
		return err
	}
	if err := pty.Setsize(master, &pty.Winsize{Cols: uint16(launch.Cols), Rows: uint16(launch.Rows)}); err != nil {
		return err
	}
	return s.add(master, slave)
}

// add makes the supervisor's end non-blocking, so that closing it ends a read or a write.
func (s *streams) add(outer, inner *os.File) error {
	s.outer, s.inner = append(s.outer, outer), append(s.inner, inner)
	if err := unix.SetNonblock(wire.Descriptor(inner), false); err != nil {
		return err
	}
	return unix.SetNonblock(wire.Descriptor(outer), true)
}
