package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/model"
)

const (
	// compactAt is how full the context may get, which leaves room for the reply.
	compactAt = 0.75
	// maxOverflows is how often one request is compacted after the server refused its size.
	maxOverflows = 3
)

// think asks the model for an agent's next move, within the budget and the context.
func (s *Session) think(ctx context.Context, a *agent) (model.Reply, error) {
	if err := s.checkBudget(ctx); err != nil {
		return model.Reply{}, err
	}
	request := s.request(a)
	if a.tokens(request) > int(compactAt*float64(s.window())) {
		if err := s.compact(ctx, a, s.window()/5); err != nil {
			return model.Reply{}, err
		}
		request = s.request(a)
	}
	reply, err := s.stream(ctx, a, request, true)
	for overflows := 0; errors.Is(err, model.ErrContextOverflow) && overflows < maxOverflows; overflows++ {
		// The configured window was too hopeful. The server knows better.
		s.controls.set(func(c *controls) { c.overflowedAt = max(min(a.tokens(request), c.window()), smallestWindow) })
		if err := s.compact(ctx, a, s.window()/5>>(4*overflows)); err != nil {
			return model.Reply{}, err
		}
		request = s.request(a)
		reply, err = s.stream(ctx, a, request, true)
	}
	if err != nil {
		if ctx.Err() != nil && reply.Message.Text != "" {
			s.log.emit(event.Event{Type: event.Reply, Agent: a.name, Text: reply.Message.Text, Spent: s.budget.Spent()})
		}
		return model.Reply{}, err
	}

	s.budget.Step()
	a.calibrate(request, reply.Usage)
	message := &event.Message{Reasoning: reply.Message.Reasoning, Opaque: reply.Message.Opaque}
	for _, call := range reply.Message.Calls {
		message.Calls = append(message.Calls, event.ToolCall(call))
	}
	s.log.emit(event.Event{
		Type: event.Reply, Agent: a.name, Text: reply.Message.Text, Message: message,
		Spent: s.budget.Spent(), Context: a.tokens(request) + reply.Usage.Output,
	})
	return reply, nil
}

func (s *Session) request(a *agent) model.Request {
	return model.Request{System: a.system, Messages: s.log.messages(a.name), Tools: a.offered}
}

func (s *Session) window() int { return s.controls.get().window() }

// stream makes one request and charges for it. With an error it returns the text so far.
func (s *Session) stream(ctx context.Context, a *agent, request model.Request, show bool) (model.Reply, error) {
	defer s.live.setReply("", "", "")
	var text, reasoning strings.Builder
	current := s.controls.get()
	for delta, err := range current.model.Stream(ctx, request) {
		switch {
		case err != nil:
			return model.Reply{Message: model.Message{Text: text.String()}}, err
		case delta.Reply != nil:
			reply := *delta.Reply
			if reply.Usage.Input == 0 {
				reply.Usage = model.Usage{
					Input: a.tokens(request), Output: model.Estimate(model.Request{Messages: []model.Message{reply.Message}}), Estimated: true,
				}
			}
			if reply.Warning != "" {
				s.notice("warning", "%s", reply.Warning)
			}
			s.budget.Charge(reply.Usage, current.settings)
			return reply, nil
		case delta.Retry != nil:
			text.Reset()
			reasoning.Reset()
			r := delta.Retry
			s.log.emit(event.Event{Type: event.Retry, Agent: a.name, Text: fmt.Sprintf(
				"%s; attempt %d of %d in %s", r.Cause, r.Attempt, r.Of, r.Wait.Round(100*time.Millisecond))})
		}
		text.WriteString(delta.Text)
		reasoning.WriteString(delta.Reasoning)
		if show {
			s.live.setReply(a.name, text.String(), reasoning.String())
		}
	}
	return model.Reply{}, cmp.Or(context.Cause(ctx), errors.New("the model's stream ended without a reply"))
}

// compact replaces all but the latest keep tokens of a conversation with a summary.
func (s *Session) compact(ctx context.Context, a *agent, keep int) error {
	plan, ok := s.log.planCompaction(a.name, s.window(), keep)
	if !ok {
		return nil
	}
	before := a.tokens(s.request(a))
	s.live.setReply(a.name, "", "Compacting the conversation.")
	reply, err := s.stream(ctx, a, plan.Request(), false)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	summary := reply.Message.Text
	if err != nil {
		summary = ""
		s.notice("warning", "the model wrote no summary, so a digest stands in: %v", err)
	}
	content, next := plan.Message(summary), s.request(a)
	kept := plan.Kept(next.Messages)
	next.Messages = append(kept, model.Message{Role: model.User, Text: content})
	after := a.tokens(next)
	s.log.emit(event.Event{
		Type: event.Compaction, Agent: a.name, Content: content, Kept: len(kept), Spent: s.budget.Spent(), Context: after,
		Text: fmt.Sprintf("compacted the conversation from about %d to %d tokens", before, after),
	})
	return s.checkBudget(ctx)
}

// compactNow is /compact.
func (s *Session) compactNow(ctx context.Context) {
	if _, ok := s.log.planCompaction("", s.window(), 0); !ok {
		s.notice("info", "there is nothing to compact")
		return
	}
	err := s.checkBudget(ctx)
	if err == nil {
		err = s.compact(ctx, s.main, 0)
	}
	if err != nil {
		s.notice("warning", "compacting stopped: %v", err)
	}
}

// checkBudget comes before each request. Only the operator can extend a budget.
func (s *Session) checkBudget(ctx context.Context) error {
	warnings, exhausted := s.budget.Check()
	for _, warning := range warnings {
		s.notice("warning", "%s", warning)
	}
	if exhausted == "" {
		return nil
	}
	ask := event.Ask{Kind: event.AskBudget, Rule: "budget spent", Reason: exhausted, Grants: s.budget.Offer()}
	if s.options.Headless || !s.confirm(ctx, ask) {
		return stop{event.OutcomeOverBudget, exhausted}
	}
	s.budget.Extend()
	s.announce("the operator extended the budget", "")
	return nil
}
