package loop

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/spool"
	"github.com/proofcage/proofcage/loop/internal/tools"
)

// command is something that runs in the jail and shows in the terminal pane: a
// call, a job, or the verifier's checks.
type command struct {
	id         string
	agent      *agent
	background bool
	output     *spool.Spool
	cancel     context.CancelFunc
	// input carries keys to the process, so that one that does not read holds nobody up.
	input chan []byte
	typed atomic.Bool
	// done is closed once result and blob are set.
	done   chan struct{}
	result *event.Result
	blob   string

	mu      sync.Mutex
	title   string
	process jail.Process
	started time.Time
	sampled time.Time
	usage   jail.Usage
}

const (
	sampleEvery  = 200 * time.Millisecond
	inputBacklog = 256
)

// specOf is the jail that a call was given. It goes by what the log holds, so
// that a replay builds the same one.
func specOf(call *event.Call, command *tools.Command) jail.Spec {
	spec := command.Spec
	spec.ReadOnly, spec.WriteGit = call.ReadOnly, call.WriteGit && !call.ReadOnly
	spec.Tier = cmp.Or(spec.Tier, jail.Tier(call.Tier))
	if call.Operator || command.Background {
		spec.Streams = jail.OneTerminal
	}
	return spec
}

// runCommand returns the event that ends a command's call.
func (s *Session) runCommand(ctx context.Context, c *plannedCall) event.Event {
	if c.action.Command.Background {
		return s.startJob(ctx, c)
	}
	running, err := s.start(ctx, c)
	if err != nil {
		return event.Event{Result: event.NotRun(string(jail.StatusJailError), err.Error())}
	}
	<-running.done
	return running.end()
}

// end is the event for a command that has ended, less its type.
func (c *command) end() event.Event {
	return event.Event{Result: c.result, Output: c.blob, Typed: c.typed.Load()}
}

func (s *Session) start(ctx context.Context, c *plannedCall) (*command, error) {
	ctx, running := s.newCommand(ctx, c.id, c.agent)
	running.background = c.action.Command.Background

	spec := specOf(c.describe(), c.action.Command)
	spec.Size, spec.Stdout, spec.Stderr = s.controls.get().size, running.output, running.output
	spec.Unattended = s.options.Headless && !running.background
	spec.Grant, spec.OnAlert = s.grant(c.agent, c.id, rights{Decision: c.decision}), s.onAlert(c.agent.name, c.id)
	process, err := s.box.Start(ctx, spec)
	if err != nil {
		running.cancel()
		return nil, err
	}
	running.attach(c.action.Title, process)
	s.live.add(running)
	if s.ctx.Err() != nil {
		running.cancel()
	}
	go func() { s.finish(running, resultOf(process.Wait())) }()
	return running, nil
}

func (s *Session) newCommand(ctx context.Context, id string, a *agent) (context.Context, *command) {
	c := &command{
		id: id, agent: a, output: spool.New(s.redactor, s.live.changed),
		input: make(chan []byte, inputBacklog), done: make(chan struct{}),
	}
	ctx, c.cancel = context.WithCancel(ctx)
	go func() {
		for {
			select {
			case keys := <-c.input:
				if process := c.current(); process != nil {
					_, _ = process.Write(keys) // a command that has just ended takes none
				}
			case <-ctx.Done():
				return
			}
		}
	}()
	return ctx, c
}

// finish stores a command's output beside the log, and takes it off the screen.
func (s *Session) finish(c *command, result *event.Result) {
	c.cancel()
	c.result = result
	if output := c.output.All(); len(output) > 0 {
		c.blob = s.log.putBlob(output)
	}
	s.live.remove(c)
	close(c.done)
}

func resultOf(r jail.Result) *event.Result {
	result := &event.Result{
		Status: string(r.Status), ExitCode: r.ExitCode, Stdout: r.Stdout, Stderr: r.Stderr, TimedOut: r.TimedOut,
		Truncated: r.Truncated, SecurityAlert: r.SecurityAlert, Alerts: []event.Alert{},
		CPUMillis: r.CPUMillis, PeakMemoryBytes: r.PeakMemoryBytes, WallMillis: r.WallMillis, Hint: r.Hint,
	}
	for _, alert := range r.Alerts {
		result.Alerts = append(result.Alerts, alertOf(alert))
	}
	return result
}

func (c *command) attach(title string, process jail.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.title, c.process, c.started, c.sampled = title, process, time.Now(), time.Time{}
}

func (c *command) current() jail.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.process
}

// send reports false if the command has left too much input unread.
func (c *command) send(keys string) bool {
	c.typed.Store(true)
	select {
	case c.input <- []byte(keys):
		return true
	default:
		return false
	}
}

func (c *command) sample() event.Running {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.process != nil && time.Since(c.sampled) >= sampleEvery {
		c.usage, c.sampled = c.process.Usage(), time.Now()
	}
	return event.Running{
		CallID: c.id, Command: c.title, Background: c.background, Started: c.started,
		CPUMillis: c.usage.CPUMillis, MemoryBytes: c.usage.MemoryBytes, PeakMemoryBytes: c.usage.PeakMemoryBytes,
		Processes: c.usage.Processes, AwaitingInput: c.usage.AwaitingInput,
	}
}

func (c *command) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// wait returns when the command has ended, the time is up or ctx is done.
func (c *command) wait(ctx context.Context, limit time.Duration) {
	select {
	case <-c.done:
	case <-ctx.Done():
	case <-time.After(limit):
	}
}
