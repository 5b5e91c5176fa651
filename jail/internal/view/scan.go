package view

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// maxScanDirs bounds the search for secrets, which goes from the top down.
const maxScanDirs = 20_000

// unscanned directories hold other people's files, and very many.
var unscanned = [...]string{".git", ".hg", "node_modules", "site-packages", "__pycache__", ".tox", ".gradle", ".next", ".terraform"}

// secretNames are masked in the workspace unless git tracked them when they were first seen.
var secretNames = [...]string{".netrc", ".pypirc", ".git-credentials", ".pgpass", "id_rsa", "id_ecdsa", "id_ed25519"}

// templateEndings mark a file that only shows which variables there are.
var templateEndings = [...]string{".example", ".sample", ".template", ".dist", ".defaults", ".schema"}

func isEnvFile(name string) bool {
	return (name == ".env" || strings.HasPrefix(name, ".env.") || name == ".dev.vars") &&
		!slices.Contains(templateEndings[:], filepath.Ext(name))
}

// walk visits what may be a secret or a tool's settings in the host directory
// root, which commands see at shown. Its paths start with a slash.
func (m *Masks) walk(root, shown string, visit func(path string, entry fs.DirEntry)) {
	queue := []string{""}
	for i := 0; i < len(queue) && i < maxScanDirs; i++ {
		for _, entry := range readDir(root + queue[i]) {
			name := entry.Name()
			if name[0] == '.' || strings.HasPrefix(name, "id_") {
				visit(queue[i]+"/"+name, entry)
			}
			if entry.IsDir() && !slices.Contains(unscanned[:], name) && shown+queue[i]+"/"+name != m.o.Workspace {
				queue = append(queue, queue[i]+"/"+name)
			}
		}
	}
}

// DottedNow is what Dotted would be if the session began now.
func (m *Masks) DottedNow() (paths []string) {
	m.walk(m.o.Root, m.o.Workspace, func(path string, _ fs.DirEntry) { paths = append(paths, path[1:]) })
	return paths
}

// scan lists the untracked secrets in root.
func (m *Masks) scan(root, shown string) (found []string) {
	realRoot := realPath(root)
	m.walk(root, shown, func(path string, entry fs.DirEntry) {
		if shown == m.o.Workspace {
			m.Dotted = append(m.Dotted, path[1:])
		}
		name := entry.Name()
		if entry.IsDir() || !isEnvFile(name) && !slices.Contains(secretNames[:], name) && !holdsToken(root+path, entry) {
			return
		}
		// A link's secret is in its target, which is hidden anyway if it lies outside.
		if entry.Type() == fs.ModeSymlink {
			real := realPath(root + path)
			if info, err := os.Lstat(real); err != nil || !info.Mode().IsRegular() || !beneath.Within(real, realRoot) {
				return
			}
			path = strings.TrimPrefix(real, realRoot)
		}
		if !m.o.Tracked(shown + path) {
			found = append(found, shown+path)
		}
	})
	return found
}

// holdsToken reports whether a project's own .npmrc has a credential in it.
func holdsToken(path string, entry fs.DirEntry) bool {
	if entry.Name() != ".npmrc" || !entry.Type().IsRegular() {
		return false
	}
	text, _ := readSettings(path)
	_, secrets := cleanSettings(text)
	return len(secrets) > 0
}
