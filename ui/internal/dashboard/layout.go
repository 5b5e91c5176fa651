package dashboard

import (
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
	"github.com/proofcage/proofcage/ui/internal/timeline"
	"github.com/proofcage/proofcage/ui/internal/verdict"
)

const (
	smallestWidth, smallestHeight = 40, 12
	// From wideFrom columns on there is a side column. Below, its panes are strips.
	wideFrom = 110
	// smallestPane is a box with one line in it.
	smallestPane = 3
)

// placement is where a pane was drawn, for the mouse.
type placement struct {
	pane                pane.Pane
	x, y, width, height int
}

// View implements tea.Model.
func (m *Model) View() tea.View {
	view := tea.View{AltScreen: true, ReportFocus: true, WindowTitle: m.title(), Content: strings.Join(m.lines(), "\n")}
	if !m.mouseOff {
		view.MouseMode = tea.MouseModeCellMotion
	}
	return view
}

func (m *Model) title() string {
	title := "proofcage"
	if workspace := m.env.State.Setup.Workspace; workspace != "" {
		title += ": " + event.Line(filepath.Base(workspace))
	}
	if m.dialog.Open() || m.terminal.Waiting() {
		title += " (waiting for you)"
	}
	return title
}

func (m *Model) lines() []string {
	m.placed = m.placed[:0]
	if m.width == 0 {
		return nil
	}
	if m.tooSmall() {
		return paint.Wrap("proofcage needs at least 40×12.", m.width)
	}
	out := m.header.View(m.width)
	room := m.height - len(out) - 1
	homeHeight, dialogHeight := m.bottomHeights(room)
	out = append(out, m.body(len(out), room-homeHeight-dialogHeight)...)
	out = append(out, m.place(m.dialog, 0, len(out), m.width, dialogHeight)...)
	out = append(out, m.place(m.home, 0, len(out), m.width, homeHeight)...)
	return append(out, m.footer())
}

func (m *Model) tooSmall() bool { return m.width < smallestWidth || m.height < smallestHeight }

// bottomHeights shares out what the prompt and the dialog get of the room.
func (m *Model) bottomHeights(room int) (home, dialog int) {
	active, page := m.active(), m.env.Page() != nil
	if m.prompt == nil || !page && (!m.dialog.Open() || active == m.prompt || !m.prompt.Empty()) {
		home = min(m.home.Height(m.width, active == m.home), room*2/3)
	}
	if m.dialog.Open() && !page {
		most := max(room*3/4, min(room-smallestPane, 19))
		if m.focus != m.dialog && m.focus != m.home {
			most = room / 3
		}
		home = min(home, room/3)
		dialog = min(m.dialog.Height(m.width, active == m.dialog), most, room-home)
	}
	return home, dialog
}

func (m *Model) place(p pane.Pane, x, y, width, height int) []string {
	if height < smallestPane {
		return slices.Repeat([]string{strings.Repeat(" ", width)}, max(height, 0))
	}
	m.placed = append(m.placed, placement{p, x, y, width, height})
	return p.View(width, height, p == m.active())
}

func (m *Model) sideWidth() int {
	if m.width < wideFrom {
		return 0
	}
	return min(m.width/3+2, 56)
}

// terminalSize is the size of the terminal's box. It does not follow the prompt
// or the dialog, so that a running program is not resized as those come and go.
func (m *Model) terminalSize() (width, height int) {
	const chrome, smallest = 8, 7
	height = max(m.height*3/10, smallest)
	if m.focus == m.terminal {
		height = max(m.height-chrome, height)
	}
	return m.width - m.sideWidth(), height
}

func (m *Model) body(y, height int) []string {
	if page := m.env.Page(); page != nil {
		return m.place(page, 0, y, m.width, height)
	}
	side := m.sideWidth()
	if side == 0 {
		return m.narrowBody(y, height)
	}
	var lower pane.Pane
	// A question needs the words that led up to it more than old output.
	if m.terminal.Running() || m.focus == m.terminal || m.terminal.Shown() != "" && !m.dialog.Open() {
		lower = m.terminal
	}
	return paint.Beside(m.column(lower, y, m.width-side, height), m.side(y, side, height))
}

