package loop

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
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

// notifyGrace is how long a session's end waits for an incident to be delivered.
const notifyGrace = 10 * time.Second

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
	options := JailOptions(s.config)
	options.Backing = s.options.Backing
	if s.box, err = jail.Open(ctx, options); errors.Is(err, jail.ErrRefused) {
		return err
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrJail, err)
	}
	if s.store, err = openCheckpoints(s.config, cmp.Or(s.options.Backing, s.config.Workspace), s.box.Files()); err != nil {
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
		writer, s.past.note, err = journal.Resume(s.config.Dirs.State, s.options.Resume)
	}
	if err != nil {
		return err
	}
	s.redactor = redact.New(writer.Key(), slices.Concat(s.box.Files().Secrets(), secretsOf(s.config)))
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

func (s *Session) takeOps() {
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
	s.controls.set(func(c *controls) { c.stopTask = stopTask })
	defer s.budget.Work()()
	switch next, ok := s.work.pop(); {
	case !ok:
	case next.run != nil:
		next.run(ctx)
	default:
		s.deliver(next.prompt)
		s.turn(ctx)
	}
}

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
	if s.past.note != "" {
		s.notice("warning", "%s", s.past.note)
	}
	for _, warning := range s.options.Warnings {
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
	options := JailOptions(s.config)
	options.Backing = s.options.Backing
	s.servers, unconnected = mcp.Connect(s.ctx, s.config, options)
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
		return event.OutcomeError, cause.Error()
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
			return event.OutcomeUnverified, "files changed after the last verdict"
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
