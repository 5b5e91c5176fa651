package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// supervisorLeaf is where the supervisor moves to: on v2 a group that hands
	// controllers down may hold no process itself.
	supervisorLeaf = "proofcage-supervisor"
	// busctl is named by its path because PATH may lead into the workspace.
	busctl = "/usr/bin/busctl"
	// scopeTimeout bounds the wait for a systemd that does not answer.
	scopeTimeout = 10 * time.Second
)

// moving serialises changes to the cgroup of the whole process.
var moving sync.Mutex

// locateUnified finds or makes a v2 subtree that is ours to manage.
func locateUnified() (layout, error) {
	moving.Lock()
	defer moving.Unlock()
	own, err := ownUnified()
	if err != nil {
		return layout{}, err
	}
	if filepath.Base(own) == supervisorLeaf {
		return unifiedLayout(filepath.Dir(own))
	}
	if _, err := os.Stat("/run/systemd/system"); err != nil {
		return adopt(own)
	}
	// Under systemd only a delegated group may be changed by anyone else.
	if delegated(own) {
		if base, err := adopt(own); err == nil {
			return base, nil
		}
	}
	if own, err = enterScope(); err != nil {
		return layout{}, fmt.Errorf("systemd gave no cgroup: %w", err)
	}
	return adopt(own)
}

func ownUnified() (string, error) {
	own, err := ownDirs()
	return own[unifiedKey], err
}

func delegated(dir string) bool {
	return slices.ContainsFunc([]string{"user.delegate", "trusted.delegate"}, func(mark string) bool {
		size, err := unix.Getxattr(dir, mark, nil)
		return err == nil && size > 0
	})
}

// adopt takes over the caller's own group.
func adopt(dir string) (layout, error) {
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return layout{}, fmt.Errorf("the cgroup %s is not delegated to this user: %w", dir, err)
	}
	// The root, which alone has no type, is exempt from the rule about processes.
	if read(dir, "cgroup.type") == "" {
		return unifiedLayout(dir)
	}
	if len(strings.Fields(read(dir, "cgroup.procs"))) > 1 {
		return layout{}, fmt.Errorf("the cgroup %s is shared with other processes", dir)
	}
	leaf := filepath.Join(dir, supervisorLeaf)
	if err := os.Mkdir(leaf, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
		return layout{}, err
	}
	if err := write(leaf, "cgroup.procs", "0"); err != nil {
		return layout{}, err
	}
	return unifiedLayout(dir)
}

func unifiedLayout(dir string) (layout, error) {
	offered := strings.Fields(read(dir, "cgroup.controllers"))
	if !slices.Contains(offered, "memory") || !slices.Contains(offered, "pids") {
		return layout{}, fmt.Errorf("the cgroup %s lacks the memory or the pids controller", dir)
	}
	base := layout{unified: true, memory: dir, pids: dir, cpuacct: dir}
	if slices.Contains(offered, "cpu") {
		base.cpu = dir
	}
	return base, handDown(dir, base.cpu != "")
}

// handDown turns the controllers on for the groups beneath dir.
func handDown(dir string, cpu bool) error {
	controllers := "+memory +pids"
	if cpu {
		controllers += " +cpu"
	}
	return write(dir, "cgroup.subtree_control", controllers)
}

// enterScope asks systemd to move this process to a new, delegated scope, and
// returns its directory. systemd removes the scope when it is empty.
func enterScope() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	bus := "--user"
	if os.Geteuid() == 0 {
		bus = "--system"
	}
	unit := "proofcage-" + rand.Text()[:12] + ".scope"
	call := exec.CommandContext(ctx, busctl, bus, "--quiet", "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "3",
		"PIDs", "au", "1", strconv.Itoa(os.Getpid()),
		"Delegate", "b", "true",
		"CollectMode", "s", "inactive-or-failed", "0")
	call.Dir = "/"
	// The user's bus has a fixed place, and the XDG variables may be a scratch set.
	call.Env = []string{"XDG_RUNTIME_DIR=/run/user/" + strconv.Itoa(os.Geteuid())}
	if output, err := call.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", busctl, err, strings.TrimSpace(string(output)))
	}
	// The call returns when the job is queued, not when it is done.
	for ctx.Err() == nil {
		own, err := ownUnified()
		if err != nil || filepath.Base(own) == unit {
			return own, err
		}
		time.Sleep(time.Millisecond)
	}
	return "", fmt.Errorf("%s did not start within %s", unit, scopeTimeout)
}
