package loop

import (
	"context"
	"sync"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/model"
	"github.com/proofcage/proofcage/loop/policy"
)

// smallestWindow is the least context, in tokens, that a session plans for.
const smallestWindow = 2000

// controls are what the operator can change while the model works.
type controls struct {
	mode     string
	policy   *policy.Policy
	model    model.Model
	settings config.Model
	// overflowedAt is the size of a request that the server refused as too long.
	overflowedAt int
	size         jail.Size
	holding      bool

	// stopTask ends what the worker is doing.
	stopTask context.CancelCauseFunc
	// stopChecks and skipCheck are set while the verifier runs.
	stopChecks     context.CancelFunc
	skipCheck      chan struct{}
	checksReadOnly bool
}

// window is the context's size in tokens, as far as it is known.
func (c controls) window() int {
	if c.overflowedAt > 0 {
		return c.overflowedAt
	}
	return max(c.settings.ContextWindow, smallestWindow)
}

type guardedControls struct {
	mu      sync.Mutex
	current controls
}

func (g *guardedControls) get() controls {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.current
}

func (g *guardedControls) set(change func(*controls)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change(&g.current)
}
