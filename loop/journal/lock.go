package journal

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lockPatience covers the moment in which a killed writer's lock is still held
// by a child that it had forked.
const lockPatience = 500 * time.Millisecond

// lock makes this process the log's only writer until the file is closed or the
// process dies. Unlike flock, this kind of lock can be tested without taking it.
func lock(log *os.File) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		err := unix.FcntlFlock(log.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES):
			return fmt.Errorf("cannot lock %s: %w", log.Name(), err)
		case time.Now().After(deadline):
			return fmt.Errorf("it is %w; quit that one first", ErrInUse)
		}
	}
}

func locked(log *os.File) bool {
	query := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(log.Fd(), unix.F_OFD_GETLK, &query) == nil && query.Type != unix.F_UNLCK
}
