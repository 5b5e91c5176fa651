package pane

import (
	"strings"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/paint"
)

// The most that a field takes. Anything larger belongs in a file.
const (
	maxFieldBytes = 256 << 10
	maxFieldLines = 5000
)

// Field is a place to type. Its cursor does not blink, so an idle screen is
// never redrawn.
type Field struct {
	textarea.Model
	env   *Env
	theme *paint.Theme
	width int
}

// NewField returns an empty field that grows to at most the given number of rows.
func NewField(env *Env, rows int) *Field {
	area := textarea.New()
	area.Prompt, area.ShowLineNumbers = "", false
	area.DynamicHeight, area.MinHeight, area.MaxHeight = true, 1, rows
	area.MaxContentHeight, area.MaxWidth = maxFieldBytes, 0
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys(strings.Fields(keys.Newline.Keys)...))
	// These two would run a clipboard program from PATH, outside the jail.
	area.KeyMap.Paste.SetEnabled(false)
	area.KeyMap.CopySelection.SetEnabled(false)
	area.Focus()
	f := &Field{Model: area, env: env}
	f.Lines(80, true)
	return f
}

// Key edits the text.
func (f *Field) Key(key tea.KeyPressMsg) {
	f.Focus()
	f.Model, _ = f.Update(key)
}

// Paste inserts text, or refuses all of it and says why.
func (f *Field) Paste(text string) bool {
	text = event.Printable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text))
	if len(f.Value())+len(text) > maxFieldBytes || f.LineCount()+strings.Count(text, "\n") > maxFieldLines {
		f.env.Flash("Not inserted: over 256 KiB or 5,000 lines. Save it as a file and use @.")
		return false
	}
	f.Focus()
	f.Model, _ = f.Update(tea.PasteMsg{Content: text})
	return true
}

// Set replaces the text.
func (f *Field) Set(text string) {
	f.Reset()
	f.Paste(text)
}

// Lines draws the field, with its cursor if it is focused.
func (f *Field) Lines(width int, focused bool) []string {
	if t := f.env.Theme; f.theme != t {
		state := textarea.StyleState{Placeholder: t.DimStyle, Selection: t.DimStyle.Reverse(true)}
		f.SetStyles(textarea.Styles{Focused: state, Blurred: state})
		f.theme = t
	}
	if f.width != width {
		f.SetWidth(max(width, 2))
		f.width = width
	}
	if focused {
		f.Focus()
	} else {
		f.Blur()
	}
	return strings.Split(f.View(), "\n")
}
