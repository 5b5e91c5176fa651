// Package dashboard is the root of the screen. It routes messages, moves the
// focus and lays the panes out; it never draws a pane's content or waits for I/O.
package dashboard

import (
	"context"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/approval"
	"github.com/proofcage/proofcage/ui/internal/conversation"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
	"github.com/proofcage/proofcage/ui/internal/player"
	"github.com/proofcage/proofcage/ui/internal/prompt"
	"github.com/proofcage/proofcage/ui/internal/status"
	"github.com/proofcage/proofcage/ui/internal/terminal"
	"github.com/proofcage/proofcage/ui/internal/timeline"
	"github.com/proofcage/proofcage/ui/internal/verdict"
)

// home is the pane at the bottom: the prompt, or a replay's transport.
type home interface {
	pane.Pane
	Height(width int, focused bool) int
}

// Model is the dashboard.
type Model struct {
	// New says that the operator asked for a new session.
	New bool
	// Err says why the session's events could not be read.
	Err error

	env          *pane.Env
	header       *status.Header
	conversation *conversation.Pane
	terminal     *terminal.Pane
	sandbox      *status.Sandbox
	verifier     *verdict.Pane
	alerts       *status.Alerts
	dialog       *approval.Dialog
	// prompt is nil in a replay.
	prompt *prompt.Pane
	home   home

	focus         pane.Pane
	placed        []placement
	width, height int
	notifier      notifier
	ticking       bool
	mouseOff      bool
	quitAskedAt   time.Time
	erasedAt      time.Time
	// modeAsked is the mode that the operator chose last, until the session confirms one.
	modeAsked string
	// ended holds the calls whose last result is in the log.
	ended map[string]bool
}

// Live returns the dashboard of the environment's session.
func Live(ctx context.Context, env *pane.Env, historyFile, notify string) *Model {
	env.Record = sessionRecord{env.Session, ctx}
	m := newModel(ctx, env)
	m.notifier = notifier{env: env, method: notify, since: time.Now()}
	m.prompt = prompt.New(env, historyFile, m.send)
	m.home, m.focus = m.prompt, m.prompt
	m.followEvents(ctx)
	m.followLive(ctx, -1)
	return m
}

// Replay returns a dashboard that plays recorded events.
func Replay(ctx context.Context, env *pane.Env, events []event.Event, archive event.Archive) *Model {
	env.Record = replayRecord{archive, events}
	m := newModel(ctx, env)
	m.notifier = notifier{env: env, method: "off"}
	m.home = player.New(env, m, events)
	m.focus = m.home
	return m
}

func newModel(ctx context.Context, env *pane.Env) *Model {
	m := &Model{env: env, terminal: terminal.New(ctx, env)}
	m.Reset()
	return m
}

// Reset implements player.Screen.
func (m *Model) Reset() {
	env := m.env
	env.State, m.focus, m.ended = event.State{}, m.home, map[string]bool{}
	m.terminal.Show("", "")
	m.header, m.conversation, m.verifier = status.NewHeader(env), conversation.New(env), verdict.New(env)
	m.sandbox, m.alerts = status.NewSandbox(env, m.terminal), status.NewAlerts(env, m.conversation.OpenCall)
	m.dialog = approval.New(env, func(text string) {
		m.focus = m.prompt
		m.prompt.Paste(text)
	})
}

// Apply implements player.Screen.
func (m *Model) Apply(events []event.Event) {
	for _, e := range events {
		m.env.State.Apply(e)
		if e.Type == event.Compaction || e.Type == event.Notice || e.Type == event.TurnEnd {
			m.env.Compacting = false
		}
		if e.Result != nil && e.Result.Status != event.StatusRunning {
			m.ended[e.CallID] = true
		}
		m.header.Apply(e)
		m.conversation.Apply(e)
		m.terminal.Apply(e)
		m.sandbox.Apply(e)
		m.alerts.Apply(e)
		m.notifier.apply(e)
		if page, ok := m.env.Page().(*timeline.Page); ok {
			page.Apply(e)
		}
		if e.Setup != nil && e.Setup.Mode == m.modeAsked || e.Type == event.Notice {
			m.modeAsked = ""
		}
	}
	m.dropEnded()
	m.conversation.LoadPreviews()
	// A question takes the keyboard, but not from someone who is writing.
	if m.dialog.Sync() && m.prompt != nil && m.prompt.Empty() && m.focus != m.terminal {
		m.focus = m.dialog
	}
}

func (m *Model) sample(live event.Live) {
	m.env.Live = live
	m.dropEnded()
	if m.terminal.Sample() {
		m.notifier.ring("A command waits for input")
	}
	m.sandbox.Sample()
}

// dropEnded corrects a live snapshot that lags behind the log. A command that
// still seemed to run would keep the keyboard, and show its last output twice.
func (m *Model) dropEnded() {
	m.env.Live.Running = slices.DeleteFunc(slices.Clone(m.env.Live.Running), func(r event.Running) bool { return m.ended[r.CallID] })
}

// Init implements tea.Model.
func (m *Model) Init() tea.Cmd { return m.env.Commands() }

// Update implements tea.Model.
func (m *Model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.env.Update(msg)
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		m.key(msg)
	case tea.PasteMsg:
		m.paste(msg.Content)
	case tea.MouseWheelMsg:
		m.wheel(msg)
	case tea.MouseClickMsg:
		m.click(msg)
	case tea.FocusMsg:
		m.notifier.away = false
	case tea.BlurMsg:
		m.notifier.away = true
	}
	m.settleFocus()
	if m.width > 0 {
		m.terminal.Resize(m.terminalSize())
	}
	m.animate()
	return m, m.env.Commands()
}

// animate keeps the spinners turning, and sets no timer while nothing works.
func (m *Model) animate() {
	if !m.ticking && m.env.Session != nil && m.env.Busy() && !m.dialog.Open() {
		m.ticking = true
		m.env.After(paint.SpinnerStep, func() { m.ticking = false })
	}
}
