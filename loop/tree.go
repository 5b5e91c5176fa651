package loop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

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
