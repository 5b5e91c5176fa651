package wasi

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	wasifs "github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/sys"
)

// workspace is wazero's directory file system without its habit of following
// symlinks out of the directory. The module has one thread, so it cannot change
// a path between the check and the use.
type workspace struct {
	dir  wasifs.FS
	root *os.Root
}

func openWorkspace(path string) (workspace, error) {
	root, err := os.OpenRoot(path)
	return workspace{sysfs.DirFS(path), root}, err
}

// follow checks a path whose last symlink is followed.
func (w workspace) follow(path string) wasifs.Errno {
	errno := refusal(w.root.Stat(filepath.Join(".", path)))
	if errno == wasifs.EACCES {
		// A masked secret is a symlink, and following it is what raises the alert.
		_, _ = os.Stat(filepath.Join(w.root.Name(), path))
	}
	return errno
}

// name checks paths whose last symlink is not followed, unless a slash comes after it.
func (w workspace) name(paths ...string) wasifs.Errno {
	for _, path := range paths {
		errno := refusal(w.root.Lstat(filepath.Join(".", path)))
		if errno == 0 && filepath.Clean(path) != path {
			errno = w.follow(path)
		}
		if errno != 0 {
			return errno
		}
	}
	return 0
}

// refusal lets through what exists in the workspace or could be made there.
func refusal(_ fs.FileInfo, err error) wasifs.Errno {
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return 0
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return wasifs.UnwrapOSError(errno)
	}
	return wasifs.EACCES
}

func then(errno wasifs.Errno, do func() wasifs.Errno) wasifs.Errno {
	if errno != 0 {
		return errno
	}
	return do()
}

func thenGet[T any](errno wasifs.Errno, get func(string) (T, wasifs.Errno), path string) (none T, _ wasifs.Errno) {
	if errno != 0 {
		return none, errno
	}
	return get(path)
}

func (w workspace) OpenFile(path string, flag wasifs.Oflag, perm fs.FileMode) (wasifs.File, wasifs.Errno) {
	if errno := w.follow(path); errno != 0 {
		return nil, errno
	}
	return w.dir.OpenFile(path, flag, perm)
}

func (w workspace) Stat(path string) (sys.Stat_t, wasifs.Errno) {
	return thenGet(w.follow(path), w.dir.Stat, path)
}

func (w workspace) Lstat(path string) (sys.Stat_t, wasifs.Errno) {
	return thenGet(w.name(path), w.dir.Lstat, path)
}

func (w workspace) Readlink(path string) (string, wasifs.Errno) {
	return thenGet(w.name(path), w.dir.Readlink, path)
}

func (w workspace) Mkdir(path string, perm fs.FileMode) wasifs.Errno {
	return then(w.name(path), func() wasifs.Errno { return w.dir.Mkdir(path, perm) })
}

func (w workspace) Chmod(path string, perm fs.FileMode) wasifs.Errno {
	return then(w.follow(path), func() wasifs.Errno { return w.dir.Chmod(path, perm) })
}

func (w workspace) Utimens(path string, accessed, modified int64) wasifs.Errno {
	return then(w.follow(path), func() wasifs.Errno { return w.dir.Utimens(path, accessed, modified) })
}

func (w workspace) Rename(from, to string) wasifs.Errno {
	return then(w.name(from, to), func() wasifs.Errno { return w.dir.Rename(from, to) })
}

func (w workspace) Link(from, to string) wasifs.Errno {
	return then(w.name(from, to), func() wasifs.Errno { return w.dir.Link(from, to) })
}

func (w workspace) Symlink(target, path string) wasifs.Errno {
	return then(w.name(path), func() wasifs.Errno { return w.dir.Symlink(target, path) })
}

func (w workspace) Rmdir(path string) wasifs.Errno {
	return then(w.name(path), func() wasifs.Errno { return w.dir.Rmdir(path) })
}

func (w workspace) Unlink(path string) wasifs.Errno {
	return then(w.name(path), func() wasifs.Errno { return w.dir.Unlink(path) })
}
