package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/prompt"
)

const (
	maxJobs = 8
	// maxEndedJobs is how many can still be read after they have ended.
	maxEndedJobs = 8
	maxJobRead   = 16 << 10
	// jobSettles is how long a job gets to fail at once, or to answer its input.
	jobSettles = 500 * time.Millisecond
)

// job is a background command. Only the session's worker touches the list of them.
type job struct {
	*command
	// widened marks one that holds more rights than an unflagged command.
	widened bool
	read    int64
	// logged is closed once the job's end is in the log.
	logged chan struct{}
}

func (s *Session) startJob(ctx context.Context, c *plannedCall) event.Event {
	ended := 0
	for i, j := range slices.Backward(s.jobs) {
		if j.ended() {
			if ended++; ended > maxEndedJobs {
				<-j.logged
				s.jobs = slices.Delete(s.jobs, i, i+1)
			}
		}
	}
	if len(s.jobs)-min(ended, maxEndedJobs) >= maxJobs {
		return event.Event{Result: event.NotRun(event.StatusRejected, fmt.Sprintf("%d jobs are running, which is the limit: stop one first", maxJobs))}
	}
	// A job outlives its turn, and ends with the session.
	running, err := s.start(s.ctx, c)
	if err != nil {
		return event.Event{Result: event.NotRun(string(jail.StatusJailError), err.Error())}
	}
	if running.wait(ctx, jobSettles); running.ended() {
		return running.end()
	}

	d := c.decision
	j := &job{command: running, widened: d.Network || d.GitCredentials || d.WriteGit, logged: make(chan struct{})}
	s.jobs = append(s.jobs, j)
	result := event.NotRun(event.StatusRunning, "")
	result.Job, result.Stdout = j.id, j.unread()
	c.afterResult = func() {
		go func() {
			defer close(j.logged)
			<-j.done
			end := j.end()
			end.Type = event.JobEnded
			s.emitFor(c, end)
		}()
	}
	return event.Event{Result: result}
}

// stopJobs ends the chosen jobs, and waits until that is logged.
func (s *Session) stopJobs(chosen func(*command) bool) {
	for _, j := range s.jobs {
		if chosen(j.command) {
			j.cancel()
			<-j.logged
		}
	}
}

func (j *job) unread() string {
	text, skipped, next := j.output.Since(j.read, maxJobRead)
	j.read = next
	if text = jail.CleanText([]byte(text)); skipped > 0 {
		return fmt.Sprintf("[%d bytes left out]\n%s", skipped, text)
	}
	return text
}

func (j *job) state() string {
	if j.ended() {
		return strings.TrimSpace(fmt.Sprintf("%s has ended: %s, exit code %d. %s", j.id, j.result.Status, j.result.ExitCode, j.result.Hint))
	}
	now := j.sample()
	state := fmt.Sprintf("%s has been running for %s", j.id, time.Since(now.Started).Round(time.Millisecond))
	if now.AwaitingInput {
		state += ", and waits for input"
	}
	return state + "."
}

// agentJobs gives the job tool one agent's jobs, and no other's.
type agentJobs struct {
	s *Session
	a *agent
}

func (t agentJobs) List() string {
	var lines []string
	for _, j := range t.s.jobs {
		if j.agent == t.a {
			lines = append(lines, j.state()+" "+prompt.Clip(j.sample().Command, 200))
		}
	}
	if len(lines) == 0 {
		return "There are no jobs."
	}
	return strings.Join(lines, "\n")
}

func (t agentJobs) Read(ctx context.Context, id string, wait time.Duration) (string, error) {
	return t.drive(ctx, id, wait, func(*job) error { return nil })
}

func (t agentJobs) Write(ctx context.Context, id, input string) (string, error) {
	return t.drive(ctx, id, jobSettles, func(j *job) error {
		switch {
		case j.ended():
			return errors.New(j.state())
		case j.widened:
			return errors.New("this job was given the network or git for its command alone, so it takes no input from you")
		case !j.send(input):
			return errors.New("the job is not reading its input")
		}
		return nil
	})
}

func (t agentJobs) Stop(ctx context.Context, id string) (string, error) {
	return t.drive(ctx, id, 0, func(j *job) error {
		t.s.stopJobs(func(c *command) bool { return c == j.command })
		return nil
	})
}

func (t agentJobs) drive(ctx context.Context, id string, wait time.Duration, act func(*job) error) (string, error) {
	for _, j := range t.s.jobs {
		if j.id == id && j.agent == t.a {
			if err := act(j); err != nil {
				return "", err
			}
			j.wait(ctx, wait)
			return j.state() + "\n" + j.unread(), nil
		}
	}
	return "", fmt.Errorf("there is no job %.40q. %s", id, t.List())
}
