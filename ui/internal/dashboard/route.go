package dashboard

import (
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/pane"
	"github.com/proofcage/proofcage/ui/internal/timeline"
	"github.com/proofcage/proofcage/ui/internal/verdict"
)

// active is the pane that has the keyboard.
func (m *Model) active() pane.Pane {
	if page := m.env.Page(); page != nil {
		return page
	}
	return m.focus
}

// focusable lists the panes that Tab visits, with what needs the operator first.
func (m *Model) focusable() []pane.Pane {
	ring := []pane.Pane{m.home}
	add := func(p pane.Pane, ok bool) {
		if ok {
			ring = append(ring, p)
		}
	}
	add(m.dialog, m.dialog.Open() && m.prompt != nil)
	add(m.terminal, m.terminal.Waiting())
	add(m.conversation, true)
	add(m.terminal, m.terminal.Running() && !m.terminal.Waiting())
	add(m.sandbox, len(m.sandbox.Jobs()) > 0)
	add(m.verifier, true)
	add(m.alerts, m.alerts.Count() > 0)
	return ring
}

// goHome gives the keyboard to the question if there is one, or else the prompt.
func (m *Model) goHome() {
	m.focus = m.home
	if m.dialog.Open() && m.prompt != nil && m.prompt.Empty() {
		m.focus = m.dialog
	}
}

func (m *Model) settleFocus() {
	if m.focus == m.terminal && m.terminal.Done() || m.focus != m.terminal && !slices.Contains(m.focusable(), m.focus) {
		m.goHome()
	}
	m.terminal.SetTyping(m.focus == m.terminal)
}

func (m *Model) nextPane() {
	ring := m.focusable()
	m.focus = ring[(slices.Index(ring, m.focus)+1)%len(ring)]
}

func (m *Model) key(key tea.KeyPressMsg) {
	active := m.active()
	if active != m.dialog && !keys.Focus.Matches(key) && !keys.Interrupt.Matches(key) {
		m.dialog.Disturb()
	}
	if !keys.Quit.Matches(key) && !keys.EndInput.Matches(key) {
		m.quitAskedAt = time.Time{}
	}
	switch {
	case active == m.terminal:
		m.terminalKey(key)
	case keys.Quit.Matches(key):
		m.cancelOrQuit()
	case keys.Redraw.Matches(key):
		m.env.Run(tea.ClearScreen)
	case active == m.dialog && m.tooSmall():
		// What cannot be read cannot be approved.
	case active != m.focus, active == m.dialog && m.dialog.Writing():
		active.Key(key)
	case active == m.prompt && m.prompt.Completing():
		m.promptKey(key)
	case m.sessionKey(key), m.screenKey(key):
	case active == m.prompt:
		m.promptKey(key)
	default:
		active.Key(key)
	}
}

func (m *Model) terminalKey(key tea.KeyPressMsg) {
	switch full := m.terminal.FullScreen(); {
	case keys.Type.Matches(key), keys.Interrupt.Matches(key) && !full:
		m.goHome()
	case keys.Focus.Matches(key) && !full:
		m.nextPane()
	default:
		m.terminal.Key(key)
	}
}

func (m *Model) promptKey(key tea.KeyPressMsg) {
	wrote := !m.prompt.Empty()
	m.prompt.Key(key)
	switch {
	case !wrote || !m.prompt.Empty():
	case keys.Send.Matches(key):
		m.goHome()
	default:
		m.erasedAt = time.Now()
	}
}

// screenKey handles the keys that move about the screen.
func (m *Model) screenKey(key tea.KeyPressMsg) bool {
	switch {
	case keys.Focus.Matches(key):
		m.nextPane()
	case keys.Interrupt.Matches(key):
		m.escape()
	case keys.Help.Matches(key) && (m.focus != m.prompt || m.prompt.Empty()):
		openHelp(m.env)
	case keys.Latest.Matches(key):
		m.conversation.OpenLatest()
	case keys.Find.Matches(key):
		m.conversation.OpenSearch()
	case keys.Timeline.Matches(key):
		timeline.Open(m.env)
	case (keys.PageUp.Matches(key) || keys.PageDown.Matches(key)) && (m.focus == m.home || m.focus == m.conversation):
		m.conversation.Page(key)
	case keys.Type.Matches(key) && m.terminal.Running():
		m.focus = m.terminal
	case keys.Type.Matches(key):
		m.env.Flash("No command is running in the terminal.")
	default:
		return false
	}
	return true
}

