package view

import (
	"path/filepath"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/environ"
)

// place is a path under the home, or under what an environment variable names if that is set.
type place struct{ variable, dir, rest string }

func (o Options) locate(p place) string {
	// GOPATH may be a list.
	if base, _, _ := strings.Cut(o.getenv(p.variable), ":"); filepath.IsAbs(base) {
		return filepath.Join(base, p.rest)
	}
	if p.dir == "" {
		return ""
	}
	return filepath.Join(o.Home, p.dir, p.rest)
}

// locateInJail is locate for commands, which are not given the XDG variables.
func (o Options) locateInJail(p place) string {
	if strings.HasPrefix(p.variable, "XDG_") {
		p.variable = ""
	}
	return o.locate(p)
}

func inHome(path string) place   { return place{dir: path} }
func inConfig(path string) place { return place{"XDG_CONFIG_HOME", ".config", path} }
func inCache(path string) place  { return place{"XDG_CACHE_HOME", ".cache", path} }
func inData(path string) place   { return place{"XDG_DATA_HOME", ".local/share", path} }
func inCargo(path string) place  { return place{"CARGO_HOME", ".cargo", path} }
func inGradle(path string) place { return place{"GRADLE_USER_HOME", ".gradle", path} }

func (o Options) getenv(name string) string { return environ.Get(o.Environ, name) }
