// Package timeline lists the steps that changed files, with their diffs, and asks
// the session to rewind or redo. It never touches a file itself.
package timeline

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/pager"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// Page is the timeline. Row 0 is the start of the session, and row i its i-th step.
type Page struct {
	env    *pane.Env
	cursor int
	// preview is the start of the selected step's diff.
	preview string
	// notice is what the session last said, such as why it would not undo.
	notice string
}

// Open shows the timeline, at the latest step that stands.
func Open(env *pane.Env) {
	p := &Page{env: env}
	p.selectRow(p.current())
	env.Open(p)
}

// Apply shows the session's answer, since the page covers the conversation.
func (p *Page) Apply(e event.Event) {
	switch e.Type {
	case event.Notice:
		p.notice = e.Text
	case event.Undone:
		p.notice = ""
	}
}

func (p *Page) current() int {
	for i, step := range slices.Backward(p.env.State.Steps) {
		if !step.Undone {
			return i + 1
		}
	}
	return 0
}

// step is the selected step. The start of the session is the zero step.
func (p *Page) step() event.Step {
	if p.cursor == 0 || p.cursor > len(p.env.State.Steps) {
		return event.Step{}
	}
	return p.env.State.Steps[p.cursor-1].Step
}

func (p *Page) selectRow(row int) {
	const previewBytes = 8 << 10
	p.cursor, p.preview = row, ""
	step := p.step()
	if step.N == 0 {
		return
	}
	p.env.Load(func() pane.Then {
		diff, err := p.env.Record.Diff(step.Before, step.After)
		if err != nil {
			diff = err.Error()
		}
		return func() {
			if p.cursor == row {
				p.preview = diff[:min(len(diff), previewBytes)]
			}
		}
	})
}

// Key implements pane.Pane.
func (p *Page) Key(key tea.KeyPressMsg) {
	switch step := p.step(); {
	case keys.Close.Matches(key), keys.Timeline.Matches(key):
		p.env.Close()
	case keys.Open.Matches(key) && step.N > 0:
		pager.LoadDiff(p.env, fmt.Sprintf("Step %d: %s", step.N, paint.Brief(step.Title)), step.Before, step.After)
	case keys.Rewind.Matches(key):
		p.env.Submit(event.Op{Kind: event.OpRewind, Step: step.N})
	case keys.Undo.Matches(key):
		p.env.Submit(event.Op{Kind: event.OpUndo})
	case keys.Redo.Matches(key):
		p.env.Submit(event.Op{Kind: event.OpRedo})
	default:
		if row := keys.Moved(key, p.cursor, len(p.env.State.Steps)+1); row != p.cursor {
			p.selectRow(row)
		}
	}
}

// Hints implements pane.Pane.
func (p *Page) Hints() []keys.Binding {
	return []keys.Binding{keys.Close, keys.Move, keys.Open.As("diff"), keys.Rewind, keys.Undo, keys.Redo}
}

func describe(t *paint.Theme, step event.TimelineStep) (title, changes string) {
	if step.Undone {
		return t.Dim(fmt.Sprintf("%2d ○ %s", step.N, paint.Brief(step.Title))), t.Warn("undone")
	}
	return t.Dim(fmt.Sprintf("%2d ", step.N)) + t.Accent("● ") + paint.Brief(step.Title), t.Stat(step.Changes...)
}

func (p *Page) row(i, width int) string {
	t := p.env.Theme
	left, right := t.Dim("   ○ start of the session"), ""
	if i > 0 {
		step := p.env.State.Steps[i-1]
		left, right = describe(t, step)
		right = paint.Join("  ", right, t.Dim(paint.Count(step.Files, "file")))
	}
	if i == p.current() {
		right = paint.Join("  ", t.Accent("← now"), right)
	}
	return paint.Spread(t.Pointer(i == p.cursor)+left, right, width)
}

// View implements pane.Pane.
func (p *Page) View(width, height int, focused bool) []string {
	t, room, rows := p.env.Theme, width-paint.BoxMargin, len(p.env.State.Steps)+1
	shown := min(rows, max(height/2-2, 1))
	top := max(min(p.cursor-shown/2, rows-shown), 0)
	var lines []string
	for i := top; i < top+shown; i++ {
		lines = append(lines, p.row(i, room))
	}
	lines = append(lines, paint.Prose(t.Warn, p.notice, room)...)
	diff := t.Diff(p.preview, room)
	if rows == 1 {
		diff = []string{t.Dim("No step has changed a file yet.")}
	}
	list := t.Box(paint.Frame{Title: t.Bold("Timeline"), Focused: focused}, lines, width, min(len(lines)+2, height))
	return append(list, t.Box(paint.Frame{Title: t.Bold("Changes of the step")}, diff, width, height-len(list))...)
}
