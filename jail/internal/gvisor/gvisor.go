// Package gvisor describes a runsc sandbox whose first process is this very
// program, and is that process. The sandbox has gVisor's own network stack with
// a loopback and nothing else. The package never starts runsc, which its caller
// does inside the namespace jail.
package gvisor

import (
	"encoding/json"
	"os"
	"path/filepath"
)

const (
	// Program is the engine's name, and ProgramFix how to get it.
	Program    = "runsc"
	ProgramFix = "run `sudo apt-get install runsc`, or install it from https://gvisor.dev"

	// The bundle's files: what Config gives, and the guest's /etc/passwd.
	ConfigName = "config.json"
	PasswdName = "passwd"
	// MemoryOverhead is for gVisor's kernel and file server, and for the agent.
	MemoryOverhead = 96 << 20
)

// Sandbox describes one run.
type Sandbox struct {
	// Root is the directory that the guest sees as its own root.
	Root string
	// Bundle is a writable directory outside Root that holds ConfigName and PasswdName.
	Bundle string
	// Self is this program's path beneath Root.
	Self string
	// Live lists the paths that others change too, so that nothing in them may be cached.
	Live []string
}

// Args are runsc's arguments. It takes a socket to the agent as its stdin. The
// name must differ from that of every other sandbox on the same network. They
// name no platform: the default is systrap where runsc has it, else the slower ptrace.
func (s Sandbox) Args(name string) []string {
	return []string{
		"--rootless", "--ignore-cgroups", "--network=none",
		"--root=" + filepath.Join(s.Bundle, "state"),
		// Newer versions would keep writes in a layer of their own.
		"--overlay2=none",
		"run", "--bundle=" + s.Bundle, name,
	}
}

// Config is the OCI description of the sandbox.
func (s Sandbox) Config() string {
	type object = map[string]any
	mount := func(kind, source, target string, options ...string) object {
		return object{"type": kind, "source": source, "destination": target, "options": options}
	}
	mounts := []object{
		mount("proc", "proc", "/proc"),
		mount("tmpfs", "shm", "/dev/shm", "mode=1777"),
		mount("bind", filepath.Join(s.Bundle, PasswdName), "/etc/passwd", "bind", "ro"),
	}
	for _, path := range s.Live {
		mounts = append(mounts, mount("bind", filepath.Join(s.Root, path), path, "rbind"))
	}
	// The agent keeps these from the command, which therefore cannot trace it.
	capabilities := []string{"CAP_SETPCAP", "CAP_SYS_RESOURCE", "CAP_SYS_PTRACE"}
	hostname, _ := os.Hostname()
	config, _ := json.Marshal(object{ // Maps of strings and lists always encode.
		"ociVersion": "1.0.2",
		"hostname":   hostname,
		"root":       object{"path": s.Root},
		"process": object{
			"args":         []string{s.Self, marker},
			"env":          []string{"HOME=/", "GOMAXPROCS=1", "GODEBUG=asyncpreemptoff=1,containermaxprocs=0,updatemaxprocs=0"},
			"cwd":          "/",
			"capabilities": object{"bounding": capabilities, "effective": capabilities, "permitted": capabilities},
		},
		"mounts": mounts,
		"linux":  object{"namespaces": []object{{"type": "pid"}, {"type": "mount"}, {"type": "ipc"}, {"type": "uts"}}},
	})
	return string(config)
}

// HostThreads bounds the host threads that gVisor needs for a command with a
// limit of so many. It mirrors each of the command's processes with several.
func HostThreads(limit int) int { return 16*limit + 512 }
