package loop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/journal"
	"github.com/proofcage/proofcage/loop/model"
	"github.com/proofcage/proofcage/loop/policy"
)

// past is what a resumed session must settle before it goes on.
type past struct {
	// start is the session's first event.
	start event.Event
	// warnings say what was recovered: a torn last line, or a step.
	warnings []string
	open     []openCall
	// lastRecorded is the Seq of the latest event that holds a checkpoint.
	lastRecorded int64
	// files are those that the main agent read or wrote, which the operator may have saved since.
	files []string
}

// openCall is a call or a job that has no end in the log.
type openCall struct {
	// started is zero for a call that did not get that far.
	planned, started event.Event
	job              bool
}

// recall folds a session's log again, as if its events had just happened.
func (s *Session) recall() error {
	agents := map[string]bool{}
	for e, err := range journal.Read(s.config.Dirs.State, s.ID(), 0) {
		if err != nil {
			return err
		}
		s.log.fold(e) // an incident in it has been dealt with
		s.past.track(e)
		s.acceptedFailures = append(s.acceptedFailures, e.Known...)
		s.unchecked = e.Step != nil || s.unchecked && e.Type != event.Verified
		if e.Agent != "" {
			agents[e.Agent] = true
		}
		s.skipID(e.CallID)
		if e.Ask != nil {
			s.skipID(e.Ask.ID)
		}
	}
	s.delegated = len(agents)
	if was := s.past.start.Setup; was != nil && was.Workspace != s.config.Workspace {
		return fmt.Errorf("session %s belongs to %s: resume it there", s.ID(), was.Workspace)
	}
	return nil
}

func (s *Session) skipID(id string) {
	if id == "" {
		return
	}
	if n, err := strconv.ParseInt(id[1:], 10, 64); err == nil && n > s.lastID.Load() {
		s.lastID.Store(n)
	}
}

func (p *past) track(e event.Event) {
	i := slices.IndexFunc(p.open, func(c openCall) bool { return c.planned.CallID == e.CallID })
	if e.Checkpoint != "" {
		p.lastRecorded = e.Seq
	}
	switch {
	case e.Type == event.SessionStart:
		p.start = e
	case e.Type == event.CallPlanned && i < 0:
		p.open = append(p.open, openCall{planned: e})
		if strings.HasSuffix(e.Call.Tool, "_file") && e.Agent == "" && !slices.Contains(p.files, e.Call.Title) {
			p.files = append(p.files, e.Call.Title)
		}
	case i < 0:
	case e.Type == event.CallPlanned: // the operator edited it
		p.open[i].planned = e
	case e.Type == event.CallStarted:
		p.open[i].started = e
	case e.Type == event.CallEnded && e.Result.Status == event.StatusRunning:
		p.open[i].job = true
	case e.Type == event.CallEnded, e.Type == event.JobEnded:
		p.open = slices.Delete(p.open, i, i+1)
	}
}

// settlePast gives every open call an end, innermost first. None is run again.
func (s *Session) settlePast(now checkpoint.Snapshot) {
	for _, ask := range slices.Clone(s.log.state().Pending) {
		s.log.emit(event.Event{Type: event.Answered, Agent: ask.Agent, Answer: &event.Answer{Ask: ask.ID, Choice: event.Deny, By: event.ByDefault}})
	}
	for _, c := range slices.Backward(s.past.open) {
		end := event.Event{Type: event.CallEnded, Agent: c.planned.Agent, CallID: c.planned.CallID}
		switch {
		case c.job:
			end.Type, end.Result = event.JobEnded, event.NotRun(string(jail.StatusInterrupted), "It ended with the supervisor.")
		case c.started.Seq == 0:
			end.Result = event.NotRun(event.StatusRejected, "Not run: the supervisor stopped before this call started.")
		default:
			end.Result = event.NotRun(event.StatusUnknown,
				"The supervisor stopped while this call ran, so what it did is unknown. It was not run again: check its effects first.")
			s.unchecked = s.unchecked || c.started.Tree != now.Tree
			s.recoverStep(c, now, &end)
		}
		s.log.emit(end)
	}
}

// recoverStep makes a step of all that changed since a call was cut short. If a
// later event recorded the tree, as an undo from the shell does, the call's own
// changes are no longer those between two checkpoints.
func (s *Session) recoverStep(open openCall, now checkpoint.Snapshot, end *event.Event) {
	call := open.planned.Call
	if now.ID == "" || open.started.Seq != s.past.lastRecorded || !mayChangeFiles(requestOf(call, tools.Action{})) {
		return
	}
	c := &plannedCall{id: end.CallID, agent: &agent{name: end.Agent}, raw: model.Call{Name: call.Tool}, action: tools.Action{Title: call.Title}}
	// Which repositories were there before is not recorded, so none counts as new.
	s.recordStep(s.ctx, c, checkpoint.Snapshot{ID: open.started.Checkpoint, NestedRepos: now.NestedRepos}, end)
	if step := end.Step; step != nil {
		step.Title += " (cut short)"
		s.past.warnings = append(s.past.warnings, fmt.Sprintf(
			"step %d was cut short, so it holds all that changed until now, any edits of yours included: look at its diff before you undo it", step.N))
	}
}

// requestOf fills in from the record what planning a call again, if it was, could not tell.
func requestOf(call *event.Call, action tools.Action) policy.Request {
	request := action.Effects
	request.Tool, request.Args = call.Tool, json.RawMessage(call.Arguments)
	switch call.Tool {
	case tools.RunCommandName:
		request.Command = call.Title
	case "write_file", "edit_file":
		request.Reads, request.Writes = nil, []string{call.Title}
	case "job":
		request.Acts = strings.HasPrefix(call.Title, "write ")
	default:
		request.External = action.Effects.Tool == "" && !slices.Contains([]string{"read_file", "glob", "grep", "verify", "delegate", "fetch_url"}, call.Tool)
	}
	return request
}
