package ui

import (
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// untilHangup returns a context that is done once the terminal closes. SIGHUP
// says so only to a process whose controlling terminal it is, and Bubble Tea
// would wait for ever at the end of its input.
func untilHangup(ctx context.Context, terminal *os.File) (context.Context, context.CancelFunc, error) {
	done, wake, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { wake.Close() })
	// With no events asked for, poll reports a hang-up only, and takes no key away.
	watched := []unix.PollFd{{Fd: int32(terminal.Fd())}, {Fd: int32(done.Fd())}}
	go func() {
		defer cancel()
		defer done.Close()
		for {
			if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	}()
	return ctx, cancel, nil
}
