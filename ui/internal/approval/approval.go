// Package approval is the dialog for a question that waits for the operator.
// Nothing in it is preselected, and it never takes typing or pasting that was
// meant for the prompt as an answer.
package approval

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/pager"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// An answer is a key on its own: one that comes after a pause, and that no other
// follows. "yes, and..." fails the second test even if it passes the first.
const (
	// quietBefore must pass after the dialog opens, and after any typing.
	quietBefore = 400 * time.Millisecond
	// quietAfter must pass before the key counts.
	quietAfter = 350 * time.Millisecond
)

// Dialog shows the oldest unanswered question.
type Dialog struct {
	env *pane.Env
	// typed takes the keys that turned out to be typing.
	typed func(text string)

	id, answered string
	quietSince   time.Time
	held         *heldKey
	// field is set while the operator writes the text of choice.
	field  *pane.Field
	choice event.Choice

	layout    layout
	top, page int
}

type heldKey struct {
	key tea.KeyPressMsg
	// deliberate says that the key came after a pause.
	deliberate bool
}

// New returns the dialog, which hands stray typing to typed.
func New(env *pane.Env, typed func(text string)) *Dialog { return &Dialog{env: env, typed: typed} }

// Sync follows the state, and reports whether a new question has come up.
func (d *Dialog) Sync() bool {
	id := ""
	if len(d.env.State.Pending) > 0 {
		id = d.env.State.Pending[0].ID
	}
	if id == d.id {
		return false
	}
	*d = Dialog{env: d.env, typed: d.typed, id: id, quietSince: time.Now()}
	return id != ""
}

// Open reports whether there is a question.
func (d *Dialog) Open() bool { return d.id != "" }

// Writing reports whether the operator is writing an edit or a reason.
func (d *Dialog) Writing() bool { return d.field != nil }

// Disturb notes that the operator has just typed somewhere else.
func (d *Dialog) Disturb() { d.quietSince, d.held = time.Now(), nil }

func (d *Dialog) question() event.Pending { return d.env.State.Pending[0] }

// option is a key that the dialog takes.
type option struct {
	keys.Binding
	choose func()
}

func (d *Dialog) options() (out []option) {
	q := d.question()
	offer := func(choice event.Choice, b keys.Binding, choose func()) {
		if choose == nil {
			choose = func() { d.answer(choice, "") }
		}
		if slices.Contains(q.Choices, choice) {
			out = append(out, option{b, choose})
		}
	}
	switch q.Kind {
	case event.AskBudget:
		offer(event.Once, keys.Once.As("extend the budget"), nil)
		offer(event.Deny, keys.Deny.As("stop here"), nil)
		return out
	case event.AskIncident:
		offer(event.Once, keys.Once.As("carry on"), nil)
		offer(event.Deny, keys.Deny.As("stay halted"), nil)
		return out
	}
	offer(event.Once, keys.Once, nil)
	offer(event.ForSession, keys.ForSession, nil)
	offer(event.Always, keys.Always, nil)
	offer(event.Edit, keys.Edit, func() { d.write(event.Edit, q.Subject) })
	out = append(out, option{keys.Details, d.openDetails})
	offer(event.Deny, keys.Deny, nil)
	offer(event.Deny, keys.DenyWhy, func() { d.write(event.Deny, "") })
	return out
}

func (d *Dialog) answer(choice event.Choice, text string) {
	if d.answered != d.id {
		d.answered, d.field = d.id, nil
		d.env.Submit(event.Op{Kind: event.OpAnswer, ID: d.id, Choice: choice, Text: text})
	}
}

func (d *Dialog) write(choice event.Choice, text string) {
	const rows = 6
	field := pane.NewField(d.env, rows)
	if field.Set(text) {
		d.field, d.choice = field, choice
	}
}

// Key implements pane.Pane.
func (d *Dialog) Key(key tea.KeyPressMsg) {
	switch {
	case d.field != nil:
		d.fieldKey(key)
	case key.Text == "":
		if key.Code == tea.KeyBackspace {
			d.held = nil
		}
		d.Scroll(keys.Distance(key, d.page))
	case d.held != nil:
		text := d.held.key.Text + key.Text
		d.Disturb()
		d.typed(text)
	default:
		d.hold(key)
	}
}

func (d *Dialog) hold(key tea.KeyPressMsg) {
	held := &heldKey{key, time.Since(d.quietSince) >= quietBefore}
	options := d.options()
	i := slices.IndexFunc(options, func(o option) bool { return o.Matches(key) })
	switch {
	case i < 0:
		d.Disturb()
		d.typed(key.Text)
	case held.deliberate && (keys.Details.Matches(key) || keys.DenyWhy.Matches(key)):
		// These allow nothing, and what is typed next belongs to them.
		options[i].choose()
	default:
		d.held = held
		d.env.After(quietAfter, func() {
			if d.held != held {
				return
			}
			if d.held = nil; held.deliberate {
				options[i].choose()
			} else {
				d.env.Flash("That key came too soon to be an answer. Press it again.")
			}
		})
	}
}

func (d *Dialog) fieldKey(key tea.KeyPressMsg) {
	switch text := strings.TrimSpace(d.field.Text()); {
	case keys.Interrupt.Matches(key):
		d.field = nil
		d.Disturb()
	case !keys.Send.Matches(key):
		d.field.Key(key)
	case text != "" || d.choice == event.Deny:
		d.answer(d.choice, text)
	}
}

// Paste implements pane.Paster. Pasted text never answers.
func (d *Dialog) Paste(text string) {
	if d.field != nil {
		d.field.Paste(text)
		return
	}
	d.Disturb()
	d.typed(text)
}

// Scroll implements pane.Scroller.
func (d *Dialog) Scroll(lines int) { d.top = max(d.top+lines, 0) }

func (d *Dialog) openDetails() {
	q := d.question()
	page := pager.New(d.env, title(q), func(t *paint.Theme, width int) []string { return details(t, q, d.env.Home, width) })
	page.Text = q.Subject
	d.env.Open(page)
}

// Hints implements pane.Pane.
func (d *Dialog) Hints() []keys.Binding {
	if d.field != nil {
		return []keys.Binding{keys.Send, keys.Newline, keys.Editor, keys.Interrupt.As("back")}
	}
	return []keys.Binding{keys.Move.As("scroll"), keys.Focus, keys.Interrupt}
}
