package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Move is the change from one checkpoint to another, each given by its ID.
type Move struct{ From, To string }

// Conflict is the error for paths that are no longer as a Move expects them.
type Conflict struct{ Paths []string }

func (c *Conflict) Error() string {
	const shown = 5
	if len(c.Paths) > shown {
		return fmt.Sprintf("%s and %d more changed since", strings.Join(c.Paths[:shown], ", "), len(c.Paths)-shown)
	}
	return strings.Join(c.Paths, ", ") + " changed since"
}

// ErrPartial marks a failure after which some files have been written. The same
// call, made again, finishes the job.
var ErrPartial = errors.New("only some files were written")

// Apply makes the moves in order, and returns the paths that it changed. It
// touches only the paths that they name. If one of those holds something else
// than expected, or the store lacks something, it changes nothing.
func (s *Store) Apply(moves ...Move) ([]string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p := plan{}
	conflicts := map[string]bool{}
	for _, move := range moves {
		deltas, err := s.compare(move.From, move.To)
		if err != nil {
			return nil, err
		}
		if err := s.extend(p, deltas, conflicts); err != nil {
			return nil, err
		}
	}
	// What is already as it should end up, after an interrupted try, is in nobody's way.
	maps.DeleteFunc(p, func(_ string, d delta) bool { return d.old == d.new })
	maps.DeleteFunc(conflicts, func(name string, _ bool) bool { return p[name] == delta{} })
	if err := s.findObstacles(p, conflicts); err != nil {
		return nil, err
	}
	if len(conflicts) > 0 {
		return nil, &Conflict{slices.Sorted(maps.Keys(conflicts))}
	}
	return s.carryOut(p)
}

// Force makes a move whatever the paths hold now. It is for scratch copies. An
// empty From stands for an empty folder.
func (s *Store) Force(move Move) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var deltas []delta
	to, err := s.load(move.To)
	if err == nil && move.From == "" {
		deltas, err = s.deltas(newCheckpoint(hash{}), to)
	} else if err == nil {
		deltas, err = s.compare(move.From, move.To)
	}
	if err != nil {
		return err
	}
	return s.force(deltas)
}

func (s *Store) force(deltas []delta) error {
	p := plan{}
	err := s.extend(p, deltas, map[string]bool{})
	if err == nil {
		_, err = s.carryOut(p)
	}
	return err
}

// plan holds, by path, what is there now and what should be.
type plan map[string]delta

func (s *Store) extend(p plan, deltas []delta, conflicts map[string]bool) error {
	for _, d := range deltas {
		if s.options.Masked(d.path) {
			continue
		}
		planned, ok := p[d.path]
		if !ok {
			now, _, err := s.inspect(d.path)
			if err != nil {
				return err
			}
			planned = delta{d.path, now, now}
		}
		// A folder has no content to lose, and one that is gone is made again if needed.
		harmless := d.old.isDir() && !planned.new.isFile() || planned.new.isDir() && d.new.isDir()
		if planned.new != d.old && planned.new != d.new && !harmless {
			conflicts[d.path] = true
		}
		planned.new = d.new
		p[d.path] = planned
	}
	return nil
}

// findObstacles finds a file where a folder is needed, and files that are not
// the plan's to delete in a folder that must give way to a file.
func (s *Store) findObstacles(p plan, conflicts map[string]bool) error {
	checked := map[string]bool{".": true}
	for name, d := range p {
		if d.old.isDir() && d.new.isFile() {
			s.findStrays(p, name, conflicts)
		}
		for dir := path.Dir(name); d.new.exists() && !checked[dir]; dir = path.Dir(dir) {
			checked[dir] = true
			if _, planned := p[dir]; planned {
				continue
			}
			now, _, err := s.inspect(dir)
			if err != nil {
				return err
			}
			if now.isFile() && now != unseen {
				conflicts[dir] = true
			}
		}
	}
	return nil
}

func (s *Store) findStrays(p plan, dir string, conflicts map[string]bool) {
	var names []string
	// A folder that cannot be listed now is found out when it is removed.
	_ = s.inParent(dir, nil, func(parent int, name string) error {
		fd, err := openAt(parent, name, unix.O_DIRECTORY)
		if err == nil {
			names, err = readNames(fd)
			unix.Close(fd)
		}
		return err
	})
	for _, name := range names {
		if d, planned := p[dir+"/"+name]; !planned {
			conflicts[dir+"/"+name] = true
		} else if d.old.isDir() {
			s.findStrays(p, d.path, conflicts)
		}
	}
}

func (s *Store) carryOut(p plan) ([]string, error) {
	names := slices.Sorted(maps.Keys(p))
	for _, name := range names {
		if d := p[name]; d.new.isFile() {
			if _, _, err := s.objects.read(d.new.hash); err != nil {
				return nil, fmt.Errorf("the content of %s: %w", name, err)
			}
		}
	}
	w := writer{Store: s, modes: map[string]uint32{}}
	if err := errors.Join(w.write(p, names), w.setModes()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrPartial, err)
	}
	return names, nil
}
