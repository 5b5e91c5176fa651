package loop

import (
	"errors"
	"io/fs"
	"os"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/journal"
)

// Archive holds what a past session's events refer to. It implements event.Archive.
type Archive struct {
	stateDir, id string
	*workspaceHistory
}

// OpenArchive opens the outputs and checkpoints of a session of c's workspace,
// which need not exist any more.
func OpenArchive(c config.Config, id string) (*Archive, error) {
	root := ""
	if _, err := os.Stat(c.Workspace); errors.Is(err, fs.ErrNotExist) {
		if root, err = os.MkdirTemp("", "proofcage-empty-"); err != nil {
			return nil, err
		}
		defer os.Remove(root)
	}
	history, err := openHistory(c, root)
	if err != nil {
		return nil, err
	}
	return &Archive{c.Dirs.State, id, history}, nil
}

// Blob returns a stored output or image.
func (a *Archive) Blob(name string) ([]byte, error) { return journal.ReadBlob(a.stateDir, a.id, name) }
