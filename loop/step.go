package loop

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/policy"
)

// maxSensitiveAlerts bounds the alerts for one step that changes many such files.
const maxSensitiveAlerts = 10

// maxListed bounds the paths that one event names.
const maxListed = 100

func mayChangeFiles(effects policy.Request) bool {
	return effects.Tool == tools.RunCommandName || len(effects.Writes) > 0 || effects.External || effects.Acts
}

// recordStep notes what a call changed, even one that was interrupted.
func (s *Session) recordStep(ctx context.Context, c *plannedCall, before checkpoint.Snapshot, end *event.Event) {
	after, err := s.snapshot(context.WithoutCancel(ctx))
	if err == nil {
		end.Tree, end.Checkpoint = after.Tree, after.ID
		end.Step, err = stepBetween(s.store, before, after)
	}
	if err != nil {
		s.unchecked = true
		s.notice("error", "what this call changed could not be recorded, so undo cannot take it back: %v", err)
		return
	}
	var sensitive []string
	for _, repo := range after.NestedRepos {
		if !slices.Contains(before.NestedRepos, repo) {
			sensitive = append(sensitive, repo+"/.git")
		}
	}
	changed := c.action.Effects.Writes // these may be ignored files, which no checkpoint sees
	if end.Result.Status != string(jail.StatusOK) {
		changed = nil
	}
	if end.Step != nil {
		end.Step.N, end.Step.Title, s.unchecked = s.log.steps()+1, c.stepTitle(), true
		changed = slices.Concat(changed, s.changedPaths(end.Step))
	}
	for _, path := range changed {
		if s.box.Files().Sensitive(path) {
			sensitive = append(sensitive, path)
		}
	}
	for _, path := range sensitive[:min(len(sensitive), maxSensitiveAlerts)] {
		if !slices.ContainsFunc(end.Result.Alerts, func(a event.Alert) bool {
			return a.Code == jail.AlertSensitiveFile && strings.Contains(a.Detail, path)
		}) {
			s.raise(c, end.Result, event.Alert{Code: jail.AlertSensitiveFile, Detail: path})
		}
	}
}

// stepTitle is the command, or else the tool with what it was aimed at: "edit cart.go".
func (c *plannedCall) stepTitle() string {
	title := c.action.Title
	if c.raw.Name != tools.RunCommandName {
		title = strings.TrimSuffix(c.raw.Name, "_file") + " " + title
	}
	return prompt.Clip(title, 200)
}

// stepBetween describes what changed between two snapshots, leaving N and Title
// to the caller. It returns nil if nothing did.
func stepBetween(store *checkpoint.Store, before, after checkpoint.Snapshot) (*event.Step, error) {
	if before.ID == after.ID {
		return nil, nil
	}
	step := &event.Step{Before: before.ID, After: after.ID}
	changes, err := store.Changes(before.ID, after.ID)
	if errors.Is(err, checkpoint.ErrMissing) {
		// The store was deleted meanwhile. The step happened all the same.
		return step, nil
	}
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	step.Changes, step.Files = changes[:min(len(changes), maxListed)], len(changes)
	return step, nil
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
