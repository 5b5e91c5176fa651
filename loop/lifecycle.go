package loop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/mcp"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

// notifyGrace is how long a session's end waits for an incident to be delivered.
const notifyGrace = 10 * time.Second

// begin logs the start of the session, or its resumption, and prepares the main agent.
func (s *Session) begin() error {
	// Looking at the first tree also keeps the snapshot below from pruning it.
	start, baselineLost := s.past.start, false
	if start.Tree != "" {
		_, err := fs.Stat(s.store.FS(start.Tree), ".")
		baselineLost = errors.Is(err, checkpoint.ErrMissing)
	}
	// The first event is logged whatever happens, so that every log says whose it is.
	now, err := s.store.Snapshot(s.ctx)
	first := event.Event{Type: event.SessionStart, Session: s.ID(), Setup: s.setup(), Tree: now.Tree, Checkpoint: now.ID}
	first.Setup.Config, _ = json.Marshal(redacted(s.redactor, s.config)) // plain structs always encode
	if s.resumedAt > 0 {
		s.settlePast(now)
		first.Type = event.SessionResume
	}
	s.log.emit(first)
	if err != nil {
		return fmt.Errorf("recording the workspace: %w", err)
	}
	for _, warning := range slices.Concat(s.past.warnings, s.options.Warnings) {
		s.notice("warning", "%s", warning)
	}
	if baselineLost {
		s.notice("warning", "the session's first checkpoint is gone (see undo.retention), so changes to the tests are judged from the files as they are now")
	}
	if baselineLost || start.Tree == "" {
		start.Tree = now.Tree
	}
	if err := s.freezeChecks(start); err != nil {
		return err
	}

	var unread, unconnected []error
	s.instructions, unread = prompt.Instructions(s.config.Dirs.Config, s.config.Workspace, s.box.Files())
	s.servers, unconnected = mcp.Connect(s.ctx, s.config, jailOver(s.config, s.options.Backing), s.onAlert("", ""))
	s.warn(slices.Concat(s.problems, unread, unconnected))
	s.extraTools = append(s.extraTools, s.servers.Tools()...)
	s.main = s.newAgent("", s.controls.get().policy.Main(), 0)
	s.log.emit(event.Event{Type: event.Briefed, Content: s.main.system})
	if mode := s.config.Mode; mode != config.ModePair || s.resumedAt > 0 {
		s.feedback(s.main, "", modeBriefs[mode])
	}
	return nil
}

func (s *Session) end() {
	defer close(s.done)
	s.stopJobs(func(*command) bool { return true })
	if s.servers != nil {
		if err := s.servers.Close(); err != nil {
			s.notice("warning", "closing the MCP servers: %v", err)
		}
	}
	s.notifier.Close(notifyGrace)
	outcome, summary := s.finalOutcome()
	if err := s.box.Close(); err != nil {
		s.notice("warning", "closing the jail: %v", err)
	}
	s.box = nil
	s.log.sign() // a full disk shows here at the latest, while the outcome can still say so
	s.log.emit(event.Event{Type: event.SessionEnd, Session: s.ID(), Outcome: outcome, Text: summary, Spent: s.budget.Spent()})
	_ = s.release() // nothing is left to tell: `log verify` reports a record that was not closed
}

// finalOutcome is verified only if the last verdict is about the tree as it is left.
func (s *Session) finalOutcome() (event.Outcome, string) {
	if cause := context.Cause(s.ctx); !errors.Is(cause, errInterrupted) {
		return outcomeOf(cause)
	}
	state := s.log.state()
	outcome, summary := s.outcome, s.summary
	switch {
	case outcome == "" && s.options.Headless:
		return event.OutcomeInterrupted, errInterrupted.reason
	case outcome != "" && outcome != event.OutcomeAnswered, s.options.Headless:
	case state.Verdict != nil:
		outcome, summary = state.Verdict.Outcome, state.Verdict.Summary
	case len(state.Steps) > 0:
		outcome, summary = event.OutcomeUnverified, "files changed and the checks did not run"
	default:
		outcome = event.OutcomeAnswered
	}
	if outcome == event.OutcomeVerified {
		if now, err := s.recordTree(context.WithoutCancel(s.ctx)); err != nil || now.Tree != state.Verdict.Tree {
			changes, _ := s.store.Changes(state.Verdict.Tree, now.Tree) // the names are only a help
			return event.OutcomeUnverified, "files changed after the last verdict: " + prompt.Clip(strings.Join(pathsOf(changes), ", "), 300)
		}
	}
	return outcome, summary
}

func (s *Session) release() error {
	var errs []error
	if s.box != nil {
		errs = append(errs, s.box.Close())
	}
	if s.store != nil {
		errs = append(errs, s.store.Close())
	}
	if s.log != nil {
		errs = append(errs, s.log.journal.Close())
	}
	return errors.Join(errs...)
}
