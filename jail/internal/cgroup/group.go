package cgroup

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// cpuPeriod is the kernel's default, in microseconds, and minQuota the least it takes.
	cpuPeriod = 100_000
	minQuota  = 1000
	// maxPids is the most that pids.max takes.
	maxPids = 4 << 20
	// removeTimeout bounds the wait for a process that is stuck in the kernel.
	removeTimeout = 5 * time.Second
)

// Limits bound a Group. Zero means no limit.
type Limits struct {
	Memory    int64 // bytes, swap included
	Processes int   // threads count too
	CPU       float64
}

// Usage is a sample of a Group. The totals include processes that have ended.
type Usage struct {
	CPU time.Duration
	// Memory and Peak leave out file cache, which the kernel would give up
	// before it refused anything.
	Memory, Peak int64
	Processes    int
	// OOMKills and ForksRefused count how often a limit was enforced.
	OOMKills, ForksRefused int64
}

// Group holds one process tree. It is safe for concurrent use.
type Group struct {
	dirs  layout
	dir   *os.File
	tasks []*os.File

	mu   sync.Mutex
	peak int64
}

// New makes an empty Group.
func (t *Tree) New(limits Limits) (*Group, error) {
	g := &Group{dirs: t.dirs.child(strconv.FormatInt(t.next.Add(1), 10))}
	if limits.CPU <= 0 {
		// On v1 that saves making and joining one more directory.
		g.dirs.cpu = ""
	}
	if err := g.make(t, limits); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot set up a %s group: %w", t.Kind(), err), g.Close())
	}
	return g, nil
}

func (g *Group) make(t *Tree, limits Limits) (err error) {
	for _, dir := range g.dirs.distinct() {
		if err := os.Mkdir(dir, 0o755); err != nil {
			return err
		}
		if g.dirs.unified {
			g.dir, err = openFile(dir, unix.O_RDONLY|unix.O_DIRECTORY)
			return errors.Join(err, t.lend(dir), g.limit(limits))
		}
		tasks, err := openFile(dir+"/tasks", unix.O_WRONLY)
		if err != nil {
			return err
		}
		g.tasks = append(g.tasks, tasks)
	}
	return g.limit(limits)
}

func (g *Group) limit(limits Limits) error {
	var errs []error
	if limits.Memory > 0 {
		errs = append(errs, g.limitMemory(strconv.FormatInt(limits.Memory, 10)))
	}
	if limits.Processes > 0 {
		errs = append(errs, write(g.dirs.pids, "pids.max", strconv.Itoa(min(limits.Processes, maxPids))))
	}
	if g.dirs.cpu != "" {
		errs = append(errs, g.limitCPU(strconv.FormatInt(max(int64(limits.CPU*cpuPeriod), minQuota), 10)))
	}
	return errors.Join(errs...)
}

// limitMemory also closes the way into swap, where a runaway allocation would
// stall the machine and never meet its limit.
func (g *Group) limitMemory(bytes string) error {
	dir := g.dirs.memory
	if g.dirs.unified {
		err := write(dir, "memory.swap.max", "0")
		if errors.Is(err, os.ErrNotExist) {
			err = nil // this kernel does not account for swap
		}
		return errors.Join(err, write(dir, "memory.max", bytes))
	}
	if err := write(dir, "memory.limit_in_bytes", bytes); err != nil {
		return err
	}
	err := write(dir, "memory.memsw.limit_in_bytes", bytes)
	if errors.Is(err, os.ErrNotExist) {
		return write(dir, "memory.swappiness", "0")
	}
	return err
}

func (g *Group) limitCPU(quota string) error {
	if g.dirs.unified {
		return write(g.dirs.cpu, "cpu.max", quota+" "+strconv.Itoa(cpuPeriod))
	}
	err := write(g.dirs.cpu, "cpu.cfs_quota_us", quota)
	if errors.Is(err, unix.EINVAL) {
		return nil // v1 refuses a quota above an ancestor's, which then holds instead
	}
	return err
}

// Dir is the v2 group, for syscall.SysProcAttr.CgroupFD. It is nil on v1. The
// kernel lets an owner other than the caller use it only from within the Tree.
func (g *Group) Dir() *os.File { return g.dir }

// Tasks are the v1 files to which a thread writes "0" to join the Group, which
// is many times faster than moving a process. What it then starts is in the
// Group too. They are nil on v2.
func (g *Group) Tasks() []*os.File { return g.tasks }

// Usage samples the Group.
func (g *Group) Usage() Usage {
	dir := g.dirs.memory
	stat := read(dir, "memory.stat")
	cache := field(stat, "active_file") + field(stat, "inactive_file")
	usage := Usage{
		Processes:    int(number(read(g.dirs.pids, "pids.current"))),
		ForksRefused: field(read(g.dirs.pids, "pids.events"), "max"),
	}
	var now, peak int64
	if g.dirs.unified {
		now, peak = number(read(dir, "memory.current")), number(read(dir, "memory.peak"))
		usage.CPU = time.Duration(field(read(dir, "cpu.stat"), "usage_usec")) * time.Microsecond
		usage.OOMKills = field(read(dir, "memory.events"), "oom_kill")
	} else {
		now, peak = number(read(dir, "memory.usage_in_bytes")), number(read(dir, "memory.max_usage_in_bytes"))
		usage.CPU = time.Duration(number(read(g.dirs.cpuacct, "cpuacct.usage")))
		usage.OOMKills = field(read(dir, "memory.oom_control"), "oom_kill")
	}
	usage.Memory = max(now-cache, 0)
	g.mu.Lock()
	defer g.mu.Unlock()
	// Before Linux 5.19, v2 keeps no peak and the samples are all there is.
	g.peak = max(g.peak, usage.Memory, peak-cache)
	usage.Peak = g.peak
	return usage
}

// Kill ends every process in the Group. It does not wait for them.
func (g *Group) Kill() { kill(g.dirs.pids) }

// Close kills what still runs in the Group and removes it.
func (g *Group) Close() error {
	g.dir.Close()
	for _, tasks := range g.tasks {
		tasks.Close()
	}
	var errs []error
	for _, dir := range g.dirs.distinct() {
		errs = append(errs, remove(dir))
	}
	return errors.Join(errs...)
}

func kill(dir string) {
	if write(dir, "cgroup.kill", "1") == nil {
		return
	}
	// Forbidding forks first keeps a fork loop from outrunning the list.
	_ = write(dir, "pids.max", "0")
	for member := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
		// A process in another PID namespace is listed as 0.
		if pid := int(number(member)); pid > 0 && pid != os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// remove deletes one directory, killing its processes if there are any.
func remove(dir string) error {
	deadline := time.Now().Add(removeTimeout)
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := unix.Rmdir(dir)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return &os.PathError{Op: "remove cgroup", Path: dir, Err: err}
		}
		kill(dir)
		time.Sleep(pause)
	}
}
