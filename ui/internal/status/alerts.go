package status

import (
	"fmt"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/pager"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// Alerts lists what the jail and the policy refused or noticed, newest first.
type Alerts struct {
	env      *pane.Env
	openCall func(callID string) bool
	list     []alert
	cursor   int
}

type alert struct {
	event.Alert
	callID string
	at     time.Time
}

// NewAlerts returns the pane. openCall opens an alert's call, if it has one.
func NewAlerts(env *pane.Env, openCall func(callID string) bool) *Alerts {
	return &Alerts{env: env, openCall: openCall}
}

// Apply adds an event's alert.
func (a *Alerts) Apply(e event.Event) {
	if e.Alert != nil {
		a.list = append(a.list, alert{*e.Alert, e.CallID, e.Time})
	}
}

// Count is the number of alerts.
func (a *Alerts) Count() int { return len(a.list) }

// Height is how many lines the pane would like.
func (a *Alerts) Height() int { return max(2*len(a.list), 1) + 2 }

func (a *Alerts) nth(i int) alert { return a.list[len(a.list)-1-i] }

func (al alert) head(t *paint.Theme) string {
	ink := t.Warn
	if al.Escape || al.Secret || al.Code == event.AlertViolation {
		ink = t.Bad
	}
	return t.Dim(al.at.Local().Format("15:04")) + " " + ink(al.Label())
}

// Key implements pane.Pane.
func (a *Alerts) Key(key tea.KeyPressMsg) {
	a.cursor = keys.Moved(key, a.cursor, len(a.list))
	if !keys.Open.Matches(key) || len(a.list) == 0 {
		return
	}
	if al := a.nth(a.cursor); !a.openCall(al.callID) {
		a.env.Open(pager.New(a.env, event.Line(al.Code), func(t *paint.Theme, width int) []string {
			return append([]string{al.head(t)}, paint.Verbatim(t.Plain, al.Detail, width)...)
		}))
	}
}

// Hints implements pane.Pane.
func (a *Alerts) Hints() []keys.Binding {
	return []keys.Binding{keys.Move, keys.Open, keys.Focus.As("next pane"), keys.Interrupt.As("back")}
}

// View implements pane.Pane.
func (a *Alerts) View(width, height int, focused bool) []string {
	t := a.env.Theme
	frame := paint.Frame{Title: t.Bold("Alerts"), Focused: focused}
	if len(a.list) == 0 {
		return t.Box(frame, []string{t.Dim("None.")}, width, height)
	}
	if !focused {
		a.cursor = 0
	}
	var lines []string
	fit := max((height-2)/2, 1)
	for i := max(a.cursor-fit+1, 0); i < len(a.list) && len(lines) < height-2; i++ {
		gutter := ""
		if focused {
			gutter = t.Pointer(i == a.cursor)
		}
		lines = append(lines, paint.Hang(gutter, []string{a.nth(i).head(t), "      " + paint.Brief(a.nth(i).Detail)})...)
	}
	frame.Status = t.Badge(t.Warn, fmt.Sprint(len(a.list)))
	return t.Box(frame, lines, width, height)
}

// Strip is the latest alert on one line, for a narrow screen.
func (a *Alerts) Strip(width int) string {
	t, latest := a.env.Theme, a.nth(0)
	return paint.Spread(latest.head(t)+"  "+paint.Brief(latest.Detail), t.Badge(t.Warn, fmt.Sprint(len(a.list))), width)
}
