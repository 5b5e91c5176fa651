package dashboard

import (
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// longTurn is how long a turn takes before its operator has likely looked away.
const longTurn = 30 * time.Second

// notifier tells an operator who looked away that they are needed.
type notifier struct {
	env *pane.Env
	// method is "bell", "terminal" or "off".
	method string
	// since is when the screen opened. Events from before that are history.
	since, turnBegan time.Time
	away             bool
}

func (n *notifier) apply(e event.Event) {
	switch {
	case e.Time.Before(n.since):
	case e.Ask != nil:
		n.ring("Waiting for you: " + e.Ask.Rule)
	case e.Type == event.Prompt && e.Agent == "":
		n.turnBegan = e.Time
	case e.Type == event.TurnEnd && e.Outcome != event.OutcomeInterrupted && (n.away || e.Time.Sub(n.turnBegan) > longTurn):
		n.ring("Turn ended: " + string(e.Outcome))
	}
}

func (n *notifier) ring(text string) {
	if n.method == "off" {
		return
	}
	// The bell goes too, since not every terminal shows notifications.
	n.env.Run(tea.Raw("\a"))
	if n.method == "terminal" {
		n.env.Run(tea.Notify("proofcage", event.Line(text)))
	}
}
