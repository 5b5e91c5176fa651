package loop

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/policy"
)

// questions holds the ones that wait. The first answer to each wins.
type questions struct {
	mu      sync.Mutex
	waiting map[string]question
}

type question struct {
	choices []event.Choice
	answer  chan event.Answer
}

func (q *questions) open(ask event.Ask) <-chan event.Answer {
	q.mu.Lock()
	defer q.mu.Unlock()
	answer := make(chan event.Answer, 1)
	q.waiting[ask.ID] = question{ask.Choices, answer}
	return answer
}

// settle ignores an answer that comes late, or that was not on offer.
func (q *questions) settle(answer event.Answer) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if open, ok := q.waiting[answer.Ask]; ok && slices.Contains(open.choices, answer.Choice) {
		delete(q.waiting, answer.Ask)
		open.answer <- answer
	}
}

// ask puts a question and waits for its answer. No answer means no. meanwhile,
// if set, runs while the question is open, and is cancelled once it is answered.
func (s *Session) ask(ctx context.Context, a *agent, callID string, ask event.Ask, meanwhile func(ctx context.Context, askID string)) event.Answer {
	ask.ID = s.nextID("a")
	answered := s.questions.open(ask)
	s.log.emit(event.Event{Type: event.Asked, Agent: a.name, CallID: callID, Ask: &ask})
	no := event.Answer{Ask: ask.ID, Choice: event.Deny, By: event.ByDefault}
	switch {
	case s.options.Headless && s.options.AllowAsks:
		s.questions.settle(event.Answer{Ask: ask.ID, Choice: event.Once, By: event.ByFlag})
	case s.options.Headless:
		s.questions.settle(no)
	}

	defer s.budget.Wait()()
	defer context.AfterFunc(ctx, func() { s.questions.settle(no) })()
	open, closeQuestion := context.WithCancel(ctx)
	var helper sync.WaitGroup
	if meanwhile != nil {
		helper.Go(func() { meanwhile(open, ask.ID) })
	}
	answer := <-answered
	closeQuestion()
	helper.Wait()
	s.log.emit(event.Event{Type: event.Answered, Agent: a.name, CallID: callID, Answer: &answer})
	s.log.sync()
	return answer
}

// confirm asks a question that takes yes or no.
func (s *Session) confirm(ctx context.Context, ask event.Ask) bool {
	ask.Choices = []event.Choice{event.Once, event.Deny}
	return s.ask(ctx, s.main, "", ask, nil).Choice == event.Once
}

// approve asks about a flagged call, and rehearses a command while it waits.
func (s *Session) approve(ctx context.Context, c *plannedCall) event.Answer {
	ask := askAbout(event.AskCall, c.decision)
	ask.Tool, ask.Subject, ask.Diff, ask.Grants = c.raw.Name, c.action.Title, c.action.Diff, grantsOf(c)
	switch {
	case c.raw.Name == tools.RunCommandName:
		ask.Choices = slices.Insert(ask.Choices, len(ask.Choices)-1, event.Edit)
		if ask.Dir = c.action.Effects.Dir; !filepath.IsAbs(ask.Dir) {
			ask.Dir = filepath.Join(s.config.Workspace, ask.Dir)
		}
	case c.action.Effects.External || c.action.Command != nil:
		ask.Subject = c.raw.Name + " " + string(c.action.Effects.Args)
	}
	ask.Rehearsing = c.raw.Name == tools.RunCommandName && !s.options.Headless

	var known *rehearsal
	for {
		var rehearse func(context.Context, string)
		if ask.Rehearsing {
			rehearse = func(ctx context.Context, askID string) { known = s.showRehearsal(ctx, c, askID, known) }
		}
		answer := s.ask(ctx, c.agent, c.id, ask, rehearse)
		if answer.Choice == event.Deny || answer.Choice == event.Edit {
			return answer
		}
		if known = s.outdated(ctx, c, known); known == nil {
			s.remember(answer.Choice, c.decision.Scope)
			return answer
		}
		s.notice("warning", "the workspace changed while that waited, and the command would now change other files")
	}
}

func askAbout(kind event.AskKind, d policy.Decision) event.Ask {
	ask := event.Ask{Kind: kind, Rule: d.Rule, Reason: d.Reason, Choices: []event.Choice{event.Once, event.Deny}}
	if len(d.Scope) > 0 {
		ask.Scope = policy.DescribeRules(d.Scope)
		ask.Choices = []event.Choice{event.Once, event.ForSession, event.Always, event.Deny}
	}
	return ask
}

// grantsOf says in sentences what approving a call opens.
func grantsOf(c *plannedCall) []string {
	d, effects := c.decision, c.action.Effects
	var grants []string
	for _, grant := range []struct {
		given    bool
		sentence string
	}{
		{c.action.Command != nil && !d.Network, "Runs in the jail, with no more network than any other command."},
		{d.Network, "Runs in the jail. Public hosts are open to this one call, and each is logged."},
		{d.GitCredentials, "This one call can use your SSH agent, signing key and git credential helper through a relay. It never sees a key or a password."},
		{d.WriteGit && !d.ReadOnly, "It can write to .git, apart from hooks and config."},
		{d.Tier != "", "It runs in the " + d.Tier + " tier."},
		{len(effects.Writes) > 0, "Writes this file. Undo can take that back unless git ignores the file."},
		{effects.Host != "", "Fetches this page from " + effects.Host + "."},
		{effects.External, "Sends these arguments to the MCP server. Undo cannot take back what it does outside the workspace."},
	} {
		if grant.given {
			grants = append(grants, grant.sentence)
		}
	}
	return grants
}

// remember turns an answer that reaches beyond one call into allow rules.
func (s *Session) remember(choice event.Choice, scope []config.Rule) {
	if choice != event.ForSession && choice != event.Always {
		return
	}
	s.controls.set(func(c *controls) { c.policy = c.policy.With(scope...) })
	if choice == event.Always {
		if err := config.SaveRules(s.config, scope); err != nil {
			s.notice("error", "the rule holds for this session only: %v", err)
		}
	}
}

// refusal tells the model why a flagged call did not run.
func refusal(d policy.Decision, answer event.Answer) string {
	switch {
	case answer.By == event.ByDefault:
		return fmt.Sprintf("Not run: it needs the operator's approval (%s), and nobody gave it. Find another way, or say what you need.", d.Rule)
	case answer.Text != "":
		return "The operator denied this call: " + answer.Text
	}
	return "The operator denied this call. Do not try it again in another form."
}
