package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/loop/event"
)

// delta is a path whose state differs between two checkpoints.
type delta struct {
	path     string
	old, new state
}

// compare returns the deltas in the order of their paths. It leaves out paths of
// which either side knows nothing.
func (s *Store) compare(from, to string) ([]delta, error) {
	a, err := s.load(from)
	if err != nil {
		return nil, err
	}
	b, err := s.load(to)
	if err != nil {
		return nil, err
	}
	if a.id == (hash{}) || b.id == (hash{}) {
		a, b = newCheckpoint(a.tree), newCheckpoint(b.tree)
	}
	return s.deltas(a, b)
}

func (s *Store) deltas(a, b *checkpoint) ([]delta, error) {
	t := s.newTrees()
	var paths []string
	add := func(path string) { paths = append(paths, path) }
	t.differences("", state{unix.S_IFDIR, a.tree}, state{unix.S_IFDIR, b.tree}, add)
	if !maps.Equal(a.usual, b.usual) {
		t.differences("", state{unix.S_IFDIR, a.tree}, state{}, add)
	}
	for _, c := range []*checkpoint{a, b} {
		paths = slices.AppendSeq(paths, maps.Keys(c.modes))
		paths = slices.AppendSeq(paths, maps.Keys(c.folders))
		paths = slices.AppendSeq(paths, maps.Keys(c.parted))
	}
	slices.Sort(paths)
	var deltas []delta
	for _, path := range slices.Compact(paths) {
		was, knownBefore := a.lookup(t, path)
		now, knownAfter := b.lookup(t, path)
		if knownBefore && knownAfter && was != now {
			deltas = append(deltas, delta{path, was, now})
		}
	}
	return deltas, t.err
}

// maxCounted is how many of a list's changes get their lines counted.
const maxCounted = 200

// Changes lists what differs between two checkpoints, each given as a Snapshot's
// ID or Tree. Between IDs it includes changes of mode, and folders, with a
// trailing slash, where no file accounts for them.
func (s *Store) Changes(from, to string) ([]event.Change, error) {
	deltas, err := s.compare(from, to)
	if err != nil {
		return nil, err
	}
	var changes []event.Change
	for i, d := range deltas {
		change := event.Change{Path: d.path, Kind: kindOf(d.old.isFile(), d.new.isFile())}
		if !d.old.isFile() && !d.new.isFile() {
			if d.old.exists() != d.new.exists() && hasBelow(deltas[i+1:], d.path) {
				continue
			}
			change = event.Change{Path: d.path + "/", Kind: kindOf(d.old.exists(), d.new.exists())}
		} else if len(changes) < maxCounted {
			change.Added, change.Removed = s.countLines(d)
		}
		changes = append(changes, change)
	}
	return changes, nil
}

func kindOf(before, after bool) string {
	switch {
	case !before:
		return "created"
	case !after:
		return "deleted"
	}
	return "modified"
}

func hasBelow(deltas []delta, dir string) bool {
	i, _ := slices.BinarySearchFunc(deltas, dir+"/", func(d delta, path string) int { return strings.Compare(d.path, path) })
	return i < len(deltas) && strings.HasPrefix(deltas[i].path, dir+"/")
}
