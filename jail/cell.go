package jail

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/proofcage/proofcage/jail/internal/cgroup"
	"github.com/proofcage/proofcage/jail/internal/gitguard"
	"github.com/proofcage/proofcage/jail/internal/inside"
	"github.com/proofcage/proofcage/jail/internal/mount"
	"github.com/proofcage/proofcage/jail/internal/namespace"
	"github.com/proofcage/proofcage/jail/internal/relay"
	"github.com/proofcage/proofcage/jail/internal/view"
)

// cell is one holder: a root, a loopback, a /tmp and a set of caches. A session
// has one, and each rehearsal another.
type cell struct {
	holder *namespace.Holder
	// group holds the holder on cgroup v2, and slot the caches if they are kept. Either may be nil.
	group *cgroup.Group
	slot  *view.Slot
	notes []string
	// spent is set once the holder has become the init of its last command.
	spent atomic.Bool
}

func (s *sandbox) startCell() (_ *cell, err error) {
	c := &cell{}
	var dir *os.File
	if s.cgroups != nil && s.cgroups.Kind() == "cgroup v2" {
		if c.group, err = s.cgroups.New(cgroup.Limits{}); err != nil {
			return nil, err
		}
		dir = c.group.Dir()
	}
	if c.holder, err = namespace.Start(s.id, dir); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// furnish builds a cell's root from the view, and from what git and the network need in it.
func (s *sandbox) furnish(c *cell, rehearsal bool) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	extra := []mount.Mount{
		// The binary may have been replaced or deleted since it started. Only relays and tiers need it.
		{Source: self, Target: view.SelfPath, Own: true, Optional: true},
		{Source: self, Target: relay.Path, Own: true, Optional: true},
		{Kind: mount.Dir, Target: gitguard.CallDir, Mode: 0o755},
	}
	for path, data := range s.repo.HomeFiles(s.view.Hidden()) {
		extra = append(extra, mount.Mount{Kind: mount.File, Target: filepath.Join(s.view.Home(), path), Data: string(data)})
	}
	// A git directory outside the workspace needs a place, which single commands cannot make.
	for _, m := range gitMounts(s.repo.Mounts()) {
		if m.Kind == mount.Bind && !strings.HasPrefix(m.Target, s.options.Workspace+"/") {
			m.Writable = false
			extra = append(extra, m)
		}
	}
	session := view.Session{
		User: view.User{UID: s.id.UID, GID: s.id.GID}, Scratch: s.options.Limits.Scratch, Rehearsal: rehearsal, Extra: extra,
	}
	if c.slot != nil {
		session.Slot = c.slot.Dir
	}
	c.notes, err = c.holder.Build(s.view.Mounts(session))
	return err
}

func (c *cell) close() error {
	var errs []error
	if c.holder != nil {
		c.holder.Close()
	}
	if c.slot != nil {
		errs = append(errs, c.slot.Release())
	}
	if c.group != nil {
		errs = append(errs, c.group.Close())
	}
	return errors.Join(errs...)
}

// berth is a command's namespaces and cgroup, ready for whatever it turns out to be.
type berth struct {
	init *namespace.Init
	// group is nil where there are no cgroups.
	group *cgroup.Group
}

// newBerth with last leaves the cell good for no further command.
func (s *sandbox) newBerth(c *cell, limits Limits, engine, last bool) (_ *berth, err error) {
	if c.spent.Swap(last) {
		c.spent.Store(true)
		return nil, errors.New("this jail was opened for a single command")
	}
	b := &berth{}
	preparation := inside.Preparation{Engine: engine}
	for _, wire := range s.view.Wires {
		preparation.Wires = append(preparation.Wires, wire.LeadsTo)
	}
	var cgroupFiles []*os.File
	if s.cgroups == nil {
		preparation.Memory, preparation.Processes = limits.Memory, limits.Processes
	} else {
		if b.group, err = s.cgroups.New(cgroup.Limits{Memory: limits.Memory, Processes: limits.Processes, CPU: limits.CPU}); err != nil {
			return nil, err
		}
		if cgroupFiles = b.group.Tasks(); b.group.Dir() != nil {
			cgroupFiles, preparation.CgroupIsDir = []*os.File{b.group.Dir()}, true
		}
	}
	if b.init, err = c.holder.Prepare(preparation, cgroupFiles, last); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *berth) close() {
	if b.init != nil {
		b.init.Close()
	}
	if b.group != nil {
		// A group that stays is removed with its tree, which reports a failure.
		_ = b.group.Close()
	}
}

// spare is the berth that is made ahead, so that a command does not wait for its namespaces.
type spare struct {
	// mutex is held while the berth is made, since waiting for it is quicker than making another.
	mutex sync.Mutex
	berth *berth
}

func (s *sandbox) prepareSpare() {
	if s.options.Once || !s.admit() {
		return
	}
	go func() {
		defer s.work.Done()
		s.spare.mutex.Lock()
		defer s.spare.mutex.Unlock()
		if s.spare.berth == nil {
			// If this fails, the next command tries for itself and reports why.
			s.spare.berth, _ = s.newBerth(s.cell, s.options.Limits, false, false)
		}
	}()
}

func (s *spare) take() *berth {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	b := s.berth
	s.berth = nil
	return b
}

func (s *spare) discard() {
	if b := s.take(); b != nil {
		b.close()
	}
}

// gitMounts translates gitguard's plan.
func gitMounts(plan []gitguard.Mount) (steps []mount.Mount) {
	for _, m := range plan {
		switch m.Kind {
		case gitguard.Pin, gitguard.ReadOnly:
			steps = append(steps, mount.Mount{Kind: mount.Rebind, Source: m.Target, Target: m.Target, Writable: m.Kind == gitguard.Pin})
		case gitguard.Show:
			steps = append(steps, mount.Mount{Source: m.Source, Target: m.Target, Writable: m.Writable, Own: true})
		case gitguard.Link:
			steps = append(steps, mount.Mount{Kind: mount.Link, Target: m.Target, Data: m.Link})
		}
	}
	return steps
}
