package checkpoint

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// writer changes the workspace as a plan says.
type writer struct {
	*Store
	// modes holds the permissions that folders get at the end. Until then each
	// is open to its owner.
	modes map[string]uint32
}

func (w *writer) write(p plan, names []string) error {
	for _, name := range slices.Backward(names) {
		if d := p[name]; d.old.exists() && (!d.new.exists() || d.old.isDir() != d.new.isDir() && d.old != unseen) {
			if err := w.remove(d); err != nil {
				return fmt.Errorf("cannot remove %s: %w", name, err)
			}
		}
	}
	for _, name := range names {
		if d := p[name]; d.new.exists() {
			if err := w.inParent(name, w.enter(true), func(fd int, base string) error { return w.place(fd, base, d) }); err != nil {
				return fmt.Errorf("cannot write %s: %w", name, err)
			}
		}
	}
	return nil
}

func (w *writer) remove(d delta) error {
	err := w.inParent(d.path, w.enter(false), func(fd int, name string) error {
		err := unix.Unlinkat(fd, name, 0)
		if errors.Is(err, unix.EISDIR) {
			err = unix.Unlinkat(fd, name, unix.AT_REMOVEDIR)
		}
		return err
	})
	switch {
	case err == nil, errors.Is(err, unix.ENOENT), errors.Is(err, errGone):
		delete(w.modes, d.path)
	case errors.Is(err, unix.ENOTEMPTY) && !d.new.exists():
		// The folder stays for the sake of the user's files, or ignored ones.
	default:
		return err
	}
	return nil
}

// enter opens up each folder on a way and, if asked, makes the missing ones.
func (w *writer) enter(create bool) func(fd int, dir, rest string) error {
	return func(fd int, dir, rest string) error {
		var stat unix.Stat_t
		if err := unix.Fstat(fd, &stat); err != nil {
			return err
		}
		if mode := stat.Mode & permissions; mode&0o700 != 0o700 && chmod(fd, mode|0o700) == nil {
			if _, ok := w.modes[dir]; !ok {
				w.modes[dir] = mode
			}
		}
		if name, _, deeper := strings.Cut(rest, "/"); deeper && create {
			return makeFolder(fd, name)
		}
		return nil
	}
}

// chmod changes what an O_PATH descriptor names, which fchmod cannot.
func chmod(fd int, mode uint32) error { return unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), mode) }

func makeFolder(fd int, name string) error {
	switch err := unix.Mkdirat(fd, name, 0o777); {
	case errors.Is(err, unix.EEXIST):
		return nil
	case err != nil:
		return err
	}
	setOwner(fd, name, ".")
	return nil
}

// setOwner gives a new name the owner of another in the same folder. Only root
// can give a file away, so a failure means that there was nothing to do.
func setOwner(fd int, name, like string) {
	var model unix.Stat_t
	if unix.Fstatat(fd, like, &model, unix.AT_SYMLINK_NOFOLLOW) != nil && unix.Fstat(fd, &model) != nil {
		return
	}
	_ = unix.Fchownat(fd, name, int(model.Uid), int(model.Gid), unix.AT_SYMLINK_NOFOLLOW)
}

// place puts one path in its new state. A file is replaced in one move.
func (w *writer) place(fd int, name string, d delta) error {
	if d.new.isDir() {
		w.modes[d.path] = d.new.mode & permissions
		return makeFolder(fd, name)
	}
	_, data, err := w.objects.read(d.new.hash)
	if err != nil {
		return err
	}
	temp := ".proofcage-" + rand.Text()
	if d.new.isLink() {
		err = unix.Symlinkat(string(data), fd, temp)
		setOwner(fd, temp, name)
	} else {
		err = writeFile(fd, temp, name, data, d.new.mode&permissions)
	}
	if err == nil {
		err = unix.Renameat(fd, temp, fd, name)
	}
	if err != nil {
		_ = unix.Unlinkat(fd, temp, 0)
	}
	return err
}

func writeFile(dir int, temp, name string, data []byte, mode uint32) error {
	fd, err := unix.Openat(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(data)
	// Owners are not recorded, so root could be lending its rights to another's file.
	if setOwner(dir, temp, name); os.Geteuid() == 0 {
		mode &^= unix.S_ISUID | unix.S_ISGID
	}
	return errors.Join(err, unix.Fchmod(fd, mode), file.Close())
}

// setModes goes from the deepest folder up, since a mode may shut the way.
func (w *writer) setModes() (failures error) {
	names := slices.Sorted(maps.Keys(w.modes))
	if i := slices.Index(names, "."); i >= 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, ".")
	}
	for _, name := range slices.Backward(names) {
		err := w.inParent(name, nil, func(parent int, base string) error {
			fd, err := openAt(parent, base, unix.O_PATH|unix.O_DIRECTORY)
			if err != nil {
				return err
			}
			defer unix.Close(fd)
			return chmod(fd, w.modes[name])
		})
		if err != nil && !errors.Is(err, errGone) {
			failures = errors.Join(failures, fmt.Errorf("cannot set the mode of %s: %w", name, err))
		}
	}
	return failures
}
