package loop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/budget"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/incident"
	"github.com/proofcage/proofcage/loop/internal/mcp"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/redact"
	"github.com/proofcage/proofcage/loop/internal/tools"
	"github.com/proofcage/proofcage/loop/journal"
	"github.com/proofcage/proofcage/loop/model"
	"github.com/proofcage/proofcage/loop/policy"
	"github.com/proofcage/proofcage/verifier"
)

// ErrJail marks an error from Start that means that the jail could not be built.
// Any other is a fault in the options.
var ErrJail = errors.New("the jail cannot start, so nothing runs")

// Options describe a session.
type Options struct {
	Config config.Config
	// Model, if set, stands in for the configured one, and is labelled as scripted.
	Model model.Model
	// Backing, if set, is the folder that is worked on in place of the workspace.
	Backing string
	// Resume is the ID of a session to continue.
	Resume string
	// Headless says that there is no operator to ask. Flagged calls are then
	// denied, unless AllowAsks is set, and every turn is verified.
	Headless, AllowAsks bool
	// AcceptTests accepts changes to existing tests without an operator.
	AcceptTests bool
	// Version is proofcage's, for the log.
	Version string
	// Warnings are logged as the session starts.
	Warnings []string
}

// Session is one conversation in one workspace. It implements event.Session.
//
// One goroutine, the worker, runs its tasks one after the other. A second takes
// the operator's operations, so that those reach a task that is under way.
type Session struct {
	options Options
	config  config.Config
	ctx     context.Context
	stop    context.CancelCauseFunc
	done    chan struct{}

	box      jail.Sandbox
	store    *checkpoint.Store
	log      *eventLog
	redactor *redact.Redactor
	budget   *budget.Meter
	notifier *incident.Notifier
	commands prompt.Commands
	// resumedAt is the Seq of the last event from before this run.
	resumedAt int64

	ops, work *queue
	controls  guardedControls
	questions questions
	live      live
	lastID    atomic.Int64

	// The rest belongs to the worker.
	past             past
	problems         []error
	instructions     []prompt.Document
	servers          *mcp.Servers
	extraTools       []tools.Tool
	verifier         *verifier.Verifier
	acceptedFailures []string
	main             *agent
	delegated        int
	jobs             []*job
	tooLarge         []string
	// unchecked says that files changed since a turn was last verified.
	unchecked bool
	outcome   event.Outcome
	summary   string
}

// Start opens the jail and the log, and returns while the workspace is still being
// recorded. The session then runs until it is given OpQuit or closed; ctx only
// bounds the start.
func Start(ctx context.Context, o Options) (*Session, error) {
	s := &Session{
		options: o, config: o.Config, done: make(chan struct{}), ops: newQueue(), work: newQueue(),
		questions: questions{waiting: map[string]question{}},
	}
	s.ctx, s.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.open(ctx); err != nil {
		s.stop(err)
		return nil, errors.Join(err, s.release())
	}
	go s.run()
	return s, nil
}

func (s *Session) open(ctx context.Context) (err error) {
	if err := s.configure(); err != nil {
		return err
	}
	if s.box, err = jail.Open(ctx, jailOver(s.config, s.options.Backing)); errors.Is(err, jail.ErrRefused) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrJail, err)
	}
	root := cmp.Or(s.options.Backing, s.config.Workspace)
	if s.store, err = openCheckpoints(s.config, root, withoutOwnOutput(s.box.Files(), root)); err != nil {
		return err
	}
	if err := s.openLog(); err != nil {
		return err
	}
	s.resumedAt = s.log.folded.Seq
	s.budget = budget.New(s.config.Budget, s.log.folded.Spent, time.Now)
	s.notifier = incident.NewNotifier(s.config, func(err error) { s.notice("error", "%v", err) })
	s.commands, s.problems = prompt.LoadCommands(s.config.Dirs.Config, s.box.Files())
	return nil
}

