package checkpoint

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// The ways in which a look at the workspace fails without anything being wrong.
// They are apart from the errors of the store, which must never pass for them.
var (
	errGone     = errors.New("no such file")
	errDenied   = errors.New("permission denied")
	errReplaced = errors.New("not the kind of file that was expected")
)

func look(call func() error) error {
	err := retry(call)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOENT):
		return errGone
	case errors.Is(err, unix.EACCES), errors.Is(err, unix.EPERM):
		return errDenied
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EISDIR),
		errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENXIO):
		return errReplaced
	}
	return err
}

// openAt never follows a link in the last place, and never waits for a pipe.
func openAt(dir int, name string, flags int) (fd int, err error) {
	err = look(func() (err error) {
		fd, err = unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func statAt(dir int, name string) (stamp, error) {
	var stat unix.Stat_t
	err := look(func() error { return unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW) })
	return stampOf(&stat), err
}

func readNames(fd int) (names []string, err error) {
	buffer := make([]byte, 8<<10)
	for n := 1; n > 0 && err == nil; {
		err = look(func() (err error) {
			n, err = unix.Getdents(fd, buffer)
			return err
		})
		_, _, names = unix.ParseDirent(buffer[:max(n, 0)], -1, names)
	}
	return names, err
}

// readAt returns a link's target, or a file's content up to the size in its stamp.
func readAt(dir int, name string, found stamp) ([]byte, error) {
	var n int
	if found.mode&unix.S_IFMT == unix.S_IFLNK {
		target := make([]byte, unix.PathMax)
		err := look(func() (err error) {
			n, err = unix.Readlinkat(dir, name, target)
			return err
		})
		return target[:max(n, 0)], err
	}
	fd, err := openAt(dir, name, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, 0, found.size)
	for n = 1; n > 0 && len(data) < cap(data) && err == nil; data = data[:len(data)+max(n, 0)] {
		err = look(func() (err error) {
			n, err = unix.Read(fd, data[len(data):cap(data)])
			return err
		})
	}
	return data, err
}

// readRegular returns a regular file of at most limit bytes, or nothing.
func readRegular(dir int, name string, limit int64) []byte {
	found, err := statAt(dir, name)
	if err != nil || found.mode&unix.S_IFMT != unix.S_IFREG || found.size > limit {
		return nil
	}
	data, _ := readAt(dir, name, found)
	return data
}

// inParent calls use with the folder that holds a path, reached one name at a
// time so that no link is followed. If enter is set, it is called with each
// folder on the way and the rest of the path.
func (s *Store) inParent(path string, enter func(fd int, dir, rest string) error, use func(fd int, name string) error) error {
	fd, err := unix.Open(s.options.Root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", s.options.Root, err)
	}
	defer func() { unix.Close(fd) }()
	for dir, rest := ".", path; ; {
		name, below, deeper := strings.Cut(rest, "/")
		if enter != nil {
			if err := enter(fd, dir, rest); err != nil {
				return err
			}
		}
		if !deeper {
			return use(fd, name)
		}
		next, err := openAt(fd, name, unix.O_PATH|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		unix.Close(fd)
		fd, dir, rest = next, path[:len(path)-len(below)-1], below
	}
}

// unseen is the state of whatever lies in a folder that cannot be searched.
var unseen = state{mode: unix.S_IFSOCK}

// inspect returns what a path holds now. Content that is too large or cannot be
// read gets a hash that names no object but changes when the file does.
func (s *Store) inspect(path string) (found state, data []byte, err error) {
	err = s.inParent(path, nil, func(fd int, name string) error {
		now, err := statAt(fd, name)
		if found.mode = now.mode; err != nil || found.isDir() {
			return err
		}
		if found.isLink() || now.mode&unix.S_IFMT == unix.S_IFREG && now.size <= s.options.MaxFile {
			if data, err = readAt(fd, name, now); !errors.Is(err, errDenied) {
				found.hash = hashObject("blob", data)
				return err
			}
		}
		found.hash, data = hashObject("unread", fmt.Append(nil, now.size, now.mtime)), nil
		return nil
	})
	switch {
	case errors.Is(err, errGone), errors.Is(err, errReplaced):
		return state{}, nil, nil
	case errors.Is(err, errDenied):
		return unseen, nil, nil
	case err != nil:
		return state{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	return found, data, nil
}

// retry repeats a system call that a signal interrupted, as can happen on
// network filesystems.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
