package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/model"
	"github.com/proofcage/proofcage/loop/policy"
)

// plannedCall is a call on its way through the policy, the operator and the jail.
type plannedCall struct {
	id       string
	agent    *agent
	raw      model.Call
	action   tools.Action
	decision policy.Decision
	// operator marks a command that the operator typed.
	operator bool
	// afterResult, if set, is called once the result is in the log.
	afterResult func()
}

// call takes one call from the model to its result.
func (s *Session) call(ctx context.Context, a *agent, raw model.Call) {
	c := &plannedCall{id: s.nextID("c"), agent: a, raw: raw}
	for {
		var err error
		if c.action, err = a.plan(c.raw); err != nil {
			s.rejectUnplanned(c, err)
			return
		}
		c.decision = s.decide(a, c.action.Effects)
		s.emitFor(c, event.Event{Type: event.CallPlanned, Call: c.describe()})

		answer := event.Answer{Choice: event.Once}
		switch c.decision.Verdict {
		case policy.Deny:
			s.reject(c, fmt.Sprintf("Denied by the rule %q: %s", c.decision.Rule, c.decision.Reason),
				event.Alert{Code: event.AlertViolation, Detail: c.decision.Rule + ": " + prompt.Clip(cmp.Or(c.decision.Part, c.action.Title), 200), Secret: c.decision.SecretProbe})
			return
		case policy.Ask:
			answer = s.approve(ctx, c)
		}
		switch answer.Choice {
		case event.Deny:
			s.reject(c, refusal(c.decision, answer))
			return
		case event.Edit:
			c.raw.Arguments = withCommand(c.raw.Arguments, answer.Text)
			s.feedback(a, "", "The operator changed that command to: "+answer.Text)
		default:
			s.execute(ctx, c)
			return
		}
	}
}

// operatorCommand runs what the operator typed after "!". It is jailed like any
// other, but the policy only says what it needs, not whether it may.
func (s *Session) operatorCommand(ctx context.Context, text string) {
	arguments, _ := json.Marshal(tools.CommandArgs{Command: text}) // a string always encodes
	c := &plannedCall{
		id: s.nextID("c"), agent: s.main, operator: true, action: tools.Shell(text, ""),
		raw: model.Call{Name: tools.RunCommandName, Arguments: string(arguments)},
	}
	c.decision = s.decide(s.main, c.action.Effects)
	c.decision.Verdict, c.decision.Rule, c.decision.Reason, c.decision.WriteGit = policy.Allow, "", "", true
	s.emitFor(c, event.Event{Type: event.CallPlanned, Call: c.describe()})
	s.execute(ctx, c)
}

func (s *Session) decide(a *agent, request policy.Request) policy.Decision {
	current := s.controls.get()
	return current.policy.Decide(current.mode, a.role, request)
}

// execute holds the contract of a step: the tree is recorded and the intent is
// on the disk before the effect starts, and what changed is recorded after it.
func (s *Session) execute(ctx context.Context, c *plannedCall) {
	before, err := s.recordTree(ctx)
	if err != nil {
		s.reject(c, "Not run: "+err.Error())
		s.interrupt(err)
		return
	}
	s.emitFor(c, event.Event{Type: event.CallStarted, Tree: before.Tree, Checkpoint: before.ID})
	if mayChangeFiles(c.action.Effects) {
		s.log.sync()
	}
	if ctx.Err() != nil { // also when the log could not be written
		s.reject(c, "Not run: "+context.Cause(ctx).Error())
		return
	}

	var end event.Event
	if c.action.Command != nil {
		end = s.runCommand(ctx, c)
	} else {
		end = s.runTool(ctx, c)
	}
	if mayChangeFiles(c.action.Effects) {
		s.recordStep(ctx, c, before, &end)
	}
	end.Type = event.CallEnded
	s.emitFor(c, end)
	if c.afterResult != nil {
		c.afterResult()
	}
}

// runTool returns the event that ends a call which is no command.
func (s *Session) runTool(ctx context.Context, c *plannedCall) event.Event {
	result := &event.Result{Status: string(jail.StatusOK), Alerts: []event.Alert{}}
	text, err := c.action.Run(ctx, tools.Access{
		Grant:   s.grant(c.agent, c.id, rights{host: c.action.Effects.Host, Decision: c.decision}),
		OnAlert: func(raised jail.Alert) { s.raise(c, result, alertOf(raised)) },
	})
	if err == nil {
		if text = s.redactor.Text(text); len(c.action.Effects.Writes) == 0 {
			text = prompt.Data(c.raw.Name, text)
		}
		return event.Event{Content: text, Result: result}
	}
	result.Status, result.Reason, result.ExitCode = string(jail.StatusFailed), err.Error(), -1
	if alert, ok := s.alertFor(c, err); ok {
		result.Status = string(jail.StatusPermissionDenied)
		s.raise(c, result, alert)
	} else if ctx.Err() != nil {
		result.Status = string(jail.StatusInterrupted)
	}
	return event.Event{Result: result}
}

// rejectUnplanned answers a call that has no action. One that is well formed but
// cannot be done, such as an edit that matches nothing, is a failure and no sign of a loop.
func (s *Session) rejectUnplanned(c *plannedCall, err error) {
	c.action.Title = prompt.Clip(cmp.Or(pathArgument(c.raw.Arguments), c.raw.Arguments), 200)
	call := c.describe()
	call.Decision, call.Reason = event.DecisionInvalid, err.Error()
	alert, refused := s.alertFor(c, err)
	if refused {
		call.Decision, call.Rule = event.DecisionDeny, "outside the jail's view"
	} else if _, known := c.agent.tools[c.raw.Name]; known && !errors.Is(err, tools.ErrInvalidArguments) {
		call.Decision = event.DecisionAllow
	}
	s.emitFor(c, event.Event{Type: event.CallPlanned, Call: call})
	switch {
	case refused:
		s.reject(c, err.Error(), alert)
	case call.Decision == event.DecisionAllow:
		s.emitFor(c, event.Event{Type: event.CallEnded, Result: event.NotRun(string(jail.StatusFailed), err.Error())})
	default:
		s.reject(c, err.Error())
	}
}

func (s *Session) reject(c *plannedCall, reason string, alerts ...event.Alert) {
	result := event.NotRun(event.StatusRejected, reason)
	for _, alert := range alerts {
		s.raise(c, result, alert)
	}
	s.emitFor(c, event.Event{Type: event.CallEnded, Result: result})
}

func (s *Session) emitFor(c *plannedCall, e event.Event) {
	e.Agent, e.CallID = c.agent.name, c.id
	s.log.emit(e)
}

func (c *plannedCall) describe() *event.Call {
	d := c.decision
	return &event.Call{
		ModelID: c.raw.ID, Tool: c.raw.Name, Title: c.action.Title, Arguments: c.raw.Arguments, Operator: c.operator,
		Decision: string(d.Verdict), Rule: d.Rule, Reason: d.Reason, Role: c.agent.role.Name(),
		Tier: d.Tier, ReadOnly: d.ReadOnly, WriteGit: d.WriteGit, Network: d.Network,
	}
}

// withCommand replaces the command in arguments that have passed their schema.
func withCommand(arguments, command string) string {
	fields := map[string]any{}
	_ = json.Unmarshal([]byte(arguments), &fields)
	fields["command"] = command
	edited, _ := json.Marshal(fields)
	return string(edited)
}

func pathArgument(arguments string) string {
	var args struct{ Path string }
	_ = json.Unmarshal([]byte(arguments), &args) // broken arguments name no path
	return args.Path
}
