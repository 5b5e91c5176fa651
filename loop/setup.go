package loop

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

// setup describes the settings and the protections in force.
func (s *Session) setup() *event.Setup {
	current := s.controls.get()
	setup := &event.Setup{
		Version: s.options.Version, Workspace: s.config.Workspace, Branch: branchOf(s.config.Workspace),
		Provider: current.settings.Provider, Model: current.settings.Name, Effort: current.settings.ReasoningEffort,
		Scripted: s.options.Model != nil, Headless: s.options.Headless, Disposable: s.options.Backing != "",
		Mode: current.mode, Tier: s.config.Jail.Tier, Hosts: s.config.Network.Allow,
		ContextWindow: current.window(), Budget: s.budget.Limits(),
	}
	for _, p := range s.box.Protections() {
		setup.Protections = append(setup.Protections, event.Protection(p))
	}
	return setup
}

// branchOf reads the checked-out branch for the header, without running git.
func branchOf(workspace string) string {
	root := prompt.RepositoryRoot(workspace)
	if root == "" {
		return ""
	}
	gitDir := filepath.Join(root, ".git")
	if pointer := lineAfter(gitDir, "gitdir: "); filepath.IsAbs(pointer) {
		gitDir = pointer
	} else if pointer != "" {
		gitDir = filepath.Join(root, pointer)
	}
	return lineAfter(filepath.Join(gitDir, "HEAD"), "ref: refs/heads/")
}

// lineAfter returns the rest of a file's first line, if that starts with prefix.
// Whatever other file a repository points at therefore shows nothing.
func lineAfter(path, prefix string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 4096)) // what was read is enough for a header
	line, _, _ := strings.Cut(string(data), "\n")
	if rest, ok := strings.CutPrefix(line, prefix); ok {
		return strings.TrimSpace(rest)
	}
	return ""
}
