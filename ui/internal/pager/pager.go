// Package pager shows a long text as a page that scrolls, searches and copies.
// It never loads or escapes anything itself: its Source does.
package pager

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// Source lays a page out for a width.
type Source func(t *paint.Theme, width int) []string

// Pager is a page.
type Pager struct {
	// Text, if set, is what Copy takes in place of the lines as laid out.
	Text string

	env    *pane.Env
	title  string
	source Source

	lines       []string
	theme       *paint.Theme
	width       int
	top, height int

	input   *pane.Field // set while a search is being typed
	query   string
	matches []int
	match   int
}

// New returns a page with a printable title.
func New(env *pane.Env, title string, source Source) *Pager {
	return &Pager{env: env, title: title, source: source}
}

// Diff returns a page that shows a unified diff.
func Diff(env *pane.Env, title, diff string) *Pager {
	p := New(env, title, diffSource(diff))
	p.Text = diff
	return p
}

func diffSource(diff string) Source {
	return func(t *paint.Theme, width int) []string {
		if diff == "" {
			return []string{t.Dim("No changes.")}
		}
		return t.Diff(diff, width)
	}
}

// Load opens a page at once and fills it in when load, which may be slow, returns.
func Load(env *pane.Env, title string, load func() (source Source, text string, err error)) {
	p := New(env, title, func(t *paint.Theme, _ int) []string { return []string{t.Dim("Loading…")} })
	env.Open(p)
	env.Load(func() pane.Then {
		source, text, err := load()
		if err != nil {
			source = func(t *paint.Theme, width int) []string { return paint.Prose(t.Bad, err.Error(), width) }
		}
		return func() { p.source, p.Text, p.width = source, text, 0 }
	})
}

// LoadDiff opens the diff between two trees.
func LoadDiff(env *pane.Env, title, from, to string) {
	Load(env, title, func() (Source, string, error) {
		diff, err := env.Record.Diff(from, to)
		return diffSource(diff), diff, err
	})
}

// StartSearch begins a search, as the search key does.
func (p *Pager) StartSearch() { p.input = pane.NewField(p.env, 1) }

// Searching reports whether keys go to the search field.
func (p *Pager) Searching() bool { return p.input != nil }

// Key implements pane.Pane.
func (p *Pager) Key(key tea.KeyPressMsg) {
	switch {
	case p.input != nil:
		p.searchKey(key)
	case keys.Close.Matches(key):
		p.env.Close()
	case keys.Search.Matches(key), keys.Find.Matches(key):
		p.StartSearch()
	case keys.Next.Matches(key):
		p.jump(p.match + 1)
	case keys.Previous.Matches(key):
		p.jump(p.match - 1)
	case keys.Copy.Matches(key) && p.Text != "":
		p.env.Copy(p.Text)
	case keys.Copy.Matches(key):
		p.env.Copy(ansi.Strip(strings.Join(p.lines, "\n")))
	case key.Code == tea.KeySpace:
		p.Scroll(p.height - 1)
	default:
		p.Scroll(keys.Distance(key, p.height))
	}
}

func (p *Pager) searchKey(key tea.KeyPressMsg) {
	switch key.Code {
	case tea.KeyEnter:
		p.input = nil
	case tea.KeyEscape:
		p.input = nil
		p.search("")
	default:
		p.input.Key(key)
		p.search(p.input.Value())
	}
}

// Paste implements pane.Paster.
func (p *Pager) Paste(text string) {
	if p.input != nil && p.input.Paste(text) {
		p.search(p.input.Value())
	}
}

func (p *Pager) search(query string) {
	p.query, p.matches = strings.ToLower(query), nil
	if query == "" {
		return
	}
	for i, line := range p.lines {
		if strings.Contains(strings.ToLower(ansi.Strip(line)), p.query) {
			p.matches = append(p.matches, i)
		}
	}
	first, _ := slices.BinarySearch(p.matches, p.top)
	p.jump(first)
}

func (p *Pager) jump(match int) {
	if n := len(p.matches); n > 0 {
		p.match = (match + n) % n
		if line := p.matches[p.match]; line < p.top || line >= p.top+p.height {
			p.top = line - p.height/3
		}
	}
}

// Scroll implements pane.Scroller.
func (p *Pager) Scroll(lines int) { p.top = max(min(p.top+lines, len(p.lines)-p.height), 0) }

// Hints implements pane.Pane.
func (p *Pager) Hints() []keys.Binding {
	switch {
	case p.input != nil:
		return []keys.Binding{keys.Send.As("done"), keys.Close.As("cancel")}
	case len(p.matches) > 0:
		return []keys.Binding{keys.Close, keys.Next, keys.Previous, keys.Search, keys.Copy}
	}
	return []keys.Binding{keys.Close, keys.Move.As("scroll"), keys.Search, keys.Copy}
}

// View implements pane.Pane.
func (p *Pager) View(width, height int, focused bool) []string {
	t, room := p.env.Theme, width-paint.BoxMargin
	p.height = max(height-2, 0)
	if p.input != nil {
		p.height = max(height-3, 0)
	}
	if p.width != width || p.theme != t {
		p.lines, p.width, p.theme = p.source(t, room), width, t
		p.search(p.query)
	}
	p.Scroll(0)
	end := min(p.top+p.height, len(p.lines))
	shown := make([]string, p.height)
	for i := p.top; i < end; i++ {
		shown[i-p.top] = p.highlight(i)
	}
	if p.input != nil {
		shown = append(shown, t.Accent("search ")+p.input.Lines(room-7, true)[0])
	}
	frame := paint.Frame{Title: t.Bold(p.title), Focused: focused}
	switch {
	case len(p.matches) > 0:
		frame.Status = t.Warn(fmt.Sprintf("match %d of %d", p.match+1, len(p.matches)))
	case p.query != "":
		frame.Status = t.Warn("no match for " + event.Line(p.query))
	}
	if len(p.lines) > p.height {
		frame.Foot = t.Dim(fmt.Sprintf("%d–%d of %d", p.top+1, end, len(p.lines)))
	}
	return t.Box(frame, shown, width, height)
}

func (p *Pager) highlight(i int) string {
	n, found := slices.BinarySearch(p.matches, i)
	if !found {
		return p.lines[i]
	}
	t, plain := p.env.Theme, ansi.Strip(p.lines[i])
	before, _, _ := strings.Cut(strings.ToLower(plain), p.query)
	from, ink := paint.Width(before), t.Dim
	to := from + paint.Width(p.query)
	if n == p.match {
		ink = t.Warn
	}
	return ansi.Cut(p.lines[i], 0, from) + ansi.ResetStyle + ink(t.Reverse(ansi.Cut(plain, from, to))) + ansi.TruncateLeft(p.lines[i], to, "")
}
