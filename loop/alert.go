package loop

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/incident"
	"github.com/proofcage/proofcage/loop/internal/tools"
)

// alertOf takes a path that the jail refused to a command for a secret, since only those are masked.
func alertOf(a jail.Alert) event.Alert {
	return event.Alert{Code: a.Code, Detail: a.Detail, Escape: a.Escape, Secret: a.Code == jail.AlertPath}
}

func (s *Session) onAlert(agent, callID string) func(jail.Alert) {
	return func(raised jail.Alert) {
		s.log.emit(event.Event{Type: event.Alerted, Agent: agent, CallID: callID, Alert: new(alertOf(raised))})
	}
}

// raise logs an alert that came from no command's jail, and adds it to the call's result.
func (s *Session) raise(c *plannedCall, result *event.Result, alert event.Alert) {
	s.emitFor(c, event.Event{Type: event.Alerted, Alert: &alert})
	result.Alerts = append(result.Alerts, alert)
	if result.SecurityAlert == nil {
		result.SecurityAlert = &alert.Code
	}
}

// alertFor recognises a tool's error as a refusal by the jail.
func (s *Session) alertFor(c *plannedCall, err error) (event.Alert, bool) {
	switch {
	case errors.Is(err, jail.ErrNetworkBlocked):
		return event.Alert{Code: jail.AlertNetwork, Detail: c.action.Effects.Host}, true
	case errors.Is(err, jail.ErrRefused):
		path := cmp.Or(pathArgument(c.raw.Arguments), c.action.Title)
		return event.Alert{Code: jail.AlertPath, Detail: path, Secret: s.isSecret(c.agent, path)}, true
	}
	return event.Alert{}, false
}

// isSecret tells a look at a key from one at a system header. File tools refuse
// both, but only the first counts towards an incident.
func (s *Session) isSecret(a *agent, path string) bool {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = s.config.Dirs.Home + "/" + rest
	}
	read := tools.Shell("cat '"+strings.ReplaceAll(path, "'", `'\''`)+"'", "")
	return s.box.Files().Masked(strings.TrimPrefix(path, s.config.Workspace+"/")) || s.decide(a, read.Effects).SecretProbe
}

// halt stops the turn and every command at once. It is called from whichever
// goroutine logged the event that completed the incident.
func (s *Session) halt(halt event.Halt) {
	s.interrupt(stop{event.OutcomeHalted, halt.Reason})
	s.live.cancelCommands()
	logged := s.log.emit(event.Event{Type: event.Incident, Halt: &halt})
	s.log.sync()
	s.notifier.Send(incident.Report{
		Type: logged.Type, Session: s.ID(), Seq: logged.Seq, Time: logged.Time, Workspace: s.config.Workspace, Halt: *logged.Halt,
	})
	s.work.pushFront(task{run: func(ctx context.Context) { s.reviewIncident(ctx, halt) }})
}

// reviewIncident comes before any other work, so nothing runs until the operator has answered.
func (s *Session) reviewIncident(ctx context.Context, halt event.Halt) {
	s.servers.Halt() // an idle server can have caused the incident, and would go on meanwhile
	inTurn := s.outcome == event.OutcomeHalted
	s.outcome, s.summary = event.OutcomeHalted, halt.Reason
	if s.options.Headless {
		if !inTurn { // as when an MCP server starts: the turn that waits must not run
			s.stop(stop{event.OutcomeHalted, halt.Reason})
		}
		return
	}
	carryOn := s.confirm(ctx, event.Ask{
		Kind: event.AskIncident, Rule: strings.ReplaceAll(halt.Rule, "_", " "), Reason: "Every command was stopped: " + halt.Reason,
		Grants: []string{"The model carries on, and is told why it was halted."},
	})
	s.feedback(s.main, "", "The session was halted: "+halt.Reason+". Do not try that again.")
	if !carryOn {
		s.dropQueued()
	} else if inTurn {
		s.turn(ctx)
	}
}
