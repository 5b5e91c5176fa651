package gitguard

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// writable reports whether commands can write to path whatever this package does.
func (r *Repo) writable(path string) bool {
	return beneath.Within(path, r.options.Workspace) || slices.ContainsFunc(r.options.Writable, func(dir string) bool { return beneath.Within(path, dir) })
}

// host returns where a path really is.
func (r *Repo) host(path string) string {
	if r.options.Backing != "" && beneath.Within(path, r.options.Workspace) {
		return r.options.Backing + path[len(r.options.Workspace):]
	}
	return path
}

func (r *Repo) exists(path string) bool {
	_, err := os.Lstat(r.host(path))
	return err == nil
}

// read returns a regular file's content, or nothing if it is absent or too large.
func (r *Repo) read(path string, limit int64) []byte {
	if info, err := os.Stat(r.host(path)); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil
	}
	file, err := os.OpenFile(r.host(path), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return data
}

// readExactly is read for what commands will be shown: a symlink put in place
// of the file must not bring them another file's content.
func (r *Repo) readExactly(path string) []byte {
	base := "/"
	if beneath.Within(path, r.options.Workspace) {
		base = r.options.Workspace
	}
	dir, err := beneath.Open(r.host(base))
	if err != nil {
		return nil
	}
	defer dir.Close()
	data, _ := dir.ReadFile(filepath.Clean("./"+path[len(base):]), maxConfigSize)
	return data
}

func (r *Repo) line(path string) string {
	return strings.TrimRight(string(r.read(path, syscall.PathMax)), "\r\n")
}

// resolve follows the symlinks in a path that need not exist, and tells visit of
// each directory and link on the way.
func (r *Repo) resolve(path string, visit func(string)) string {
	const maxSymlinks = 40
	at, pending := "/", strings.Split(strings.TrimPrefix(path, "/"), "/")
	for links := 0; len(pending) > 0; {
		at, pending = filepath.Join(at, pending[0]), pending[1:]
		target, err := os.Readlink(r.host(at))
		if visit != nil && (err == nil || len(pending) > 0) {
			visit(at)
		}
		if err != nil || links == maxSymlinks {
			continue
		}
		links++
		at, pending = filepath.Dir(at), append(strings.Split(target, "/"), pending...)
		if filepath.IsAbs(target) {
			at = "/"
		}
	}
	return at
}

func absolute(path, base string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
