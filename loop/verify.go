package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/verifier"
)

// freezeChecks fixes what the checks are, from the tree and the settings with
// which the session first started. Both could have been edited by the model
// since, so a resume takes them from the log.
func (s *Session) freezeChecks(start event.Event) (err error) {
	cfg := s.config
	if start.Setup != nil {
		var first struct{ Verify config.Verify }
		if err := json.Unmarshal(start.Setup.Config, &first); err != nil {
			return fmt.Errorf("reading the session's recorded settings: %w", err)
		}
		was := first.Verify
		cfg.Verify.Static, cfg.Verify.Tests, cfg.Verify.Smoke, cfg.Verify.Probes = was.Static, was.Tests, was.Smoke, was.Probes
		cfg.Verify.KnownFailures = slices.Concat(was.KnownFailures, s.acceptedFailures)
	}
	s.verifier, err = newVerifier(cfg, checkSandbox{s.box, s}, s.store, start.Tree, s.log.journal.ArtifactDir())
	if err == nil && start.Setup != nil {
		s.verifier.Resumed(start.Time)
	}
	return err
}

// checkSandbox keeps the checks from writing for an agent that may not write.
type checkSandbox struct {
	jail.Sandbox
	s *Session
}

func (b checkSandbox) Start(ctx context.Context, spec jail.Spec) (jail.Process, error) {
	if b.s.controls.get().checksReadOnly && spec.Overlay == nil {
		spec.Overlay = &jail.Overlay{}
	}
	return b.Sandbox.Start(ctx, spec)
}

// verify runs the three layers, and returns the verdict and the lines for the model.
func (s *Session) verify(ctx context.Context, a *agent, grant jail.Grant) (*event.Verdict, string, error) {
	report, err := s.runChecks(ctx, a, grant)
	if err == nil && report.Weakened != nil && s.options.AcceptTests && s.verifier.AcceptChangedTests() {
		s.log.emit(event.Event{Type: event.Accepted, By: event.ByFlag, Text: "--accept-test-changes accepted the changed tests"})
		report, err = s.runChecks(ctx, a, grant)
	}
	return verdictOf(report), report.Diagnostics(), err
}

func (s *Session) runChecks(ctx context.Context, a *agent, grant jail.Grant) (verifier.Report, error) {
	if _, err := s.recordTree(ctx); err != nil {
		return verifier.Report{}, err
	}
	round := s.log.state().Round + 1
	id := fmt.Sprintf("v%d", round)
	s.log.emit(event.Event{Type: event.VerifyStarted, Agent: a.name, CallID: id, Round: round})
	s.log.sync() // if that fails, ctx is done and no check starts

	checks, running := s.newCommand(ctx, id, a)
	running.attach("verifier", nil)
	skip := make(chan struct{}, 1)
	readOnly := s.decide(a, tools.Shell("true", "").Effects).ReadOnly
	s.controls.set(func(c *controls) { c.stopChecks, c.skipCheck, c.checksReadOnly = running.cancel, skip, readOnly })
	s.live.add(running)
	report, err := s.verifier.Verify(checks, verifier.Run{
		Grant: grant, Skip: skip, OnAlert: s.onAlert(a.name, id), Output: terminalLines{running.output}, OnProcess: running.attach,
		Progress: func(r verifier.Report) { s.live.setVerdict(verdictOf(r)) },
	})
	s.controls.set(func(c *controls) { c.stopChecks, c.skipCheck = nil, nil })
	s.finish(running, nil)
	s.log.emit(event.Event{Type: event.Verified, Agent: a.name, CallID: id, Round: round, Verdict: verdictOf(report), Output: running.blob})
	s.live.setVerdict(nil)
	s.live.setStale(false)
	if err != nil {
		return report, fmt.Errorf("the checks could not run: %w", err)
	}
	_, err = s.recordTree(context.WithoutCancel(ctx))
	return report, err
}

// verifyForModel is the verify tool.
func (s *Session) verifyForModel(ctx context.Context, a *agent, grant jail.Grant) (string, error) {
	verdict, diagnostics, err := s.verify(ctx, a, grant)
	if err != nil {
		return "", err
	}
	return describeOutcome(verdict, diagnostics), nil
}

// verifyForOperator is /verify. It does not send the model back to work.
func (s *Session) verifyForOperator(ctx context.Context) {
	verdict, diagnostics, err := s.verify(ctx, s.main, s.grant(s.main, "", rights{}))
	if err != nil {
		s.notice("error", "%v", err)
		return
	}
	s.outcome, s.summary, s.unchecked = verdict.Outcome, verdict.Summary, false
	s.tellVerdict(verdict, diagnostics)
	s.log.sign()
}

// tellVerdict lets the model know how things stand when its next turn comes.
func (s *Session) tellVerdict(verdict *event.Verdict, diagnostics string) {
	if !s.options.Headless {
		s.feedback(s.main, "", "For your information, the verifier's last word:\n"+prompt.Data("verifier", describeOutcome(verdict, diagnostics)))
	}
}

// describeOutcome gives diagnostics for failures only: a blocked download is not the model's bug.
func describeOutcome(verdict *event.Verdict, diagnostics string) string {
	text := fmt.Sprintf("%s: %s", verdict.Outcome, verdict.Summary)
	if verdict.Outcome == event.OutcomeFailed {
		text += "\n" + diagnostics
	}
	return text
}

func (s *Session) acceptTests(ctx context.Context) {
	if !s.verifier.AcceptChangedTests() {
		s.notice("info", "no change to the tests waits to be accepted")
		return
	}
	s.log.emit(event.Event{Type: event.Accepted, By: event.ByOperator, Text: "the operator accepted the changed tests"})
	s.verifyForOperator(ctx)
}

func (s *Session) acceptKnownFailures(ctx context.Context) {
	names := s.verifier.AcceptKnownFailures()
	if len(names) == 0 {
		s.notice("info", "none of the failing tests failed when the session began")
		return
	}
	s.log.emit(event.Event{Type: event.Accepted, By: event.ByOperator, Known: names, Text: "the operator listed as known failures: " + strings.Join(names, ", ")})
	if err := config.SaveKnownFailures(s.config, names); err != nil {
		s.notice("error", "the known failures hold for this session only: %v", err)
	}
	s.verifyForOperator(ctx)
}

// checkStale is called between tasks. It returns how long to wait before the
// next look, which keeps the cost on a large tree under a few percent of a core.
func (s *Session) checkStale(ctx context.Context) time.Duration {
	const shortest, rest = 2 * time.Second, 40
	began := time.Now()
	if s.log.state().Verdict != nil && !s.options.Headless {
		s.live.setStale(s.verifier.Stale(ctx))
	}
	return max(shortest, rest*time.Since(began))
}

// terminalLines writes plain text to something that is drawn as a terminal.
type terminalLines struct{ w io.Writer }

func (t terminalLines) Write(p []byte) (int, error) {
	_, err := io.WriteString(t.w, strings.ReplaceAll(string(p), "\n", "\r\n"))
	return len(p), err
}