// side gives each pane what it needs, the verifier first, and the rest to the steps.
func (m *Model) side(y, width, height int) []string {
	const steadyVerifier, mostAlerts = 9, 8
	sandbox := min(m.sandbox.Height(), height)
	alerts := min(m.alerts.Height(), max((height-sandbox)*2/5, min(height-sandbox-m.verifier.Height(), mostAlerts)))
	if alerts < smallestPane {
		alerts = 0
	}
	verifier := max(m.verifier.Height(), steadyVerifier)
	steps := height - sandbox - alerts - verifier
	if steps < smallestPane {
		verifier, steps = verifier+steps, 0
	}
	x := m.width - width
	return slices.Concat(
		m.place(m.sandbox, x, y, width, sandbox),
		m.place(m.verifier, x, y+sandbox, width, verifier),
		m.place(m.alerts, x, y+sandbox+verifier, width, alerts),
		timeline.Recent(m.env, width, steps))
}

// column puts the conversation over another pane, if there is one and it fits.
func (m *Model) column(lower pane.Pane, y, width, height int) []string {
	const smallestConversation = 6
	_, below := m.terminalSize()
	switch {
	case lower == nil:
		below = 0
	case lower != m.focus:
		if !m.env.Busy() && !m.terminal.Running() {
			below = min(below, m.terminal.Height())
		}
		if below = min(below, height-smallestConversation); below < smallestPane {
			below = 0
		}
	case lower != m.terminal:
		below = max(below, height*3/5)
	}
	if lower == m.focus && height-below < smallestPane {
		below = height
	}
	return append(m.place(m.conversation, 0, y, width, height-below), m.place(lower, 0, y+height-below, width, below)...)
}

func (m *Model) narrowBody(y, height int) []string {
	const label = 10
	t, room := m.env.Theme, m.width-label-2
	strip := func(name, text string) string { return " " + t.Bold(paint.Fit(name, label)) + paint.Cut(text, room) }
	strips := []string{strip("Sandbox", m.sandbox.Strip(room)), strip("Verifier", m.verifier.Strip(room))}
	if m.alerts.Count() > 0 {
		strips = append(strips, strip("Alerts", m.alerts.Strip(room)))
	}
	if height < len(strips)+smallestPane || m.dialog.Open() && height < len(strips)+2*smallestPane {
		strips = nil
	}
	var lower pane.Pane
	switch m.focus {
	case m.terminal, m.sandbox, m.verifier, m.alerts:
		lower = m.focus
	default:
		if m.terminal.Running() {
			lower = m.terminal
		}
	}
	return append(m.column(lower, y, m.width, height-len(strips)), strips...)
}

func (m *Model) footer() string {
	env, hints := m.env, m.active().Hints()
	if m.prompt == nil {
		return env.Footer("", hints, m.width)
	}
	if m.active() == m.prompt && !m.prompt.Completing() {
		hints = append(m.urgentHints(), hints...)
	}
	activity := ""
	switch phase := env.State.Phase; {
	case m.dialog.Open() && env.Page() != nil:
		activity = env.Theme.Badge(env.Theme.Warn, "A QUESTION WAITS")
	case m.dialog.Open():
	case phase == event.Thinking, phase == event.Verifying:
		activity = env.Spinner() + " " + string(phase)
	case env.Compacting:
		activity = env.Spinner() + " compacting"
	case phase == event.Calling:
		activity = env.Spinner() + " running"
	}
	return env.Footer(activity, hints, m.width)
}

// urgentHints are the keys that the moment calls for.
func (m *Model) urgentHints() []keys.Binding {
	switch {
	case m.dialog.Open():
		return []keys.Binding{keys.Focus.As("answer the question"), keys.Interrupt}
	case m.env.State.Phase == event.Verifying:
		return []keys.Binding{keys.Interrupt, keys.SkipCheck, keys.StopVerify, keys.Hold}
	case m.env.Busy() && m.terminal.Running():
		return []keys.Binding{keys.Interrupt, keys.Type}
	case m.env.Busy():
		return []keys.Binding{keys.Interrupt}
	case m.prompt.Empty():
		return verdict.Offers(m.env.State.Verdict)
	}
	return nil
}
