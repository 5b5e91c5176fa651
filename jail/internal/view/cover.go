package view

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
	"github.com/proofcage/proofcage/jail/internal/mount"
)

// Wire is a tripwire behind a mask.
type Wire struct {
	// Path is the masked file, as an alert names it.
	Path    string
	LeadsTo string
	// isCopy marks a wire to a copy without the secrets, whose reading is ordinary.
	isCopy bool
	// bait marks a wire that guards nothing. It shows that a program looked at every file of its directory.
	bait bool
}

// maxEntries bounds the tripwires within one masked directory.
const maxEntries = 32

func (v *View) coverSecrets(hostRoot bool) {
	for _, path := range v.hidden {
		v.cover(path, v.hostPath(path))
	}
	secrets := slices.Concat(systemSecrets[:], v.o.Hide, v.ownDirs)
	for _, p := range stores {
		secrets = append(secrets, v.o.locate(p))
	}
	if hostRoot {
		secrets = append(secrets, rootOnly("/etc")...)
	}
	for _, path := range secrets {
		if path != "" && exists(path) && !v.exposed(path) {
			v.coverEverywhere(path)
			v.layInHome(path)
		}
	}
	v.layBait()
	for _, path := range hostSockets() {
		if !slices.Contains(v.o.ReadOnly, path) && !slices.Contains(v.o.Writable, path) && v.Shows(path) {
			v.coverEverywhere(path)
		}
	}
	for _, s := range settings {
		path := v.o.locate(s.place)
		if text, ok := readSettings(path); ok && !v.exposed(path) {
			clean, _ := s.clean(text)
			v.coverWithCopy(path, clean)
			if target := v.o.locateInJail(s.place); !v.Shows(target) {
				v.add(mount.File, target, clean)
			}
		}
	}
	for _, path := range systemSettings {
		text, _ := readSettings(path)
		if clean, secrets := cleanSettings(text); len(secrets) > 0 && !v.exposed(path) {
			v.coverWithCopy(path, clean)
		}
	}
	// Every session has a new home, for which Go would start its telemetry process anew.
	if path := v.o.locateInJail(inConfig("go/telemetry/mode")); !v.Shows(path) {
		v.add(mount.File, path, "off")
	}
}

// layBait serves the two directories with secrets that programs go through, as pip does /etc.
func (v *View) layBait() {
	for _, path := range []string{"/etc/issue.net", "/etc/issue", "/etc/fstab", "/etc/shells"} {
		if text, ok := readSettings(path); ok {
			v.mask(mount.Mount{Kind: mount.Link, Target: path, Data: v.wireToCopy(path, text)})
			v.Wires[len(v.Wires)-1].bait = true
			break
		}
	}
	if path := v.o.Home + "/.proofcage-jail"; !v.Shows(path) {
		v.add(mount.Link, path, v.wire(Wire{Path: path, LeadsTo: os.DevNull, bait: true}))
	}
}

// appearances lists the names under which the jail shows a host path.
func (v *View) appearances(path string) (names []string) {
	real := realPath(path)
	for _, m := range v.binds {
		source := m.Source
		if source == v.o.Root {
			source = v.realRoot
		}
		name := m.Target + strings.TrimPrefix(real, source)
		if beneath.Within(real, source) && name != v.o.Workspace && v.Shows(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func (v *View) coverEverywhere(path string) {
	for _, name := range v.appearances(path) {
		v.cover(name, path)
	}
}

func (v *View) coverWithCopy(path, text string) {
	for _, name := range v.appearances(path) {
		v.mask(mount.Mount{Kind: mount.Link, Target: name, Data: v.wireToCopy(name, text)})
	}
}

// cover masks the host's path where the jail shows it as name.
func (v *View) cover(name, path string) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		// No symlink can be mounted over a directory, so its entries carry the wires.
		v.mask(mount.Mount{Kind: mount.Rebind, Source: v.decoy(name, path), Target: name})
	} else if text, _, ok := v.cleanCopy(name); ok {
		v.mask(mount.Mount{Kind: mount.Link, Target: name, Data: v.wireToCopy(name, text)})
	} else {
		v.mask(mount.Mount{Kind: mount.Link, Target: name, Data: v.wire(Wire{Path: name})})
	}
}

func (v *View) mask(m mount.Mount) {
	if !slices.ContainsFunc(v.Cover, func(other mount.Mount) bool {
		return other.Source != other.Target && beneath.Within(m.Target, other.Target)
	}) {
		v.pinAbove(m.Target)
		v.Cover = append(v.Cover, m)
	}
}

// pinAbove keeps a command from carrying a mask's file away with its directory.
func (v *View) pinAbove(path string) {
	for _, dir := range ancestors(path) {
		if relative, ok := strings.CutPrefix(dir, v.o.Workspace+"/"); ok {
			if pin := (mount.Mount{Kind: mount.Pin, Target: relative}); !slices.Contains(v.Cover, pin) {
				v.Cover = append(v.Cover, pin)
			}
		}
	}
}

// layInHome puts a tripwire where a secret would be in the empty home, or in another place that is not shown.
func (v *View) layInHome(path string) {
	occupied := func(m mount.Mount) bool { return beneath.Within(m.Target, path) }
	if v.Shows(path) || beneath.Within(v.o.Home, path) || slices.ContainsFunc(v.binds, occupied) || v.isCache(path) {
		return
	}
	wire := Wire{Path: path}
	if path == v.o.locate(inHome(".ssh")) {
		wire.LeadsTo = v.decoy(path, path)
	}
	v.add(mount.Link, path, v.wire(wire))
}

// decoy makes a directory that cannot be listed, with a wire for each entry of the host's path.
func (v *View) decoy(name, path string) string {
	dir := mount.Runtime + "/decoys/" + strconv.Itoa(len(v.files))
	v.files = append(v.files, mount.Mount{Kind: mount.Dir, Target: dir, Mode: 0o111})
	entries := readDir(path)
	for _, entry := range entries[:min(len(entries), maxEntries)] {
		v.add(mount.Link, dir+"/"+entry.Name(), v.wire(Wire{Path: filepath.Join(name, entry.Name())}))
	}
	return dir
}

func (v *View) wireToCopy(name, text string) string {
	path := mount.Runtime + "/copies/" + strconv.Itoa(len(v.Wires))
	v.add(mount.File, path, text)
	return v.wire(Wire{Path: name, LeadsTo: path, isCopy: true})
}

// wire returns what a mask's symlink says.
func (v *View) wire(w Wire) string {
	if w.LeadsTo == "" {
		w.LeadsTo = mount.Denied + "/secret"
	}
	if beneath.Within(w.Path, v.o.Workspace) {
		w.Path = strings.TrimPrefix(w.Path, v.o.Workspace+"/")
	} else if beneath.Within(w.Path, v.o.Home) {
		w.Path = "~" + strings.TrimPrefix(w.Path, v.o.Home)
	}
	v.Wires = append(v.Wires, w)
	return mount.WirePath(len(v.Wires) - 1)
}
