package view

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// resolver follows symlinks, except those that lie where jailed code can write.
// It remembers what it saw, so one serves only a single pass over the host.
type resolver struct {
	jailWrites []string
	// plain holds the paths that are no symlinks.
	plain map[string]bool
}

func (m *Masks) newResolver() resolver { return resolver{m.jailWrites, map[string]bool{"/": true}} }

func (r resolver) resolve(path string) (string, error) {
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		if rest = rest[1:]; r.plain[next] {
			real = next
			continue
		}
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.EINVAL) {
			real, r.plain[next] = next, true
			continue
		}
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(r.jailWrites, func(dir string) bool { return beneath.Within(real, dir) }) {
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

// resolveMissing is resolve for a path whose end need not exist.
func (r resolver) resolveMissing(path string) (string, error) {
	if r.plain[path] || exists(path) {
		return r.resolve(path)
	}
	dir, err := r.resolveMissing(filepath.Dir(path))
	return filepath.Join(dir, filepath.Base(path)), err
}
