// Package cgroup limits and measures process trees with the kernel's control
// groups: v2 where it has the controllers, else v1. It never changes a group
// that it did not make, apart from handing controllers down, and never kills a
// process outside the groups that it made.
package cgroup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// treePrefix starts the name of each Tree's directory, and marks what sweep may remove.
const treePrefix = "proofcage-jail-"

// Tree holds the groups of one jail. It is safe for concurrent use.
type Tree struct {
	dirs  layout
	owner int
	// locks are held on the Tree's directories. The kernel drops them when the
	// supervisor dies, which is how the next one tells a stale Tree from a live one.
	locks []*os.File
	next  atomic.Int64
}

// Open makes a Tree beneath the caller's own cgroup, and clears the Trees that
// dead supervisors left there. On v2 it may move the calling process to a leaf
// of that cgroup, or to a new systemd scope. Owner is the host uid of the process
// that will start others in the groups, or -1 for the caller's. An error says why
// this machine offers no cgroup.
func Open(owner int) (*Tree, error) {
	base, err := locate()
	if err != nil {
		return nil, err
	}
	name := treePrefix + rand.Text()[:12]
	t := &Tree{dirs: base.child(name), owner: owner}
	for _, parent := range base.distinct() {
		lock, err := claim(parent, name)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("cannot make a %s group: %w", t.Kind(), err), t.Close())
		}
		t.locks = append(t.locks, lock)
	}
	if t.dirs.unified {
		if err := errors.Join(handDown(t.dirs.memory, t.LimitsCPU()), t.lend(t.dirs.memory)); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	return t, nil
}

// Kind names the mechanism, for the operator.
func (t *Tree) Kind() string {
	if t.dirs.unified {
		return "cgroup v2"
	}
	return "cgroup v1"
}

// LimitsCPU reports whether Limits.CPU takes effect. Older systemd versions do
// not delegate that controller to users.
func (t *Tree) LimitsCPU() bool { return t.dirs.cpu != "" }

// Close kills what still runs in the Tree and removes it.
func (t *Tree) Close() error {
	var errs []error
	for _, lock := range t.locks {
		errs = append(errs, removeTree(lock.Name()), lock.Close())
	}
	t.locks = nil
	return errors.Join(errs...)
}

// lend lets the owner start processes in a v2 group. The limits stay the caller's.
func (t *Tree) lend(dir string) error {
	if t.owner < 0 || t.owner == os.Geteuid() {
		return nil
	}
	return os.Chown(filepath.Join(dir, "cgroup.procs"), t.owner, -1)
}

// claim sweeps parent, then makes and locks a directory in it.
func claim(parent, name string) (*os.File, error) {
	sweep(parent)
	dir := filepath.Join(parent, name)
	for {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return nil, err
		}
		// Until it is locked, another supervisor's sweep may take the directory
		// for a stale one and remove it.
		lock, err := lockDir(dir, unix.LOCK_EX)
		if err == nil {
			if _, err = os.Stat(dir); err == nil {
				return lock, nil
			}
			lock.Close()
		}
		if !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
}

// sweep removes the Trees in parent that nobody holds. One that cannot be
// removed now is left for the next start.
func sweep(parent string) {
	for _, dir := range subgroups(parent) {
		if !strings.HasPrefix(filepath.Base(dir), treePrefix) {
			continue
		}
		if lock, err := lockDir(dir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			_ = removeTree(dir)
			lock.Close()
		}
	}
}

func lockDir(dir string, how int) (*os.File, error) {
	file, err := openFile(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), how); err != nil {
		file.Close()
		return nil, &os.PathError{Op: "lock", Path: dir, Err: err}
	}
	return file, nil
}

// removeTree empties and removes a group and those beneath it.
func removeTree(dir string) error {
	if err := unix.Rmdir(dir); err == nil || errors.Is(err, unix.ENOENT) {
		return nil
	}
	var errs []error
	for _, child := range subgroups(dir) {
		errs = append(errs, removeTree(child))
	}
	return errors.Join(append(errs, remove(dir))...)
}

func subgroups(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(dir, entry.Name()))
		}
	}
	return dirs
}
