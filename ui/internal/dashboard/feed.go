package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

const (
	// eventBatch is the most events between two frames. A resumed session
	// delivers thousands at once.
	eventBatch = 512
	// liveEvery is the least time between two live snapshots.
	liveEvery = 33 * time.Millisecond
)

// followEvents applies the session's events, and quits when they end. A
// SessionEnd event does not say that: a resumed session holds old ones.
func (m *Model) followEvents(ctx context.Context) {
	queue := make(chan event.Event, eventBatch)
	var failure error
	go func() {
		defer close(queue)
		for e, err := range m.env.Session.Events(ctx, 0) {
			if failure = err; err != nil {
				return
			}
			select {
			case queue <- e:
			case <-ctx.Done():
				return
			}
		}
	}()
	var next func() pane.Then
	next = func() pane.Then {
		first, open := <-queue
		if !open {
			return func() {
				m.Err = failure
				m.env.Run(tea.Quit)
			}
		}
		batch := []event.Event{first}
		for range len(queue) {
			batch = append(batch, <-queue)
		}
		return func() {
			m.Apply(batch)
			m.env.Load(next)
		}
	}
	m.env.Load(next)
}

func (m *Model) followLive(ctx context.Context, after int64) {
	m.env.Load(func() pane.Then {
		live, err := m.env.Session.Live(ctx, after)
		return func() {
			// An error means that the session is over, which the events show.
			if err == nil {
				m.sample(live)
				m.env.After(liveEvery, func() { m.followLive(ctx, live.Version) })
			}
		}
	})
}

type sessionRecord struct {
	event.Session
	ctx context.Context
}

func (r sessionRecord) Event(seq int64) (event.Event, error) {
	for e, err := range r.Events(r.ctx, seq-1) {
		return e, err
	}
	return event.Event{}, errNoEvent(seq)
}

type replayRecord struct {
	event.Archive
	events []event.Event
}

func (r replayRecord) Event(seq int64) (event.Event, error) {
	i, found := slices.BinarySearchFunc(r.events, seq, func(e event.Event, seq int64) int { return cmp.Compare(e.Seq, seq) })
	if !found {
		return event.Event{}, errNoEvent(seq)
	}
	return r.events[i], nil
}

func errNoEvent(seq int64) error { return fmt.Errorf("the session's log has no event %d", seq) }
