// Package checkpoint records a workspace as git trees in a private store, and
// puts earlier states back. It never runs git or obeys its config, never follows
// a link, never writes to the workspace's .git, and never overwrites a file that
// is not as the checkpoint expects it. docs/undo.md describes the store.
package checkpoint

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// ErrMissing marks content that the store no longer holds, or never did.
var ErrMissing = errors.New("not in the checkpoint store")

// Options say what to record and where. A limit of zero means none.
type Options struct {
	StateDir string
	// Workspace selects the store. Root is the folder that is read and written,
	// if that is a copy of the workspace.
	Workspace, Root string
	// Masked reports the workspace-relative paths that must never be stored.
	Masked func(string) bool
	// MaxFile is the size past which a file is left out.
	MaxFile, MaxStore int64
	Retention         time.Duration
}

// Snapshot is the workspace at one moment.
type Snapshot struct {
	// Tree is the git tree hash of the covered files.
	Tree string
	// ID names Tree together with what git does not record: full modes, empty
	// folders, and which paths were left out.
	ID string
	// TooLarge lists the files that undo could not restore because of a size limit.
	TooLarge []string
	// NestedRepos lists the folders below the root that have a .git of their own.
	NestedRepos []string
}

// Store holds one workspace's checkpoints. It is safe for concurrent use, and
// several processes may have it open.
type Store struct {
	options Options
	dir     string
	objects objects
	// outer is what the repository around the workspace, if any, says about it.
	outer scope
	// changed is set when the scanned tree no longer matches latest.
	changed atomic.Bool

	mutex sync.Mutex
	// marker is the store's format file, which carries the lock.
	marker   *os.File
	root     *entry
	git      entry
	gitRules *rules
	latest   *checkpoint
	snapshot Snapshot
	// pinned holds the checkpoints and trees that pruning must spare.
	pinned     map[hash]bool
	cacheDirty bool
}

const (
	markerName = "proofcage-format"
	markerText = "proofcage checkpoint store 1\n"
	refsDir    = "refs/checkpoints"
)

// Open opens the workspace's store, making it if there is none.
func Open(o Options) (*Store, error) {
	if o.Root == "" {
		o.Root = o.Workspace
	}
	if o.Masked == nil {
		o.Masked = func(string) bool { return false }
	}
	if o.MaxFile <= 0 {
		o.MaxFile = math.MaxInt64
	}
	if o.MaxStore <= 0 {
		o.MaxStore = math.MaxInt64
	}
	sum := sha256.Sum256([]byte(o.Workspace))
	s := &Store{options: o, dir: filepath.Join(o.StateDir, "checkpoints", hex.EncodeToString(sum[:8])), pinned: map[hash]bool{}}
	s.objects.dir = filepath.Join(s.dir, "objects")
	s.outer = outerScope(o.Workspace)
	if err := s.attach(); err != nil {
		return nil, fmt.Errorf("cannot open the checkpoint store: %w", err)
	}
	return s, nil
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// attach lays out the store and takes the shared lock that keeps other
// processes from pruning it.
func (s *Store) attach() (err error) {
	for _, dir := range []string{"objects", refsDir} {
		if err := os.MkdirAll(s.path(dir), 0o700); err != nil {
			return err
		}
	}
	text, _ := os.ReadFile(s.path(markerName))
	if len(text) > 0 && string(text) != markerText {
		return fmt.Errorf("%s has another format (%.40q); use the proofcage that wrote it, or delete that folder", s.dir, text)
	}
	if len(text) == 0 {
		for _, file := range [][2]string{
			{"HEAD", "ref: refs/heads/unused\n"},
			{"config", "[core]\n\trepositoryformatversion = 0\n\tbare = true\n"},
			{"description", s.options.Workspace + "\n"},
			{markerName, markerText},
		} {
			if err := os.WriteFile(s.path(file[0]), []byte(file[1]), 0o600); err != nil {
				return err
			}
		}
	}
	s.marker.Close()
	if s.marker, err = os.OpenFile(s.path(markerName), os.O_RDWR, 0); err != nil {
		return err
	}
	s.root, s.git, s.latest = nil, entry{}, nil
	err = retry(func() error {
		return unix.FcntlFlock(s.marker.Fd(), unix.F_OFD_SETLKW, &unix.Flock_t{Type: unix.F_RDLCK})
	})
	if err != nil {
		return fmt.Errorf("cannot lock %s: %w", s.marker.Name(), err)
	}
	s.loadUsage()
	return s.writeExpiry()
}

// reattach starts afresh if someone deleted the store while it was open.
func (s *Store) reattach() error {
	held, err := s.marker.Stat()
	if err != nil {
		return err
	}
	if now, err := os.Stat(s.path(markerName)); err == nil && os.SameFile(held, now) {
		return nil
	}
	return s.attach()
}

// Snapshot records the workspace as it is now. It only reads the workspace.
func (s *Store) Snapshot(ctx context.Context) (Snapshot, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.take(ctx); err != nil {
		return Snapshot{}, fmt.Errorf("cannot take a checkpoint of %s: %w", s.options.Workspace, err)
	}
	return s.snapshot, nil
}

func (s *Store) take(ctx context.Context) error {
	if err := s.reattach(); err != nil {
		return err
	}
	first, previous := s.root == nil, s.latest
	if first {
		s.root = s.loadCache()
	}
	full, err := s.record(ctx)
	if err != nil {
		return err
	}
	if len(s.pinned) == 0 {
		s.pinned[s.latest.id] = true
	}
	if full && s.latest != previous {
		pruned, err := s.prune(previous)
		if err == nil && pruned {
			_, err = s.record(ctx)
		}
		if err != nil {
			return err
		}
	}
	if first {
		s.saveCache()
	}
	return nil
}

// record scans the workspace and commits it. It reports whether the store is
// out of room.
func (s *Store) record(ctx context.Context) (full bool, err error) {
	defer s.saveUsage()
	if full, err = s.scan(ctx); err != nil {
		return false, err
	}
	if s.changed.Load() || s.latest == nil || len(s.latest.parted) > 0 {
		if err := s.commit(); err != nil {
			return false, err
		}
		s.changed.Store(false)
		s.cacheDirty = true
	}
	return full || s.objects.used.Load() > s.options.MaxStore, nil
}

// List returns the files that are neither ignored nor masked, as they are now.
func (s *Store) List() ([]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.take(context.Background()); err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", s.options.Workspace, err)
	}
	var paths []string
	s.root.walk("", func(dir string, e *entry) {
		if e.standing == tooLarge || e.standing == covered && e.folder == nil {
			paths = append(paths, dir+e.name)
		}
	})
	return paths, nil
}

// Covers reports whether undo could take back a change to a workspace-relative
// path, which need not exist. It goes by the latest snapshot.
func (s *Store) Covers(path string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	path = filepath.Clean(path)
	if !filepath.IsLocal(path) || s.options.Masked(path) || s.latest == nil && s.take(context.Background()) != nil {
		return false
	}
	return s.root.folder.covers("", path)
}

// LeftOut lists the topmost paths that existed at a checkpoint and are not in it:
// each .git, and whatever was ignored, masked, too large or unreadable.
func (s *Store) LeftOut(id string) ([]string, error) {
	c, err := s.load(id)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(c.outside)), nil
}

// Close drops the checkpoints that are past their retention, and releases the store.
func (s *Store) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.saveCache()
	err := errors.Join(s.writeExpiry(), s.expire())
	s.marker.Close()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
