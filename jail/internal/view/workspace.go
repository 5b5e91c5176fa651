package view

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// CheckWorkspace refuses a workspace that would give commands too much. Root is the directory shown there.
func CheckWorkspace(workspace, root, home string) error {
	if !filepath.IsAbs(workspace) {
		return fmt.Errorf("the workspace %q is not an absolute path", workspace)
	}
	const next = "change to a project's directory, or name one with -C"
	workspace, home = filepath.Clean(workspace), usableHome(home)
	switch real := realPath(workspace); {
	case real == "/":
		return fmt.Errorf("the workspace / is %w: commands could change the whole system; %s", ErrRefused, next)
	case beneath.Within(realPath(home), real) || beneath.Within(home, workspace):
		return fmt.Errorf("the workspace %s is %w: commands could change your whole home, its keys and start-up files included; %s", workspace, ErrRefused, next)
	case slices.Contains(systemDirs[:], real) || slices.Contains(scratchDirs[:], real) ||
		slices.Contains([]string{"/var", "/run", "/dev"}, real) || beneath.Within(real, "/proc") || beneath.Within(real, "/sys"):
		return fmt.Errorf("the workspace %s is %w: it belongs to the system; %s", workspace, ErrRefused, next)
	}
	if info, err := os.Stat(root); err != nil {
		return fmt.Errorf("cannot open the workspace: %w", err)
	} else if !info.IsDir() {
		return fmt.Errorf("the workspace %s is not a directory", workspace)
	}
	return nil
}

// usableHome stands in for the home of a user who has none.
func usableHome(home string) string {
	if home = filepath.Clean(home); filepath.IsAbs(home) && home != "/" {
		return home
	}
	return "/home/proofcage"
}
