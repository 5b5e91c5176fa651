package loop

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/incident"
	"github.com/proofcage/proofcage/loop/internal/prompt"
	"github.com/proofcage/proofcage/loop/internal/redact"
	"github.com/proofcage/proofcage/loop/journal"
	"github.com/proofcage/proofcage/loop/model"
)

// recentEvents is how many are kept in memory. A reader that is further behind
// reads the journal, so memory stays flat however long a session runs.
const recentEvents = 256

// eventLog is the one way by which anything is known to have happened: an event
// is redacted, appended to the journal, folded, and only then shown.
type eventLog struct {
	stateDir string
	journal  *journal.Writer
	redactor *redact.Redactor
	// onHalt is called without the lock, and onFailure with it.
	onHalt    func(event.Halt)
	onFailure func(error)

	mu            sync.Mutex
	folded        event.State
	conversations map[string]*prompt.Conversation
	watcher       *incident.Watcher
	recent        []event.Event
	// ended is about this run. The folded phase may still be that of the one before.
	ended  bool
	beacon beacon
}

// emit returns the event as it was logged.
func (l *eventLog) emit(e event.Event) event.Event {
	e = redacted(l.redactor, e)
	var halt *event.Halt
	l.write(func() error {
		e.Time = time.Now().UTC()
		err := l.journal.Append(&e)
		if err != nil {
			// The screen is still told how the session ends.
			e.Seq = l.folded.Seq + 1
			if e.Outcome != "" {
				e.Outcome, e.Text = event.OutcomeError, logFailure(err).Error()
			}
		}
		halt = l.fold(e)
		if len(l.recent) == 2*recentEvents {
			l.recent = slices.Clone(l.recent[recentEvents:])
		}
		l.recent, l.ended = append(l.recent, e), l.ended || e.Type == event.SessionEnd
		l.beacon.wake()
		return err
	})
	if halt != nil {
		l.onHalt(*halt)
	}
	return e
}

func (l *eventLog) fold(e event.Event) *event.Halt {
	l.folded.Apply(e)
	if conversation := l.conversations[e.Agent]; conversation != nil {
		conversation.Apply(e)
	}
	return l.watcher.Observe(e)
}

// write stops the session if the journal fails: what cannot be logged does not run.
func (l *eventLog) write(action func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := action(); err != nil {
		l.onFailure(logFailure(err))
	}
}

func logFailure(err error) error {
	return fmt.Errorf("the session's log cannot be written, so nothing more runs: %w", err)
}

func (l *eventLog) sync() { l.write(l.journal.Sync) }
func (l *eventLog) sign() { l.write(l.journal.Sign) }

func (l *eventLog) putBlob(data []byte) string {
	name, err := l.journal.PutBlob(data)
	l.write(func() error { return err })
	return name
}

func (l *eventLog) blob(name string) ([]byte, error) {
	return journal.ReadBlob(l.stateDir, l.journal.ID(), name)
}

// state returns a copy whose Steps only the session's worker may read.
func (l *eventLog) state() event.State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.folded
}

func (l *eventLog) steps() int { return len(l.state().Steps) }

func (l *eventLog) openConversation(agent string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conversations[agent] = prompt.NewConversation(l.blob, l.folded.Setup.ContextWindow)
}

func (l *eventLog) closeConversation(agent string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.conversations, agent)
}

func (l *eventLog) messages(agent string) []model.Message {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conversations[agent].Messages()
}

func (l *eventLog) planCompaction(agent string, window, keep int) (prompt.Compaction, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.conversations[agent].PlanCompaction(window, keep)
}

// Events yields every event after the given Seq, and waits for more until the
// session has ended or ctx is done.
func (s *Session) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		l, cursor := s.log, after
		for {
			l.mu.Lock()
			recent, last, ended, changed := l.recent, l.folded.Seq, l.ended, l.beacon.next()
			l.mu.Unlock()
			for e, err := range l.between(cursor, last, recent) {
				if !yield(e, err) || err != nil {
					return
				}
			}
			cursor = max(cursor, last)
			if ended {
				<-s.done // so that a caller who has seen the end finds the record signed
				return
			}
			select {
			case <-changed:
			case <-ctx.Done():
				return
			}
		}
	}
}

// between yields the events in (after, last], from the journal as far as they
// are no longer in recent, which ends at last.
func (l *eventLog) between(after, last int64, recent []event.Event) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		onDisk := last - int64(len(recent))
		if after < onDisk {
			for e, err := range journal.Read(l.stateDir, l.journal.ID(), after) {
				if !yield(e, err) || err != nil {
					return
				}
				if e.Seq >= onDisk {
					break
				}
			}
		}
		for _, e := range recent[min(max(after-onDisk, 0), int64(len(recent))):] {
			if !yield(e, nil) {
				return
			}
		}
	}
}

func (s *Session) notice(level, format string, args ...any) {
	s.log.emit(event.Event{Type: event.Notice, Level: level, Text: fmt.Sprintf(format, args...)})
}

func (s *Session) warn(problems []error) {
	for _, problem := range problems {
		s.notice("warning", "%v", problem)
	}
}
