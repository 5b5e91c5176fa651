// Package player plays recorded events into the dashboard, with pause, step, speed
// and jumps. It has no session, so nothing in a replay can run or change.
package player

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// The pause between events is the recorded one, kept within what is worth watching.
const (
	shortestPause = 60 * time.Millisecond
	longestPause  = 2 * time.Second
	slowest       = 0.25
	fastest       = 64
)

// Screen is what the player plays into.
type Screen interface {
	Apply(events []event.Event)
	// Reset forgets every event.
	Reset()
}

// Player is the transport, in the place of the prompt.
type Player struct {
	env    *pane.Env
	screen Screen
	events []event.Event
	// shown counts the events that the screen has.
	shown  int
	paused bool
	speed  float64
	// timer tells the one pending tick from those that a key has overtaken.
	timer int
}

// New returns a player that has begun to play.
func New(env *pane.Env, screen Screen, events []event.Event) *Player {
	p := &Player{env: env, screen: screen, events: events, speed: 1}
	p.seek(1)
	return p
}

func (p *Player) seek(to int) {
	to = min(max(to, 1), len(p.events))
	if to < p.shown {
		p.screen.Reset()
		p.shown = 0
	}
	p.screen.Apply(p.events[p.shown:to])
	p.shown = to
	p.timer++
	if p.paused || p.atEnd() {
		return
	}
	timer, pause := p.timer, min(max(p.events[to].Time.Sub(p.events[to-1].Time), shortestPause), longestPause)
	p.env.After(time.Duration(float64(pause)/p.speed), func() {
		if p.timer == timer {
			p.seek(p.shown + 1)
		}
	})
}

func (p *Player) atEnd() bool { return p.shown == len(p.events) }

func (p *Player) pauseAt(to int) {
	p.paused = true
	p.seek(to)
}

func (p *Player) jump(kind event.Type, name string) {
	i := slices.IndexFunc(p.events[p.shown:], func(e event.Event) bool { return e.Type == kind })
	if i < 0 {
		p.env.Flash("There is no later " + name + ".")
		return
	}
	to := p.shown + i + 1
	// An approval is shown as the operator saw it, with its rehearsal.
	if to < len(p.events) && p.events[to].Type == event.Rehearsed {
		to++
	}
	p.pauseAt(to)
}

// Key implements pane.Pane.
func (p *Player) Key(key tea.KeyPressMsg) {
	switch {
	case keys.Play.Matches(key) && p.atEnd():
		p.paused = false
		p.seek(1)
	case keys.Play.Matches(key):
		p.paused = !p.paused
		p.seek(p.shown)
	case keys.StepForward.Matches(key):
		p.pauseAt(p.shown + 1)
	case keys.StepBack.Matches(key):
		p.pauseAt(p.shown - 1)
	case keys.Top.Matches(key):
		p.pauseAt(1)
	case keys.Bottom.Matches(key):
		p.pauseAt(len(p.events))
	case keys.Faster.Matches(key):
		p.speed = min(p.speed*2, fastest)
		p.seek(p.shown)
	case keys.Slower.Matches(key):
		p.speed = max(p.speed/2, slowest)
	case keys.NextAlert.Matches(key):
		p.jump(event.Alerted, "alert")
	case keys.NextApproval.Matches(key):
		p.jump(event.Asked, "approval")
	case keys.NextVerdict.Matches(key):
		p.jump(event.Verified, "verdict")
	case keys.Leave.Matches(key):
		p.env.Run(tea.Quit)
	}
}

// Hints implements pane.Pane.
func (p *Player) Hints() []keys.Binding {
	play := keys.Play
	if p.paused || p.atEnd() {
		play = play.As("play")
	}
	return []keys.Binding{play, {Keys: "←→", Hint: "step"}, {Keys: "+-", Hint: "speed"},
		keys.NextAlert, keys.NextApproval, keys.NextVerdict, keys.Leave, keys.Focus, keys.Help}
}

// Height is how many lines the transport takes.
func (p *Player) Height(int, bool) int { return 3 }

// View implements pane.Pane.
func (p *Player) View(width, height int, focused bool) []string {
	t, room := p.env.Theme, max(width-paint.BoxMargin, 0)
	state := "playing"
	if p.atEnd() {
		state = "at the end"
	} else if p.paused {
		state = "paused"
	}
	frame := paint.Frame{Title: t.Bold("Replay") + " " + t.Accent(fmt.Sprintf("%s · %g×", state, p.speed))}
	if focused {
		frame.Ink = t.Accent
	}
	done := 0
	if p.shown > 0 {
		last := p.events[p.shown-1]
		done = room * p.shown / len(p.events)
		frame.Status = t.Dim(fmt.Sprintf("%s · %s · %d/%d", event.Line(string(last.Type)), last.Time.Local().Format(time.TimeOnly), p.shown, len(p.events)))
	}
	return t.Box(frame, []string{t.Accent(strings.Repeat("━", done)) + t.Rule(strings.Repeat("─", room-done))}, width, height)
}
