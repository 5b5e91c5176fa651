package cgroup

import (
	"maps"
	"testing"
)

var machines = []struct {
	name, groups, mounts string
	want                 map[string]string
}{
	{
		"v2 desktop", "0::/user.slice/a:b.scope\n",
		"35 24 0:30 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n",
		map[string]string{unifiedKey: "/sys/fs/cgroup/user.slice/a:b.scope"},
	},
	{
		"v1 with shared mounts", "3:cpu,cpuacct:/x\n2:memory:/\n",
		"1 0 0:1 / /c/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n2 0 0:2 / /c/my\\040memory rw - cgroup none rw,memory\n",
		map[string]string{"cpu": "/c/cpu,cpuacct/x", "cpuacct": "/c/cpu,cpuacct/x", "memory": "/c/my memory"},
	},
	{
		"container that sees its own part", "2:pids:/docker/1/job\n",
		"1 0 0:1 /docker/1 /c/pids ro - cgroup cgroup rw,pids\n",
		map[string]string{"pids": "/c/pids/job"},
	},
	{
		"group outside the mount", "2:pids:/other\n0::/../x\n",
		"1 0 0:1 /docker/1 /c/pids ro - cgroup cgroup rw,pids\n2 0 0:2 / /u rw - cgroup2 none rw\n",
		map[string]string{},
	},
}

func TestOwnGroupIsFoundUnderItsMount(t *testing.T) {
	for _, machine := range machines {
		if got := resolve(machine.groups, machine.mounts); !maps.Equal(got, machine.want) {
			t.Errorf("%s: got %v, want %v", machine.name, got, machine.want)
		}
	}
}

func FuzzResolveNeverYieldsAnEmptyDirectory(f *testing.F) {
	for _, machine := range machines {
		f.Add(machine.groups, machine.mounts)
	}
	f.Fuzz(func(t *testing.T, groups, mounts string) {
		for controller, dir := range resolve(groups, mounts) {
			if dir == "" {
				t.Errorf("%q has no directory", controller)
			}
		}
	})
}
