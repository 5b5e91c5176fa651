// Package loop runs a session: it asks the model, judges and runs each call in
// the jail, and lets the verifier decide when the work is done. It never runs a
// call that failed its schema or that the policy or the operator refused, and
// never takes the model's word for success.
//
// Read turn.go first, then call.go. The other files serve those two.
package loop

import (
	"context"
	"errors"
	"fmt"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/model"
)

// maxNudges is how often in a row a model is asked to try its reply again. After
// that its turn is over, and the verifier says what it achieved.
const maxNudges = 2

// stop is an error that ends a turn with an outcome other than "error".
type stop struct {
	outcome event.Outcome
	reason  string
}

func (s stop) Error() string { return s.reason }

var errInterrupted = stop{event.OutcomeInterrupted, "interrupted"}

func outcomeOf(err error) (outcome event.Outcome, summary string) {
	if stopped, ok := errors.AsType[stop](err); ok {
		return stopped.outcome, stopped.reason
	}
	return event.OutcomeError, err.Error()
}

// turn runs from a prompt to an outcome.
func (s *Session) turn(ctx context.Context) {
	outcome, summary, err := s.workUntilVerified(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		outcome, summary = outcomeOf(err)
	}
	s.outcome, s.summary = outcome, summary
	s.log.emit(event.Event{Type: event.TurnEnd, Outcome: outcome, Text: summary, Spent: s.budget.Spent()})
	s.log.sign()
}

// workUntilVerified lets the model work, and sends it back while the checks fail.
func (s *Session) workUntilVerified(ctx context.Context) (outcome event.Outcome, summary string, err error) {
	for sentBack := 0; ; sentBack++ {
		if _, err := s.converse(ctx, s.main); err != nil {
			return "", "", err
		}
		switch mode, headless := s.controls.get().mode, s.options.Headless; {
		case mode == config.ModePlan, !headless && !s.unchecked:
			return event.OutcomeAnswered, "", nil
		case !headless && s.config.Verify.When == "manual":
			return event.OutcomeUnverified, "files changed; /verify runs the checks", nil
		}
		verdict, diagnostics, err := s.verify(ctx, s.main, s.grant(s.main, "", rights{}))
		if err != nil {
			return "", "", err
		}
		if verdict.Outcome != event.OutcomeFailed || sentBack >= s.config.Verify.MaxRounds || s.controls.get().holding {
			s.unchecked = false
			s.tellVerdict(verdict, diagnostics)
			return verdict.Outcome, verdict.Summary, nil
		}
		s.feedback(s.main, fmt.Sprintf("the verifier sends the model back (%d of %d)", sentBack+1, s.config.Verify.MaxRounds),
			"The verifier failed, so the work is not done. Fix the cause.\n"+prompt.Data("verifier", diagnostics))
	}
}

// converse runs an agent's calls until it replies without one, and returns that reply.
func (s *Session) converse(ctx context.Context, a *agent) (string, error) {
	for nudges := 0; ; {
		if a == s.main {
			s.deliverQueued()
		}
		reply, err := s.think(ctx, a)
		if err != nil {
			return "", err
		}
		for _, call := range reply.Message.Calls {
			if ctx.Err() != nil {
				break
			}
			s.call(ctx, a, call)
		}
		switch fault, advice := faultOf(reply); {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case len(reply.Message.Calls) > 0:
			nudges = 0
		case fault != "" && nudges < maxNudges:
			nudges++
			s.feedback(a, fault, advice)
		default:
			return reply.Message.Text, nil
		}
	}
}

// faultOf says why a reply without calls is not meant as the end of a turn.
func faultOf(reply model.Reply) (fault, advice string) {
	switch {
	case reply.Cut:
		return "the reply hit the output limit", "Your reply hit the output limit, and none of its calls ran. Go on in smaller pieces."
	case len(reply.Message.Calls) == 0 && tools.LooksLikeCall(reply.Message.Text):
		return "a command written as text was not run", "Nothing was run: a command or call written as text never is. Use the tool: run_command runs a shell command."
	}
	return "", ""
}

// feedback sends an agent a message from the supervisor. The operator sees the short form.
func (s *Session) feedback(a *agent, short, message string) {
	s.log.emit(event.Event{Type: event.Feedback, Agent: a.name, Text: short, Content: prompt.Supervisor(message)})
}
