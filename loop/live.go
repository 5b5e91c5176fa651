package loop

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/proofcage/proofcage/loop/event"
)

// keptTerminals is how many ended commands' output can still be drained by a screen.
const keptTerminals = 2

// beacon wakes whoever waits for the next change. It costs nothing while nobody does.
type beacon struct{ waiters chan struct{} }

func (b *beacon) next() <-chan struct{} {
	if b.waiters == nil {
		b.waiters = make(chan struct{})
	}
	return b.waiters
}

func (b *beacon) wake() {
	if b.waiters != nil {
		close(b.waiters)
		b.waiters = nil
	}
}

// live holds what changes too fast to be logged.
type live struct {
	mu             sync.Mutex
	now            event.Live
	running, ended []*command
	beacon         beacon
}

func (l *live) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.now.Version++
	l.beacon.wake()
}

func (l *live) changed() { l.update(func() {}) }

func (l *live) setReply(agent, text, reasoning string) {
	l.update(func() { l.now.Agent, l.now.Text, l.now.Reasoning = agent, text, reasoning })
}

func (l *live) setVerdict(v *event.Verdict) { l.update(func() { l.now.Verdict = v }) }

// setStale wakes nobody when nothing changed, so that an idle screen is not redrawn.
func (l *live) setStale(stale bool) {
	l.mu.Lock()
	same := l.now.Stale == stale
	l.mu.Unlock()
	if !same {
		l.update(func() { l.now.Stale = stale })
	}
}

func (l *live) add(c *command) { l.update(func() { l.running = append(l.running, c) }) }

func (l *live) remove(c *command) {
	l.update(func() {
		l.running = slices.DeleteFunc(l.running, func(other *command) bool { return other == c })
		l.ended = append(slices.Delete(l.ended, 0, max(0, len(l.ended)-keptTerminals+1)), c)
	})
}

func (l *live) commands() []*command {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.running)
}

func (l *live) find(id string) *command {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range slices.Concat(l.running, l.ended) {
		if c.id == id {
			return c
		}
	}
	return nil
}

func (l *live) cancelCommands() {
	for _, c := range l.commands() {
		c.cancel()
	}
}

// Live waits for a snapshot newer than the given version. While a command runs
// there is one at least for each sample of its telemetry.
func (s *Session) Live(ctx context.Context, after int64) (event.Live, error) {
	l := &s.live
	for {
		l.mu.Lock()
		now, running, changed := l.now, slices.Clone(l.running), l.beacon.next()
		l.mu.Unlock()
		if now.Version > after {
			for _, c := range running {
				now.Running = append(now.Running, c.sample())
			}
			now.Queued, now.Holding = s.work.typed(), s.controls.get().holding
			return redacted(s.redactor, now), nil
		}
		var sample <-chan time.Time
		if len(running) > 0 {
			sample = time.After(sampleEvery)
		}
		select {
		case <-changed:
		case <-sample:
			l.changed()
		case <-ctx.Done():
			return event.Live{}, ctx.Err()
		}
	}
}

// Terminal returns a command's redacted output from an offset on, and the next offset.
func (s *Session) Terminal(callID string, offset int64) ([]byte, int64) {
	if c := s.live.find(callID); c != nil {
		return c.output.Read(offset)
	}
	return nil, offset
}
