package jail

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/namespace"
)

const (
	// maxDiffFile bounds a file that gets a diff, and maxDiffs all diffs together.
	maxDiffFile = 256 << 10
	maxDiffs    = 2 << 20
	// maxChanges and maxDepth bound what a rehearsal reports.
	maxChanges = 1_000_000
	maxDepth   = 256
)

// comparison reads an overlay's upper directory against the workspace. Both may
// be hostile, so it follows no symlink and opens only regular files.
type comparison struct {
	upper, lower *os.Root
	masked       func(string) bool
	changes      []Change
	diffBytes    int
}

func (s *sandbox) changes(upperDir *os.File) ([]Change, error) {
	upper, err := namespace.AsRoot(upperDir)
	if err != nil {
		return nil, err
	}
	defer upper.Close()
	lower, err := os.OpenRoot(s.options.root())
	if err != nil {
		return nil, err
	}
	defer lower.Close()
	c := comparison{upper: upper, lower: lower, masked: s.view.Masked}
	if err := c.directory(".", true, false); err != nil {
		return nil, fmt.Errorf("cannot list what the rehearsal changed: %w", err)
	}
	slices.SortFunc(c.changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return c.changes, nil
}

// directory compares an upper directory. One that replaced the lower one hides all that was in it.
func (c *comparison) directory(dir string, existed, replaced bool) error {
	if strings.Count(dir, "/") > maxDepth {
		return fmt.Errorf("directories are nested more than %d deep", maxDepth)
	}
	entries, opaque, err := c.readUpper(dir)
	if err != nil {
		return err
	}
	replaced = replaced || opaque
	if !existed && len(entries) == 0 {
		return c.add(Change{Path: dir + "/", Kind: "created"})
	}
	present := map[string]bool{}
	for _, name := range entries {
		present[name] = true
		if err := c.entry(path.Join(dir, name), existed, replaced); err != nil {
			return err
		}
	}
	if !existed || !replaced {
		return nil
	}
	former, err := fs.ReadDir(c.lower.FS(), dir)
	for _, entry := range former {
		if err == nil && !present[entry.Name()] {
			err = c.deleted(path.Join(dir, entry.Name()))
		}
	}
	return err
}

func (c *comparison) readUpper(dir string) (names []string, opaque bool, err error) {
	_ = c.upper.Chmod(dir, 0o700) // The command may have shut its owner out.
	file, err := c.upper.Open(dir)
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	mark := make([]byte, 1)
	_, _ = unix.Fgetxattr(int(file.Fd()), "user.overlay.opaque", mark)
	names, err = file.Readdirnames(0)
	return names, mark[0] == 'y', err
}

func (c *comparison) entry(name string, parentExisted, replaced bool) error {
	now, err := c.upper.Lstat(name)
	if err != nil {
		return err
	}
	var before fs.FileInfo
	if parentExisted {
		before, _ = c.lower.Lstat(name)
	}
	whiteout := now.Mode()&fs.ModeCharDevice != 0
	if before != nil && (whiteout || before.IsDir() != now.IsDir()) {
		if err := c.deleted(name); err != nil {
			return err
		}
		before = nil
	}
	switch {
	case whiteout:
		return nil
	case now.IsDir():
		return c.directory(name, before != nil, replaced)
	}
	if now.Mode().IsRegular() && now.Mode()&0o400 == 0 {
		_ = c.upper.Chmod(name, 0o400)
	}
	change := Change{Path: name, Kind: "created", Size: now.Size()}
	if before != nil {
		// Opening a file to write copies it up, changed or not.
		if change.Kind = "modified"; now.Mode() == before.Mode() && now.Size() == before.Size() && c.sameContent(name, now) {
			return nil
		}
	}
	change.Diff = c.diff(name, before, now)
	return c.add(change)
}

// deleted records a file of the workspace, or all files of a directory.
func (c *comparison) deleted(name string) error {
	info, err := c.lower.Lstat(name)
	if err != nil {
		return nil // It went on the host meanwhile.
	}
	if !info.IsDir() {
		return c.add(Change{Path: name, Kind: "deleted", Size: info.Size(), Diff: c.diff(name, info, nil)})
	}
	entries, _ := fs.ReadDir(c.lower.FS(), name)
	if len(entries) == 0 {
		return c.add(Change{Path: name + "/", Kind: "deleted"})
	}
	for _, entry := range entries {
		if err := c.deleted(path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) add(change Change) error {
	if c.changes = append(c.changes, change); len(c.changes) > maxChanges {
		return fmt.Errorf("it changed more than %d files", maxChanges)
	}
	return nil
}

// content reads a regular file, or a symlink's target.
func content(root *os.Root, name string, info fs.FileInfo) (io.ReadCloser, error) {
	switch {
	case info == nil:
		return io.NopCloser(strings.NewReader("")), nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := root.Readlink(name)
		return io.NopCloser(strings.NewReader(target + "\n")), err
	case !info.Mode().IsRegular():
		return nil, errors.ErrUnsupported
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	// A background job may have put a link to a masked file in its place.
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, fs.ErrNotExist
	}
	return file, nil
}

func (c *comparison) sameContent(name string, now fs.FileInfo) bool {
	var sides [2]io.Reader
	for i, root := range []*os.Root{c.lower, c.upper} {
		info, err := root.Lstat(name)
		if err != nil {
			return false
		}
		side, err := content(root, name, info)
		if err != nil {
			return errors.Is(err, errors.ErrUnsupported)
		}
		defer side.Close()
		sides[i] = side
	}
	size := min(now.Size()+2, 64<<10)
	a, b := make([]byte, size), make([]byte, size)
	for {
		n, ended := io.ReadFull(sides[0], a)
		m, _ := io.ReadFull(sides[1], b)
		if same := bytes.Equal(a[:n], b[:m]); !same || ended != nil {
			return same
		}
	}
}

// diff takes nil for a side that does not exist.
func (c *comparison) diff(name string, before, now fs.FileInfo) string {
	if c.diffBytes > maxDiffs || c.masked(name) || strings.HasPrefix(name, ".git/") {
		return ""
	}
	old, ok := readText(c.lower, name, before)
	current, alsoOK := readText(c.upper, name, now)
	if !ok || !alsoOK {
		return ""
	}
	from, to := "a/"+name, "b/"+name
	if before == nil {
		from = os.DevNull
	} else if now == nil {
		to = os.DevNull
	}
	// The first line only repeats the names.
	_, unified, _ := strings.Cut(string(diff.Diff(from, []byte(old), to, []byte(current))), "\n")
	c.diffBytes += len(unified)
	return unified
}

func readText(root *os.Root, name string, info fs.FileInfo) (string, bool) {
	if info != nil && info.Size() > maxDiffFile {
		return "", false
	}
	reader, err := content(root, name, info)
	if err != nil {
		return "", false
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, maxDiffFile))
	return string(data), err == nil && utf8.Valid(data) && !bytes.ContainsRune(data, 0)
}
