package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// usageName holds numbers whose sum is the store's size, so that opening it
	// need not look at every object.
	usageName = "usage"
	// expiryName holds the time after which any process may delete the store.
	expiryName = "expires"
)

func (s *Store) loadUsage() {
	text, _ := os.ReadFile(s.path(usageName))
	var used int64
	for field := range strings.FieldsSeq(string(text)) {
		n, _ := strconv.ParseInt(field, 10, 64)
		used += n
	}
	s.objects.used.Store(used)
}

// saveUsage may fail: pruning measures the store afresh.
func (s *Store) saveUsage() {
	if grown := s.objects.unsaved.Swap(0); grown > 0 {
		if file, err := os.OpenFile(s.path(usageName), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
			fmt.Fprintln(file, grown)
			file.Close()
		}
	}
}

func (s *Store) writeExpiry() error {
	if s.options.Retention <= 0 {
		return os.RemoveAll(s.path(expiryName))
	}
	// A store that cannot be written to can still be undone from.
	_ = os.WriteFile(s.path(expiryName), []byte(time.Now().Add(s.options.Retention).Format(time.RFC3339Nano)), 0o600)
	return nil
}

func tryLock(marker *os.File, kind int16) bool {
	return unix.FcntlFlock(marker.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind}) == nil
}

// expire applies this store's retention, and removes the stores of workspaces
// that have not been opened for the length of theirs.
func (s *Store) expire() error {
	stores, err := os.ReadDir(filepath.Dir(s.dir))
	for _, store := range stores {
		dir := filepath.Join(filepath.Dir(s.dir), store.Name())
		text, _ := os.ReadFile(filepath.Join(dir, expiryName))
		if expiry, bad := time.Parse(time.RFC3339Nano, string(text)); bad != nil || time.Now().Before(expiry) {
			continue
		}
		if marker, bad := os.OpenFile(filepath.Join(dir, markerName), os.O_RDWR, 0); bad == nil {
			if tryLock(marker, unix.F_WRLCK) {
				err = errors.Join(err, os.RemoveAll(dir))
			}
			marker.Close()
		}
	}
	if refs := s.refs(); len(refs) > 0 && s.expired(refs[len(refs)-1]) {
		_, failed := s.prune(nil)
		err = errors.Join(err, failed)
	}
	return err
}

// ref is a checkpoint and the time at which it was last taken.
type ref struct {
	name  string
	taken time.Time
}

// refs lists the checkpoints, newest first.
func (s *Store) refs() []ref {
	entries, _ := os.ReadDir(s.path(refsDir))
	var refs []ref
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			refs = append(refs, ref{entry.Name(), info.ModTime()})
		}
	}
	slices.SortFunc(refs, func(a, b ref) int { return b.taken.Compare(a.taken) })
	return refs
}

func (s *Store) expired(r ref) bool {
	return s.options.Retention > 0 && time.Since(r.taken) > s.options.Retention
}

// prune drops expired checkpoints, then the oldest ones until a quarter of the
// store is free. It spares the pinned ones, the latest and the given one, and
// does nothing while another process has the store open.
func (s *Store) prune(spared *checkpoint) (pruned bool, err error) {
	if !tryLock(s.marker, unix.F_WRLCK) {
		return false, nil
	}
	defer tryLock(s.marker, unix.F_RDLCK)
	h := heap{trees: s.newTrees(), sizes: s.objects.sizes(), kept: map[hash]bool{}}
	var optional []ref
	for _, r := range s.refs() {
		c, err := s.load(r.name)
		if err == nil && (s.pinned[c.id] || s.pinned[c.tree] || c.is(s.latest) || c.is(spared)) {
			h.keep(h.reach(c))
		} else {
			optional = append(optional, r)
		}
	}
	room := s.options.MaxStore - s.options.MaxStore/4
	for _, r := range optional {
		if c, err := s.load(r.name); err == nil && !s.expired(r) && room > 0 {
			if needs := h.reach(c); h.used+h.size(needs) <= room {
				h.keep(needs)
				continue
			}
			room = 0
		}
		if err := os.Remove(s.path(refsDir + "/" + r.name)); err != nil {
			return false, err
		}
	}
	for object := range h.sizes {
		if !h.kept[object] {
			pruned, err = true, errors.Join(err, os.Remove(s.objects.path(object)))
		}
	}
	s.objects.used.Store(h.used)
	return pruned, errors.Join(err, os.WriteFile(s.path(usageName), fmt.Appendln(nil, h.used), 0o600))
}

func (c *checkpoint) is(other *checkpoint) bool { return other != nil && c.id == other.id }

// sizes measures every object, and removes the temporary files of killed writers.
func (o *objects) sizes() map[hash]int64 {
	sizes := map[hash]int64{}
	dirs, _ := os.ReadDir(o.dir)
	for _, dir := range dirs {
		files, _ := os.ReadDir(filepath.Join(o.dir, dir.Name()))
		for _, file := range files {
			if strings.HasPrefix(file.Name(), tempPrefix) {
				os.Remove(filepath.Join(o.dir, dir.Name(), file.Name()))
			} else if h, err := parseHash(dir.Name() + file.Name()); err == nil {
				if info, err := file.Info(); err == nil {
					sizes[h] = onDisk(info.Size())
				}
			}
		}
	}
	return sizes
}

// heap tracks the objects that the kept checkpoints need.
type heap struct {
	trees *trees
	sizes map[hash]int64
	kept  map[hash]bool
	used  int64
}

// reach returns the objects that a checkpoint needs beyond those already kept.
func (h *heap) reach(c *checkpoint) map[hash]bool {
	needs := map[hash]bool{}
	var add func(state)
	add = func(object state) {
		if !h.kept[object.hash] && !needs[object.hash] {
			needs[object.hash] = true
			// One lost tree must not cost the checkpoints that are whole.
			h.trees.err = nil
			for _, member := range h.trees.members(object) {
				add(member)
			}
			delete(h.trees.known, object.hash)
		}
	}
	add(state{hash: c.id})
	add(state{unix.S_IFDIR, c.tree})
	add(state{unix.S_IFDIR, c.git})
	for _, last := range c.parted {
		add(last)
	}
	return needs
}

func (h *heap) size(objects map[hash]bool) (size int64) {
	for object := range objects {
		size += h.sizes[object]
	}
	return size
}

func (h *heap) keep(objects map[hash]bool) {
	h.used += h.size(objects)
	for object := range objects {
		h.kept[object] = true
	}
}
