package view

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Masks are the secrets of one workspace and its user.
type Masks struct {
	o                       Options
	realHome, realWorkspace string
	// jailWrites are the real paths of the directories that commands can change.
	jailWrites []string
	// hidden are the masked paths at and below the workspace or Top, as commands name them.
	hidden []string
	// Dotted lists the workspace's files and directories whose name starts with a dot.
	Dotted []string
}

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

// FindMasks checks the workspace, searches it for secrets, and adds those of earlier sessions.
func FindMasks(o Options) (*Masks, error) {
	if !filepath.IsAbs(o.Workspace) {
		return nil, fmt.Errorf("the workspace %q is not an absolute path", o.Workspace)
	}
	o = o.normalised()
	m := &Masks{o: o, realHome: realPath(o.Home), realWorkspace: realPath(o.Workspace)}
	if err := m.checkWorkspace(); err != nil {
		return nil, err
	}
	m.jailWrites = []string{m.realWorkspace, realPath(o.Root)}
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
	m.hidden = slices.DeleteFunc(found, m.exposed)
	for _, path := range slices.Concat(o.Hide, m.ownDirs()) {
		if within(path, o.Workspace) {
			m.hidden = append(m.hidden, path)
		}
		if real := realPath(path); within(real, m.realWorkspace) {
			m.hidden = append(m.hidden, o.Workspace+strings.TrimPrefix(real, m.realWorkspace))
		}
	}
	slices.Sort(m.hidden)
	m.hidden = slices.DeleteFunc(slices.Compact(m.hidden), func(path string) bool { return path == o.Workspace })
	return m, nil
}

func (o Options) normalised() Options {
	o.Workspace, o.Home = filepath.Clean(o.Workspace), filepath.Clean(o.Home)
	if !filepath.IsAbs(o.Home) || o.Home == "/" {
		o.Home = "/home/proofcage"
	}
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

func (m *Masks) checkWorkspace() error {
	const next = "change to a project's directory, or name one with -C"
	switch real := m.realWorkspace; {
	case real == "/":
		return fmt.Errorf("the workspace / is %w: commands could change the whole system; %s", ErrRefused, next)
	case within(m.realHome, real) || within(m.o.Home, m.o.Workspace):
		return fmt.Errorf("the workspace %s is %w: commands could change your whole home, its keys and start-up files included; %s", m.o.Workspace, ErrRefused, next)
	case slices.Contains(systemDirs[:], real) || slices.Contains(scratchDirs[:], real) ||
		slices.Contains([]string{"/var", "/run", "/dev"}, real) || within(real, "/proc") || within(real, "/sys"):
		return fmt.Errorf("the workspace %s is %w: it belongs to the system; %s", m.o.Workspace, ErrRefused, next)
	}
	if info, err := os.Stat(m.o.Root); err != nil {
		return fmt.Errorf("cannot open the workspace: %w", err)
	} else if !info.IsDir() {
		return fmt.Errorf("the workspace %s is not a directory", m.o.Workspace)
	}
	return nil
}

// ownDirs are proofcage's, by their real paths.
func (m *Masks) ownDirs() (dirs []string) {
	for _, dir := range []string{m.o.StateDir, m.o.CacheDir} {
		if dir != "" {
			dirs = append(dirs, realPath(dir))
		}
	}
	return dirs
}

func (m *Masks) exposed(path string) bool {
	return slices.ContainsFunc(m.o.Expose, func(shown string) bool { return within(path, shown) })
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
			if info, err := os.Lstat(real); err != nil || !info.Mode().IsRegular() || !within(real, realRoot) {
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

// readDir lists without sorting. What cannot be listed here cannot be by a command either.
func readDir(path string) []fs.DirEntry {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer dir.Close()
	entries, _ := dir.ReadDir(0)
	return entries
}

// Masked reports whether a workspace-relative path is hidden from commands.
func (m *Masks) Masked(path string) bool {
	path = filepath.Join(m.o.Workspace, path)
	return slices.ContainsFunc(m.hidden, func(hidden string) bool { return within(path, hidden) })
}

// Hidden lists the masked paths in the workspace and its repository.
func (m *Masks) Hidden() []string { return m.hidden }

// Secrets returns the values that are kept from commands.
func (m *Masks) Secrets() (values []string) {
	for _, name := range m.o.SecretEnv {
		values = append(values, strings.TrimSpace(m.o.getenv(name)))
	}
	for _, path := range m.hidden {
		_, secrets, _ := m.cleanCopy(path)
		values = append(values, secrets...)
	}
	for _, s := range settings {
		if path := m.o.locate(s.place); !m.exposed(path) {
			text, _ := readSettings(path)
			_, secrets := s.clean(text)
			values = append(values, secrets...)
		}
	}
	slices.Sort(values)
	return slices.DeleteFunc(slices.Compact(values), func(value string) bool { return len(value) < minSecret })
}

// cleanCopy returns what commands get in place of a hidden file that ordinary tools open unasked.
func (m *Masks) cleanCopy(path string) (text string, secrets []string, ok bool) {
	clean := cleanEnvFile
	if name := filepath.Base(path); name == ".npmrc" {
		clean = cleanSettings
	} else if !isEnvFile(name) {
		return "", nil, false
	}
	original := ""
	if info, err := os.Lstat(m.hostPath(path)); err == nil && info.Mode().IsRegular() {
		original, _ = readSettings(m.hostPath(path))
	}
	text, secrets = clean(original)
	return text, secrets, true
}

func (m *Masks) hostPath(path string) string {
	if within(path, m.o.Workspace) {
		return m.o.Root + strings.TrimPrefix(path, m.o.Workspace)
	}
	return path
}
