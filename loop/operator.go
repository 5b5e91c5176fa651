package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/model"
)

// Submit hands over an operation, and never blocks.
func (s *Session) Submit(op event.Op) {
	if op.Kind == event.OpQuit {
		s.stop(errInterrupted)
		return
	}
	s.ops.push(task{run: func(context.Context) { s.handle(op) }})
}

// handle carries out what must happen at once, and queues the rest for the worker.
func (s *Session) handle(op event.Op) {
	current := s.controls.get()
	switch op.Kind {
	case event.OpPrompt:
		s.queuePrompt(op.Text)
	case event.OpShell:
		s.work.push(task{typed: "!" + op.Text, run: func(ctx context.Context) { s.operatorCommand(ctx, op.Text) }})
		s.live.changed()
	case event.OpInterrupt:
		s.interrupt(errInterrupted)
	case event.OpAnswer:
		s.questions.settle(event.Answer{Ask: op.ID, Choice: op.Choice, Text: op.Text, By: event.ByOperator})
	case event.OpInput, event.OpStopJob:
		s.driveCommand(op)
	case event.OpResize:
		s.resize(jail.Size{Cols: op.Cols, Rows: op.Rows})
	case event.OpMode:
		s.setMode(op.Text)
	case event.OpModel, event.OpEffort:
		if err := s.setModel(op); err != nil {
			s.notice("warning", "the model is unchanged: %v", err)
		}
	case event.OpHold:
		s.setHolding(!current.holding)
	case event.OpStopVerify, event.OpSkipCheck:
		s.steerChecks(op.Kind, current)
	case event.OpCompact:
		s.whenIdle("compact", s.compactNow)
	case event.OpVerify:
		s.whenIdle("verify", s.verifyForOperator)
	case event.OpAcceptTests:
		s.whenIdle("accept the changed tests", s.acceptTests)
	case event.OpAcceptKnown:
		s.whenIdle("list known failures", s.acceptKnownFailures)
	case event.OpUndo, event.OpRewind, event.OpRedo:
		s.whenIdle("undo", func(ctx context.Context) { s.undo(ctx, op) })
	}
}

// whenIdle refuses during a turn, since by the time that it ended the operation
// would act on something that the operator has not seen.
func (s *Session) whenIdle(what string, run func(context.Context)) {
	if phase := s.log.state().Phase; phase != event.Idle {
		s.notice("info", "cannot %s while the session is %s: wait, or interrupt it with Esc", what, phase)
		return
	}
	s.work.push(task{run: run})
}

// interrupt ends what the worker is doing, with a cause that gives the outcome.
func (s *Session) interrupt(cause error) {
	if stopTask := s.controls.get().stopTask; stopTask != nil {
		stopTask(cause)
	}
}

// driveCommand passes keys on without logging them. What the terminal echoes is
// logged as output, so a password typed with echo off is not.
func (s *Session) driveCommand(op event.Op) {
	switch c := s.live.find(op.ID); {
	case c == nil || c.ended():
	case op.Kind == event.OpStopJob:
		c.cancel()
	case !c.send(op.Text):
		s.notice("warning", "the command is not reading its input, so those keys were dropped")
	}
}

func (s *Session) resize(size jail.Size) {
	s.controls.set(func(c *controls) { c.size = size })
	for _, c := range s.live.commands() {
		if process := c.current(); process != nil {
			_ = process.Resize(size) // it may have just ended, or have no terminal
		}
	}
}

func (s *Session) setHolding(holding bool) {
	s.controls.set(func(c *controls) { c.holding = holding })
	s.live.changed()
	if holding {
		s.notice("info", "failing checks now end the turn, and the model is not sent back")
	} else {
		s.notice("info", "failing checks send the model back again")
	}
}

func (s *Session) steerChecks(kind event.OpKind, current controls) {
	switch {
	case current.stopChecks == nil:
		s.notice("info", "the verifier is not running")
	case kind == event.OpStopVerify:
		current.stopChecks()
	default:
		select {
		case current.skipCheck <- struct{}{}:
		default:
		}
	}
}

// modeBriefs tell the model of a mode. They are messages, not part of the system
// prompt, so that changing the mode leaves the provider's cache warm.
var modeBriefs = map[string]string{
	config.ModePlan:   "The mode is plan: the workspace is read-only. Investigate, then answer or propose a plan.",
	config.ModeStrict: "The mode is strict: the operator approves every command and edit.",
	config.ModePair:   "The mode is pair: you can edit files and run commands.",
}

func (s *Session) setMode(mode string) {
	brief, ok := modeBriefs[mode]
	if !ok {
		s.notice("warning", "there is no mode %q: the modes are plan, strict and pair", mode)
		return
	}
	s.controls.set(func(c *controls) { c.mode = mode })
	s.announce("mode: "+mode, prompt.Supervisor(brief))
}

func (s *Session) setModel(op event.Op) error {
	words, settings := strings.Fields(op.Text), s.controls.get().settings
	switch {
	case s.options.Model != nil:
		return errors.New("this session's model is scripted")
	case op.Kind == event.OpEffort && len(words) == 1:
		settings.ReasoningEffort = words[0]
	case op.Kind == event.OpModel && len(words) == 2:
		settings.Name, settings.ReasoningEffort = words[0], words[1]
	case op.Kind == event.OpModel && len(words) == 1:
		settings.Name = words[0]
	default:
		return errors.New("write /model NAME [EFFORT] or /effort EFFORT")
	}
	next, err := model.New(settings, s.config.Getenv(settings.KeyEnv))
	if err != nil {
		return err
	}
	s.controls.set(func(c *controls) { c.model, c.settings, c.overflowedAt = next, settings, 0 })
	s.announce(strings.TrimSpace(fmt.Sprintf("model: %s %s", settings.Name, settings.ReasoningEffort)), "")
	return nil
}

// announce logs a change to the mode, the model or the budget.
func (s *Session) announce(text, content string) {
	s.log.emit(event.Event{Type: event.SetupChange, Setup: s.setup(), Text: text, Content: content})
}
