package checkpoint

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// checkpoint is a git tree and what git does not record. It is stored as a
// commit with no parent, author or date, so equal workspaces get equal IDs.
type checkpoint struct {
	// id is zero for a bare tree, which has git's modes and nothing else.
	id, tree hash
	// git is the tree of the repository's HEAD, refs and index, if there is one.
	git hash
	// usual maps a git mode to the permissions that most such files have, and
	// modes holds the exceptions.
	usual map[uint32]uint32
	modes map[string]uint32
	// folders holds the permissions of those that are not in the tree.
	folders map[string]uint32
	// outside holds the topmost paths that existed and were left out. Nothing
	// is known of them, so they never count as created or deleted.
	outside map[string]bool
	// parted holds the last look at paths that have just been left out, so that
	// the step that did so can be undone.
	parted map[string]state
}

func newCheckpoint(tree hash) *checkpoint {
	return &checkpoint{
		tree:  tree,
		usual: map[uint32]uint32{unix.S_IFDIR: 0o755, unix.S_IFLNK: 0o777, unix.S_IFREG | 0o644: 0o644, unix.S_IFREG | 0o755: 0o755},
		modes: map[string]uint32{}, folders: map[string]uint32{}, outside: map[string]bool{}, parted: map[string]state{},
	}
}

// lookup returns what a path held, if the checkpoint knows.
func (c *checkpoint) lookup(t *trees, name string) (found state, known bool) {
	if found = t.find(c.tree, name); found.exists() {
		mode, ok := c.modes[name]
		if !ok {
			mode = c.usual[found.mode]
		}
		if found.mode = found.mode&unix.S_IFMT | mode; found.isDir() {
			found.hash = hash{}
		}
		return found, true
	}
	if mode, ok := c.folders[name]; ok {
		return state{mode: unix.S_IFDIR | mode}, true
	}
	if found, known = c.parted[name]; known {
		return found, true
	}
	return state{}, !c.leftOut(name)
}

func (c *checkpoint) leftOut(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if c.outside[name] {
			return true
		}
	}
	return false
}

// commit stores the scanned entries as the latest checkpoint.
func (s *Store) commit() (err error) {
	c, snapshot := newCheckpoint(s.root.folder.tree), Snapshot{}
	if c.tree == (hash{}) {
		if c.tree, err = s.objects.put("tree", nil); err != nil {
			return err
		}
	}
	c.findUsual(s.root)
	if c.git = s.git.hash; s.root.folder.hasGit {
		c.outside[gitName] = true
	}
	c.modes["."] = s.root.stamp.mode & permissions
	s.root.walk("", func(dir string, e *entry) {
		switch mode := e.stamp.mode & permissions; {
		case e.standing == absent:
		case e.standing != covered:
			c.outside[dir+e.name] = true
		case e.hash == hash{}:
			c.folders[dir+e.name] = mode
		case mode != c.usual[e.state().gitMode()]:
			c.modes[dir+e.name] = mode
		}
		if e.standing == tooLarge || e.standing == covered && e.folder == nil && !e.stored {
			snapshot.TooLarge = append(snapshot.TooLarge, dir+e.name)
		}
		if e.standing == covered && e.folder != nil && e.folder.hasGit {
			snapshot.NestedRepos = append(snapshot.NestedRepos, dir+e.name)
			c.outside[dir+e.name+"/"+gitName] = true
		}
	})
	if err := s.recordParting(c); err != nil {
		return err
	}
	if c.id, err = s.objects.put("commit", c.encode()); err != nil {
		return err
	}
	// The ref's time is when the checkpoint was last taken, which pruning goes by.
	if err := os.WriteFile(s.path(refsDir+"/"+c.id.String()), []byte(c.id.String()+"\n"), 0o600); err != nil {
		return err
	}
	snapshot.Tree, snapshot.ID = c.tree.String(), c.id.String()
	if s.snapshot = snapshot; s.latest == nil || s.latest.id != c.id {
		s.latest = c
	}
	return nil
}

func (c *checkpoint) findUsual(root *entry) {
	counts := map[uint32]int{}
	root.walk("", func(_ string, e *entry) {
		if e.standing == covered {
			counts[e.stamp.mode]++
		}
	})
	most := map[uint32]int{}
	for _, mode := range slices.Sorted(maps.Keys(counts)) {
		if kind := (state{mode: mode}).gitMode(); counts[mode] > most[kind] {
			most[kind], c.usual[kind] = counts[mode], mode&permissions
		}
	}
}

// recordParting takes a last look at what the previous checkpoint held and this
// one leaves out: files that became ignored, too large or unreadable.
func (s *Store) recordParting(c *checkpoint) error {
	if s.latest == nil {
		return nil
	}
	t := s.newTrees()
	var parting []string
	for name := range c.outside {
		if s.latest.outside[name] {
			continue
		}
		held := t.find(s.latest.tree, name)
		if _, empty := s.latest.folders[name]; held.exists() || empty {
			parting = append(parting, name)
			t.differences(name+"/", held, state{}, func(below string) { parting = append(parting, below) })
		}
	}
	for _, name := range slices.DeleteFunc(parting, s.options.Masked) {
		found, data, err := s.inspect(name)
		if err == nil && data != nil {
			_, err = s.objects.put("blob", data)
		}
		if err != nil {
			return err
		}
		c.parted[name] = found
	}
	// If the previous checkpoint is lost there is nothing to undo to, which must
	// not stop new ones.
	return nil
}

// load reads a checkpoint by its ID, or a bare tree by its hash.
func (s *Store) load(name string) (*checkpoint, error) {
	h, err := parseHash(name)
	if err != nil {
		return nil, err
	}
	kind, data, err := s.objects.read(h)
	if err != nil {
		return nil, fmt.Errorf("checkpoint %w", err)
	}
	if kind == "tree" {
		return newCheckpoint(h), nil
	}
	c, err := decodeCheckpoint(data)
	if err == nil {
		c.id = h
	}
	return c, err
}
