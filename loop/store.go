package loop

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
)

// openCheckpoints opens the workspace's store. root is the folder that commands
// really write to, and empty for the workspace itself.
func openCheckpoints(c config.Config, root string, files jail.Files) (*checkpoint.Store, error) {
	options := checkpointOptions(c, root)
	options.Masked = files.Masked
	return checkpoint.Open(options)
}

func checkpointOptions(c config.Config, root string) checkpoint.Options {
	return checkpoint.Options{
		StateDir: c.Dirs.State, Workspace: c.Workspace, Root: root,
		MaxFile: int64(c.Undo.MaxFile), MaxStore: int64(c.Undo.MaxStore), Retention: time.Duration(c.Undo.Retention),
	}
}

// explainMissing says how content comes to be missing, if that is the error.
func explainMissing(err error) error {
	if errors.Is(err, checkpoint.ErrMissing) {
		return fmt.Errorf("%w (deleted, or past undo.retention, undo.max_store or undo.max_file)", err)
	}
	return err
}

// filesWithout keeps more paths out of every checkpoint than the jail hides.
type filesWithout struct {
	jail.Files
	paths []string
}

func (f filesWithout) Masked(path string) bool {
	return slices.Contains(f.paths, path) || f.Files.Masked(path)
}

// withoutOwnOutput leaves out the files that proofcage's standard streams go to.
// Otherwise `run --json > events.jsonl` would change the tree with each event,
// and no verdict could be about the final one.
func withoutOwnOutput(files jail.Files, root string) jail.Files {
	own := filesWithout{Files: files}
	for _, stream := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		target, _ := os.Readlink(stream) // a closed stream goes nowhere
		if path, ok := strings.CutPrefix(target, root+"/"); ok {
			own.paths = append(own.paths, path)
		}
	}
	return own
}
