package view

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// Masks are the secrets of one workspace and its user.
type Masks struct {
	o                                 Options
	realHome, realWorkspace, realRoot string
	// ownDirs are proofcage's, by their real paths.
	ownDirs []string
	// jailWrites are the real paths of the directories that commands can change.
	jailWrites []string
	// hidden are the masked paths at and below the workspace or Top, as commands name them.
	hidden []string
	// Dotted lists the workspace's files and directories whose name starts with a dot.
	Dotted []string
}

// FindMasks searches a workspace that has passed CheckWorkspace for secrets, and adds those of earlier sessions.
func FindMasks(o Options) (*Masks, error) {
	o = o.normalised()
	m := &Masks{o: o, realHome: realPath(o.Home), realWorkspace: realPath(o.Workspace), realRoot: realPath(o.Root)}
	m.jailWrites = []string{m.realWorkspace, m.realRoot}
	for _, dir := range o.Writable {
		m.jailWrites = append(m.jailWrites, realPath(dir))
	}
	found := m.scan(o.Root, o.Workspace)
	if o.Top != "" {
		found = append(found, m.scan(o.Top, o.Top)...)
	}
	found, err := m.remember(found)
	if err != nil {
		return nil, err
	}
	for _, dir := range []string{o.StateDir, o.CacheDir} {
		if dir != "" {
			m.ownDirs = append(m.ownDirs, realPath(dir))
		}
	}
	m.hidden = slices.DeleteFunc(found, m.exposed)
	for _, path := range slices.Concat(o.Hide, m.ownDirs) {
		if beneath.Within(path, o.Workspace) {
			m.hidden = append(m.hidden, path)
		}
		if real := realPath(path); beneath.Within(real, m.realWorkspace) {
			m.hidden = append(m.hidden, o.Workspace+strings.TrimPrefix(real, m.realWorkspace))
		}
	}
	slices.Sort(m.hidden)
	m.hidden = slices.DeleteFunc(slices.Compact(m.hidden), func(path string) bool { return path == o.Workspace })
	return m, nil
}

func (o Options) normalised() Options {
	o.Workspace, o.Home = filepath.Clean(o.Workspace), usableHome(o.Home)
	for _, list := range []*[]string{&o.ReadOnly, &o.Writable, &o.Hide, &o.Expose} {
		var paths []string
		for _, path := range *list {
			if filepath.IsAbs(path) {
				paths = append(paths, filepath.Clean(path))
			} else if path != "" {
				paths = append(paths, filepath.Join(o.Workspace, path))
			}
		}
		*list = paths
	}
	// What `go env -w` saved counts where the environment is silent.
	saved, _ := readSettings(o.locate(goSettings))
	for line := range strings.Lines(saved) {
		if name, _, _ := strings.Cut(line, "="); name == "GOPATH" || name == "GOCACHE" || name == "GOMODCACHE" {
			o.Environ = append([]string{strings.TrimSpace(line)}, o.Environ...)
		}
	}
	return o
}

// ErrRefused marks a workspace that no jail may be given.
var ErrRefused = errors.New("refused by the jail")

func (m *Masks) exposed(path string) bool {
	return slices.ContainsFunc(m.o.Expose, func(shown string) bool { return beneath.Within(path, shown) })
}

// Masked reports whether a workspace-relative path is hidden from commands.
func (m *Masks) Masked(path string) bool {
	path = filepath.Join(m.o.Workspace, path)
	return slices.ContainsFunc(m.hidden, func(hidden string) bool { return beneath.Within(path, hidden) })
}

// Hidden lists the masked paths in the workspace and its repository.
func (m *Masks) Hidden() []string { return m.hidden }

func (m *Masks) hostPath(path string) string {
	if beneath.Within(path, m.o.Workspace) {
		return m.o.Root + strings.TrimPrefix(path, m.o.Workspace)
	}
	return path
}
