// Package gitguard keeps a repository safe from the commands that work in it:
// it finds the git directories, says how to mount them, and keeps their history
// recoverable. It never runs git or anything else, and never lets a pointer that
// jailed code could have written bring a new directory into a jail.
//
// Paths are absolute and as commands see them, unless they are called host paths.
package gitguard

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// Options describe the session, as the fields of the same names in jail.Options do.
type Options struct {
	Workspace, Backing, Home, StateDir string
	Environ, Writable                  []string
}

// Repo is the workspace's repository as laid out when the session began. It is
// safe for concurrent use, and works as an empty one where there is none.
type Repo struct {
	options Options
	// top is the work tree's root. gitDir holds HEAD and the index, and commonDir
	// the rest; they differ in a linked worktree.
	top, gitDir, commonDir string
	// alternates are object stores that the repository borrows from.
	alternates []string
	warnings   []string

	tracked func() map[string]bool
	plan    func() *plan
}

// Open finds the repository, and repairs it if a killed supervisor left it damaged.
func Open(o Options) (*Repo, error) {
	r := &Repo{options: o}
	r.tracked = sync.OnceValue(r.readTracked)
	r.plan = sync.OnceValue(func() *plan { return r.survey(false) })
	r.discover()
	if err := r.recordJailed(); err != nil {
		return nil, fmt.Errorf("cannot write to proofcage's state directory: %w", err)
	}
	if r.gitDir != "" {
		r.findAlternates()
		r.recover()
	}
	return r, nil
}

// Top returns the work tree's root if it lies above the workspace. Commands
// must see it, or git would take every file beside the workspace for deleted.
func (r *Repo) Top() string {
	if r.top == r.options.Workspace {
		return ""
	}
	return r.top
}

// Warnings says what was not trusted, and what was repaired on opening.
func (r *Repo) Warnings() []string { return r.warnings }

func (r *Repo) discover() {
	workspace := r.options.Workspace
	for top := workspace; top != "/" && top != "."; top = filepath.Dir(top) {
		// A repository of dotfiles must not bring the whole home into the jail.
		if top != workspace && (within(r.options.Home, top) || r.options.Backing != "") {
			return
		}
		dotGit := filepath.Join(top, ".git")
		info, err := os.Lstat(r.host(dotGit))
		if err != nil {
			continue
		}
		// As git's own rule has it: anyone can create /tmp/.git.
		if own, err := os.Stat(r.host(workspace)); top != workspace && (err != nil || owner(own) != owner(info)) {
			return
		}
		if info.IsDir() {
			// A commondir file here is ignored: only jailed code would write one.
			if top == workspace || r.isGitDir(dotGit) {
				r.top, r.gitDir, r.commonDir = top, dotGit, dotGit
			}
		} else {
			r.follow(dotGit, info)
		}
		return
	}
}

// follow accepts the directory that a .git file or symlink names, if something
// that jailed code could not have written agrees.
func (r *Repo) follow(pointer string, info fs.FileInfo) {
	top := filepath.Dir(pointer)
	target, isFile := strings.CutPrefix(r.line(pointer), "gitdir: ")
	if info.Mode()&fs.ModeSymlink != 0 && !isFile {
		target = pointer
	}
	gitDir := r.resolve(absolute(target, top), nil)
	commonDir, agrees := gitDir, false
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		commonDir = filepath.Dir(parent)
		agrees = r.resolve(filepath.Dir(absolute(r.line(filepath.Join(gitDir, "gitdir")), gitDir)), nil) == top
	} else if config := r.load(nil, filepath.Join(gitDir, "config")); config.get("core.worktree") != "" {
		agrees = r.resolve(absolute(config.get("core.worktree"), gitDir), nil) == top
	} else {
		// A separate git directory does not point back. It must at least be nobody else's.
		agrees = filepath.Base(gitDir) != ".git" && !config.enabled("core.bare") && r.predatesJails(pointer)
	}
	if !r.isGitDir(commonDir) || within(top, commonDir) {
		r.warnings = append(r.warnings, fmt.Sprintf("%s does not lead to a git directory, so git will not work in the jail", pointer))
		return
	}
	if !agrees && !r.writable(commonDir) {
		r.warnings = append(r.warnings, fmt.Sprintf(
			"%s points to %q, which does not point back, so git will not work in the jail; if that is this project's repository, add it to jail.writable", pointer, gitDir))
		return
	}
	r.top, r.gitDir, r.commonDir = top, gitDir, commonDir
}

func (r *Repo) findAlternates() {
	const gitsOwnLimit = 6
	stores := []string{filepath.Join(r.commonDir, "objects")}
	for i := 0; i < len(stores) && i < gitsOwnLimit; i++ {
		file := filepath.Join(stores[i], "info", "alternates")
		for line := range strings.Lines(string(r.read(file, maxConfigSize))) {
			if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
				continue
			}
			store := r.resolve(absolute(line, stores[i]), nil)
			if slices.Contains(stores, store) || r.writable(store) {
				continue
			}
			if filepath.Base(store) != "objects" || !r.isGitDir(filepath.Dir(store)) || !r.predatesJails(file) {
				r.warnings = append(r.warnings, fmt.Sprintf("%s borrows from %q, which is not shown; if you set that up, add it to jail.read_only", file, store))
				continue
			}
			stores = append(stores, store)
		}
	}
	r.alternates = stores[1:]
}

func (r *Repo) isGitDir(dir string) bool {
	return r.exists(filepath.Join(dir, "HEAD")) && r.exists(filepath.Join(dir, "objects"))
}

// writable reports whether commands can write to path whatever this package does.
func (r *Repo) writable(path string) bool {
	return within(path, r.options.Workspace) || slices.ContainsFunc(r.options.Writable, func(dir string) bool { return within(path, dir) })
}

// host returns where a path really is.
func (r *Repo) host(path string) string {
	if r.options.Backing != "" && within(path, r.options.Workspace) {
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
	if within(path, r.options.Workspace) {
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
	at, pending := "/", strings.Split(path, "/")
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

func within(path, dir string) bool {
	return dir != "" && strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

func absolute(path, base string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
