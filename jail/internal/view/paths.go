package view

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// maxLinks is the kernel's limit for one path.
	maxLinks = 40
	// maxSettings bounds a settings file that is copied into the jail.
	maxSettings = 1 << 20
)

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// ancestors lists the directories above a path, from the top, without the root.
func ancestors(path string) (dirs []string) {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			dirs = append(dirs, path[:i])
		}
	}
	return dirs
}

// realPath resolves symlinks, and leaves a path that does not exist as it is.
func realPath(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

func exists(path string) bool { return syscall.Access(path, 0) == nil }

// resolve follows a path's symlinks, unless one lies where jailed code can write.
func (m *Masks) resolve(path string) (string, error) {
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.EINVAL) {
			real = next
			continue
		}
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(m.jailWrites, func(dir string) bool { return within(real, dir) }) {
			return "", fmt.Errorf("%s is a symlink that commands can change: name its target instead", next)
		}
		if links++; links > maxLinks {
			return "", &os.PathError{Op: "resolve", Path: path, Err: syscall.ELOOP}
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, nil
}

// readSettings reads a small regular file, and never blocks on anything else.
func readSettings(path string) (string, bool) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxSettings {
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSettings))
	return strings.TrimPrefix(string(data), "\ufeff"), err == nil
}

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

func (o Options) getenv(name string) string {
	for _, pair := range slices.Backward(o.Environ) {
		if len(pair) > len(name) && pair[len(name)] == '=' && pair[:len(name)] == name {
			return pair[len(name)+1:]
		}
	}
	return ""
}
