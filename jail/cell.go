package jail

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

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

func hasUnifiedCgroups() bool {
	var fs unix.Statfs_t
	return unix.Statfs("/sys/fs/cgroup", &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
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
	c.notes, err = c.holder.Build(s.withMavenProxy(s.view.Mounts(session)))
	return err
}

func (c *cell) close() error {
	var errs []error
	if c.holder != nil && c.spent.Load() && c.group == nil {
		// Its command is over, and nothing needs to wait for the kernel to take the mounts down.
		go c.holder.Close()()
	} else if c.holder != nil {
		c.holder.Close()()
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
	limits Limits
	// group is nil where there are no cgroups, and init until the berth is staffed.
	group *cgroup.Group
	init  *namespace.Init
}

func (s *sandbox) newBerth(limits Limits) (_ *berth, err error) {
	b := &berth{limits: limits}
	if s.cgroups != nil {
		if b.group, err = s.cgroups.New(cgroup.Limits{Memory: limits.Memory, Processes: limits.Processes, CPU: limits.CPU}); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// staff gives a berth its init, unless it has one. With last, the cell is then good for no further command.
func (s *sandbox) staff(b *berth, c *cell, engine inside.Engine, last bool) (err error) {
	if b.init != nil {
		return nil
	}
	if c.spent.Load() || last && c.spent.Swap(true) {
		return errors.New("this jail was opened for a single command")
	}
	preparation := inside.Preparation{Engine: engine}
	for _, wire := range s.view.Wires {
		preparation.Wires = append(preparation.Wires, wire.LeadsTo)
	}
	var cgroupFiles []*os.File
	if b.group == nil {
		preparation.Memory, preparation.Processes = b.limits.Memory, b.limits.Processes
	} else if cgroupFiles = b.group.Tasks(); b.group.Dir() != nil {
		cgroupFiles, preparation.CgroupIsDir = []*os.File{b.group.Dir()}, true
	}
	b.init, err = c.holder.Prepare(preparation, cgroupFiles, last)
	return err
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
		// If either step fails, the next command tries it again and reports why.
		if s.spare.berth == nil {
			s.spare.berth, _ = s.newBerth(s.options.Limits)
		}
		if s.spare.berth != nil {
			_ = s.staff(s.spare.berth, s.cell, inside.NoEngine, false)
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