// sessionKey handles the keys that steer the session.
func (m *Model) sessionKey(key tea.KeyPressMsg) bool {
	if m.prompt == nil {
		return false
	}
	verifying, offers := m.env.State.Phase == event.Verifying, verdict.Offers(m.env.State.Verdict)
	// In a shell Ctrl+K erases and Ctrl+Y brings back. That habit must not accept anything.
	const habit = 2 * time.Second
	writing := m.focus == m.prompt && (!m.prompt.Empty() || time.Since(m.erasedAt) < habit)
	submitIf := func(possible bool, kind event.OpKind, otherwise string) {
		if possible {
			m.env.Submit(event.Op{Kind: kind})
		} else {
			m.env.Flash(otherwise)
		}
	}
	switch {
	case keys.Mode.Matches(key):
		m.nextMode()
	case keys.SkipCheck.Matches(key):
		submitIf(verifying, event.OpSkipCheck, "No check is running.")
	case keys.StopVerify.Matches(key):
		submitIf(verifying, event.OpStopVerify, "No check is running.")
	case keys.Hold.Matches(key):
		m.env.Submit(event.Op{Kind: event.OpHold})
	case keys.AcceptTests.Matches(key) && !writing:
		verdict.AcceptTests(m.env)
	case keys.AcceptKnown.Matches(key) && !writing:
		submitIf(slices.Contains(offers, keys.AcceptKnown), event.OpAcceptKnown, "No test is failing that failed at the start.")
	case keys.EndInput.Matches(key) && !writing:
		m.quitOnRepeat(keys.EndInput)
	default:
		return false
	}
	return true
}

func (m *Model) escape() {
	switch {
	case m.focus != m.home && m.focus != m.dialog:
		m.goHome()
	case m.env.Busy() && m.prompt != nil:
		m.env.Submit(event.Op{Kind: event.OpInterrupt})
	}
	m.conversation.Follow()
}

func (m *Model) cancelOrQuit() {
	switch {
	case m.prompt == nil:
		m.env.Run(tea.Quit)
		return
	case m.env.Page() != nil:
		m.env.Close()
	case !m.prompt.Empty():
		m.prompt.Clear()
		m.goHome()
	case m.env.Busy():
		m.env.Submit(event.Op{Kind: event.OpInterrupt})
	}
	m.quitOnRepeat(keys.Quit)
}

func (m *Model) quitOnRepeat(b keys.Binding) {
	if time.Since(m.quitAskedAt) < pane.FlashTime {
		m.env.Run(tea.Quit)
		return
	}
	m.quitAskedAt = time.Now()
	m.env.Flash("Press " + b.Key() + " again to quit.")
}

func (m *Model) paste(text string) {
	m.dialog.Disturb()
	if p, ok := m.active().(pane.Paster); ok {
		p.Paste(text)
	} else if m.env.Page() == nil && m.prompt != nil {
		m.focus = m.prompt
		m.prompt.Paste(text)
	}
}

func (m *Model) paneAt(x, y int) pane.Pane {
	for _, p := range m.placed {
		if x >= p.x && x < p.x+p.width && y >= p.y && y < p.y+p.height {
			return p.pane
		}
	}
	return nil
}

func (m *Model) wheel(msg tea.MouseWheelMsg) {
	const lines = 3
	target, ok := m.paneAt(msg.X, msg.Y).(pane.Scroller)
	if !ok {
		target = m.conversation
	}
	switch msg.Button {
	case tea.MouseWheelUp:
		target.Scroll(-lines)
	case tea.MouseWheelDown:
		target.Scroll(lines)
	}
}

// click moves the focus. A click on the conversation is most often only meant to
// raise the window, so that one leaves the keyboard where it is.
func (m *Model) click(msg tea.MouseClickMsg) {
	if p := m.paneAt(msg.X, msg.Y); p != m.conversation && slices.Contains(m.focusable(), p) {
		m.focus = p
	}
}
