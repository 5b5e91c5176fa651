package scratch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// maxDepth bounds the descriptors that a copy holds open.
const maxDepth = 200

// Copy brings relative paths over from source, with their modes, times and
// owners. "." is all of it. A path that the Folder already has, or that source
// lacks, is passed over, and so is whatever cannot be read.
func (f *Folder) Copy(ctx context.Context, source string, paths ...string) error {
	from, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenRoot(f.Dir())
	if err != nil {
		return err
	}
	defer to.Close()
	for _, path := range paths {
		if _, err := to.Lstat(path); path == "." || errors.Is(err, fs.ErrNotExist) {
			if err := f.copy(ctx, from, to, path, 0); err != nil {
				return err
			}
		}
	}
	if err := f.home.Chmod(0o700); err != nil {
		return err
	}
	info, err := f.home.Stat()
	if err == nil {
		f.filled = changeTime(info)
	}
	return err
}

func (f *Folder) copy(ctx context.Context, from, to *os.Root, name string, depth int) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	info, err := from.Lstat(name)
	switch {
	case err != nil, slices.ContainsFunc(f.skip, func(skip fs.FileInfo) bool { return os.SameFile(skip, info) }):
		return nil
	case depth > maxDepth:
		return fmt.Errorf("%s is nested more than %d folders deep", from.Name(), maxDepth)
	case info.IsDir():
		err = f.copyFolder(ctx, from, to, name, depth)
	case info.Mode().IsRegular():
		err = copyFile(from, to, name)
	case info.Mode()&fs.ModeSymlink != 0:
		var target string
		if target, err = from.Readlink(name); err == nil {
			err = to.Symlink(target, name)
		}
	default:
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	// Only root can give a file away, and only for root does it matter.
	stat := info.Sys().(*syscall.Stat_t)
	_ = to.Lchown(name, int(stat.Uid), int(stat.Gid))
	if info.Mode()&fs.ModeSymlink != 0 {
		return nil
	}
	// Build tools go by times, so keeping them keeps the copy's builds warm.
	return errors.Join(to.Chtimes(name, time.Time{}, info.ModTime()), to.Chmod(name, info.Mode()))
}

func (f *Folder) copyFolder(ctx context.Context, from, to *os.Root, name string, depth int) error {
	from, err := from.OpenRoot(name)
	if err != nil {
		return err
	}
	defer from.Close()
	entries, err := fs.ReadDir(from.FS(), ".")
	if err != nil {
		return err
	}
	if err := to.Mkdir(name, 0o700); err != nil && name != "." {
		return err
	}
	if to, err = to.OpenRoot(name); err != nil {
		return err
	}
	defer to.Close()
	for _, entry := range entries {
		if err := f.copy(ctx, from, to, entry.Name(), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to *os.Root, name string) error {
	source, err := from.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer source.Close()
	// The root follows a link that stays inside it, and one swapped in just now
	// could lead to a secret under another name.
	opened, err := source.Stat()
	if err != nil {
		return err
	}
	if named, err := from.Lstat(name); err != nil || !os.SameFile(opened, named) || !opened.Mode().IsRegular() {
		return fmt.Errorf("%s changed while it was copied; try again", filepath.Join(from.Name(), name))
	}
	target, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Between files this is copy_file_range, which shares blocks where the filesystem can.
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
