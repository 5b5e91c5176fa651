package loop

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

// ownOutput keeps the files that proofcage's standard streams go to out of every
// checkpoint. Otherwise `run --json > events.jsonl` would change the tree with
// each event, and no verdict could be about the final one.
type ownOutput struct {
	jail.Files
	paths []string
}

func withoutOwnOutput(files jail.Files, root string) jail.Files {
	own := ownOutput{Files: files}
	for _, stream := range []string{"/proc/self/fd/1", "/proc/self/fd/2"} {
		target, _ := os.Readlink(stream) // a closed stream goes nowhere
		if path, ok := strings.CutPrefix(target, root+"/"); ok {
			own.paths = append(own.paths, path)
		}
	}
	return own
}

func (o ownOutput) Masked(path string) bool {
	return slices.Contains(o.paths, path) || o.Files.Masked(path)
}

// snapshot records the workspace, and names each file once that is too large for undo.
func (s *Session) snapshot(ctx context.Context) (checkpoint.Snapshot, error) {
	now, err := s.store.Snapshot(ctx)
	if err != nil {
		return now, fmt.Errorf("recording the workspace: %w", err)
	}
	var large []string
	for _, path := range now.TooLarge {
		if !slices.Contains(s.tooLarge, path) {
			large = append(large, path)
		}
	}
	if s.tooLarge = now.TooLarge; len(large) > 0 {
		s.notice("warning", "too large for undo.max_file or undo.max_store, so undo does not cover: %s", prompt.Clip(strings.Join(large, ", "), 1000))
	}
	return now, nil
}

// recordTree is snapshot between steps. A change that it finds was made by the
// operator or by a job, and is logged as such, so that undo leaves it alone.
func (s *Session) recordTree(ctx context.Context) (checkpoint.Snapshot, error) {
	now, err := s.snapshot(ctx)
	if err == nil && now.Tree != s.log.state().Tree {
		s.log.emit(event.Event{Type: event.TreeChanged, Tree: now.Tree, Checkpoint: now.ID})
		s.unchecked = s.unchecked || len(s.jobs) > 0
	}
	return now, err
}

// changedPaths lists all that a step changed, also where its event holds only the first.
func (s *Session) changedPaths(step *event.Step) []string {
	changes := step.Changes
	if step.Files > len(changes) {
		if all, err := s.store.Changes(step.Before, step.After); err == nil {
			changes = all
		}
	}
	return pathsOf(changes)
}

func pathsOf(changes []event.Change) (paths []string) {
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// undo carries out OpUndo, OpRewind or OpRedo.
func (s *Session) undo(ctx context.Context, op event.Op) {
	_, err := s.recordTree(ctx)
	var undone event.Event
	if err == nil {
		undone, err = rewind(ctx, s.store, new(s.log.state()), op)
	}
	if err != nil {
		s.notice("warning", "%v", err)
		return
	}
	s.log.emit(undone)
	s.log.sign()
}
