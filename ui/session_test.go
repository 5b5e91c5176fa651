package ui

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/proofcage/proofcage/loop/event"
)

// recordedSession is an event.Session whose events a test writes, and which
// records what the screen submits.
type recordedSession struct {
	mu      sync.Mutex
	changed chan struct{}
	events  []event.Event
	live    event.Live
	output  map[string][]byte
	ops     []event.Op
	over    bool
}

func newRecordedSession() *recordedSession {
	return &recordedSession{changed: make(chan struct{}), output: map[string][]byte{}}
}

func (s *recordedSession) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await waits until ready, which runs under the lock, says yes.
func (s *recordedSession) await(ctx context.Context, ready func() bool) bool {
	for {
		s.mu.Lock()
		ok, changed := ready(), s.changed
		s.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (s *recordedSession) emit(events ...event.Event) {
	s.change(func() {
		for _, e := range events {
			if e.Seq = int64(len(s.events) + 1); e.Time.IsZero() {
				e.Time = time.Now()
			}
			s.events = append(s.events, e)
		}
	})
}

func (s *recordedSession) Submit(op event.Op) { s.change(func() { s.ops = append(s.ops, op) }) }

func (s *recordedSession) submitted(kinds ...event.OpKind) []event.Op {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.ops), func(op event.Op) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, op.Kind) || len(kinds) == 0 && op.Kind == event.OpResize
	})
}

func (s *recordedSession) Events(ctx context.Context, after int64) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		for next := int(after); ; next++ {
			var e event.Event
			s.await(ctx, func() bool {
				if next < len(s.events) {
					e = s.events[next]
				}
				return e.Seq > 0 || s.over
			})
			if e.Seq == 0 || !yield(e, nil) {
				return
			}
		}
	}
}

func (s *recordedSession) Live(ctx context.Context, after int64) (live event.Live, err error) {
	s.await(ctx, func() bool {
		live = s.live
		return live.Version > after
	})
	return live, ctx.Err()
}

func (s *recordedSession) Terminal(callID string, offset int64) ([]byte, int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.output[callID][offset:]), int64(len(s.output[callID]))
}

// Blob treats a call's ID as the name of its output.
func (s *recordedSession) Blob(name string) ([]byte, error) {
	data, _ := s.Terminal(name, 0)
	return data, nil
}

func (s *recordedSession) Diff(from, to string) (string, error) {
	switch from {
	case "lost":
		return "", errors.New("the checkpoint store is missing")
	case to:
		return "", nil
	}
	return totalDiff, nil
}

func (s *recordedSession) Files() []string {
	return []string{"README.md", "cart/cart.go", "cart/total.go", "cart/total_test.go", "docs/tax rules.md", "go.mod"}
}

func (s *recordedSession) Commands() []event.Command {
	return []event.Command{{Name: "review", Description: "Review the diff for mistakes"}}
}

func (s *recordedSession) Permissions() []string {
	return []string{"Mode pair: builds, tests and edits run unasked.", "Allowed for this session: git push origin"}
}
