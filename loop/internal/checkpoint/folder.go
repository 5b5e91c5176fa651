package checkpoint

import (
	"sort"
	"strings"
)

// standing says whether a checkpoint holds an entry, or why not.
type standing uint8

const (
	// absent is also the standing of an entry that no scan has reached yet.
	absent standing = iota
	covered
	ignored
	masked
	tooLarge
	// unreadable is also the standing of sockets, pipes and devices.
	unreadable
)

// entry is what the latest scan knows about one name.
type entry struct {
	name     string
	stamp    stamp
	hash     hash
	standing standing
	verdict  verdict
	// settled says that hash holds for as long as stamp does.
	settled bool
	// stored says that the content is known to be in the store.
	stored bool
	folder *folder
}

func (e *entry) state() state { return state{e.stamp.mode, e.hash} }

// folder is what the latest scan knows about a directory's contents.
type folder struct {
	// entries are sorted by name. They hold for as long as listed does, if settled.
	entries []entry
	listed  stamp
	settled bool
	hasGit  bool
	// own holds the rules of the folder's .gitignore, and repo its repository.
	own  *rules
	repo *repository
	// scope is the one in which the entries were judged.
	scope scope
	// tree is zero if there is no covered file below, and out of date unless built.
	tree  hash
	built bool
}

func (f *folder) find(name string) *entry {
	// Only names are read, since other goroutines may be updating the rest.
	i, ok := sort.Find(len(f.entries), func(i int) int { return strings.Compare(name, f.entries[i].name) })
	if !ok {
		return nil
	}
	return &f.entries[i]
}

func (f *folder) has(name string) bool { return f.find(name) != nil }

// walk visits everything below an entry, each with its folder's path.
func (e *entry) walk(dir string, visit func(dir string, e *entry)) {
	for i := range e.folder.entries {
		child := &e.folder.entries[i]
		visit(dir, child)
		if child.standing == covered && child.folder != nil {
			child.walk(dir+child.name+"/", visit)
		}
	}
}

func (f *folder) covers(dir, path string) bool {
	name, rest, deeper := strings.Cut(path, "/")
	e := f.find(name)
	switch {
	case name == gitName:
		return false
	case e == nil || e.standing == absent:
		unborn := folder{scope: f.scope}
		unborn.scope.ignoring = f.scope.judge(f, dir, name, deeper) == exclude
		if deeper {
			return unborn.covers(dir+name+"/", rest)
		}
		return !unborn.scope.ignoring || f.scope.repo.tracks(dir+name)
	case e.standing != covered:
		return false
	case e.folder == nil:
		return e.stored
	}
	return !deeper || e.folder.covers(dir+name+"/", rest)
}
