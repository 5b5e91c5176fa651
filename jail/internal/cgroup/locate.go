package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// layout is one group's directory for each controller. On v2 they are all the
// same. Only cpu may be empty.
type layout struct {
	unified                    bool
	memory, pids, cpuacct, cpu string
}

func (l layout) child(name string) layout {
	for _, dir := range []*string{&l.memory, &l.pids, &l.cpuacct, &l.cpu} {
		if *dir != "" {
			*dir = filepath.Join(*dir, name)
		}
	}
	return l
}

// distinct lists each directory once, since v1 controllers may share a mount.
func (l layout) distinct() []string {
	var dirs []string
	for _, dir := range []string{l.pids, l.memory, l.cpuacct, l.cpu} {
		if dir != "" && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// locate finds the group beneath which Trees are made. A controller serves one
// version at a time, so the one that has memory decides.
func locate() (layout, error) {
	own, err := ownDirs()
	if err != nil {
		return layout{}, err
	}
	if own["memory"] == "" && own[unifiedKey] != "" {
		return locateUnified()
	}
	for _, name := range []string{"memory", "pids", "cpuacct"} {
		if own[name] == "" {
			return layout{}, fmt.Errorf("the %s cgroup controller is not mounted", name)
		}
	}
	return layout{memory: own["memory"], pids: own["pids"], cpuacct: own["cpuacct"], cpu: own["cpu"]}, nil
}

// unifiedKey stands for the v2 hierarchy, whose line names no controller.
const unifiedKey = ""

// ownDirs maps each controller to the directory of the caller's group.
func ownDirs() (map[string]string, error) {
	groups, groupsErr := os.ReadFile("/proc/self/cgroup")
	mounts, mountsErr := os.ReadFile("/proc/self/mountinfo")
	if err := errors.Join(groupsErr, mountsErr); err != nil {
		return nil, fmt.Errorf("cannot find this process's cgroup: %w", err)
	}
	return resolve(string(groups), string(mounts)), nil
}

// resolve joins the texts of /proc/self/cgroup and /proc/self/mountinfo.
func resolve(groups, mounts string) map[string]string {
	paths := map[string]string{}
	for line := range strings.Lines(groups) {
		if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(parts) == 3 {
			for controller := range strings.SplitSeq(parts[1], ",") {
				paths[controller] = parts[2]
			}
		}
	}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	dirs := map[string]string{}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - cgroup")
		place, source := strings.Fields(before), strings.Fields(after)
		if len(place) < 5 || len(source) == 0 {
			continue
		}
		controllers := strings.Split(source[len(source)-1], ",")
		if strings.HasPrefix(after, "2 ") {
			controllers = []string{unifiedKey}
		}
		for _, controller := range controllers {
			// In a container the mount shows only a part of the hierarchy.
			within, err := filepath.Rel(unescape.Replace(place[3]), paths[controller])
			if err == nil && filepath.IsLocal(within) && !strings.HasPrefix(paths[controller], "/..") {
				dirs[controller] = filepath.Join(unescape.Replace(place[4]), within)
			}
		}
	}
	return dirs
}