func (s *Session) configure() (err error) {
	if s.config.Jail.Tier == string(jail.TierWASI) {
		return errors.New("the wasi tier cannot run a shell, so it cannot hold a session: use it with `proofcage exec` or for a custom tool, and --tier gvisor or microvm here")
	}
	c := &s.controls.current
	if c.model = s.options.Model; c.model == nil {
		if s.config.Model, err = model.Resolve(s.config); err != nil {
			return err
		}
		if c.model, err = model.New(s.config.Model, s.config.Getenv(s.config.Model.KeyEnv)); err != nil {
			return err
		}
	}
	const scriptedWindow = 128_000
	s.config.Model.ContextWindow = cmp.Or(s.config.Model.ContextWindow, scriptedWindow)
	c.mode, c.settings = s.config.Mode, s.config.Model
	for _, declared := range s.config.Tools {
		tool, err := tools.Custom(declared)
		if err != nil {
			return err
		}
		s.extraTools = append(s.extraTools, tool)
	}
	c.policy, err = policy.New(s.config)
	return err
}

func (s *Session) openLog() (err error) {
	var writer *journal.Writer
	if s.options.Resume == "" {
		writer, err = journal.Create(s.config.Dirs.State)
	} else {
		var torn string
		if writer, torn, err = journal.Resume(s.config.Dirs.State, s.options.Resume); torn != "" {
			s.past.warnings = append(s.past.warnings, torn)
		}
	}
	if err != nil {
		return err
	}
	s.redactor = newRedactor(writer.Key(), s.config, s.box.Files())
	s.log = &eventLog{
		stateDir: s.config.Dirs.State, journal: writer, redactor: s.redactor, onHalt: s.halt, onFailure: s.stop,
		conversations: map[string]*prompt.Conversation{}, watcher: incident.NewWatcher(s.config.Incidents),
	}
	s.log.openConversation("")
	return s.recall()
}

// run is the worker.
func (s *Session) run() {
	var operator sync.WaitGroup
	if err := s.begin(); err != nil {
		s.stop(err)
	} else {
		operator.Go(s.takeOps)
	}
	for idle := time.NewTimer(0); s.ctx.Err() == nil; {
		select {
		case <-s.ctx.Done():
		case <-idle.C:
			idle.Reset(s.checkStale(s.ctx))
		case <-s.work.ready:
			s.runNextTask()
			idle.Reset(0)
		}
	}
	operator.Wait()
	s.end()
}

// endOnPanic turns a bug into the session's end, so that the jail is closed, the
// record signed and the terminal restored.
func (s *Session) endOnPanic() {
	if cause := recover(); cause != nil {
		s.notice("error", "internal error: %v\n%s", cause, debug.Stack())
		s.stop(fmt.Errorf("internal error: %v; `proofcage log show %s` has the stack for a bug report", cause, s.ID()))
	}
}

func (s *Session) takeOps() {
	defer s.endOnPanic()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.ops.ready:
			if next, ok := s.ops.pop(); ok {
				next.run(s.ctx)
			}
		}
	}
}

func (s *Session) runNextTask() {
	ctx, stopTask := context.WithCancelCause(s.ctx)
	defer stopTask(nil)
	defer s.endOnPanic()
	s.controls.set(func(c *controls) { c.stopTask = stopTask })
	defer s.budget.Work()()
	switch next, ok := s.work.pop(); {
	case !ok:
	case next.run != nil:
		if next.typed != "" {
			s.live.changed()
		}
		next.run(ctx)
	default:
		s.deliver(next.typed)
		s.turn(ctx)
	}
}

// Close ends the session, waits until its record is signed, and returns its last event.
func (s *Session) Close() event.Event {
	s.Submit(event.Op{Kind: event.OpQuit})
	<-s.done
	return s.log.recent[len(s.log.recent)-1]
}

// ID returns the session's ID.
func (s *Session) ID() string { return s.log.journal.ID() }

// ResumedAt returns the Seq of the last event from before this run, or zero for a new session.
func (s *Session) ResumedAt() int64 { return s.resumedAt }

// Files lists the workspace's files, without the ignored ones.
func (s *Session) Files() []string {
	files, _ := s.store.List() // completion offers what could be listed
	return files
}

// Commands lists the prompt files.
func (s *Session) Commands() []event.Command { return s.commands.List() }

// Permissions describes what is allowed without asking.
func (s *Session) Permissions() []string { return s.controls.get().policy.Describe() }

// Blob returns a stored output or image.
func (s *Session) Blob(name string) ([]byte, error) { return s.log.blob(name) }

// Diff returns the redacted diff between two of the session's trees.
func (s *Session) Diff(from, to string) (string, error) {
	diff, err := s.store.Diff(from, to)
	return s.redactor.Text(diff), err
}

func (s *Session) nextID(kind string) string {
	return kind + strconv.FormatInt(s.lastID.Add(1), 10)
}
