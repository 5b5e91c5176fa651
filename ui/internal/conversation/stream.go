package conversation

import (
	"slices"
	"strings"

	"github.com/proofcage/proofcage/ui/internal/paint"
)

type streamed struct{ agent, text, reasoning string }

// stream is the reply that is arriving, laid out once for each change.
type stream struct {
	// logged is the latest reply to have reached the log. A live snapshot can lag
	// behind it, and must not show the same words a second time.
	logged streamed
	drawn  streamed
	text   paint.Growing
	lines  []string
	theme  *paint.Theme
	width  int
}

func (p *Pane) streamLines(t *paint.Theme, width int) []string {
	s, live := &p.stream, p.env.Live
	now := streamed{live.Agent, live.Text, live.Reasoning}
	if now.agent == s.logged.agent && strings.HasPrefix(s.logged.text, now.text) && strings.HasPrefix(s.logged.reasoning, now.reasoning) {
		now = streamed{}
	}
	if now != s.drawn || t != s.theme || width != s.width {
		s.drawn, s.theme, s.width, s.lines = now, t, width, now.draw(t, &s.text, width)
	}
	out := slices.Clip(s.lines)
	for i, queued := range live.Queued {
		if i == 0 && len(out) > 0 {
			out = append(out, "")
		}
		out = append(out, t.Dim(paint.Spread("❯ "+paint.Brief(queued), "queued", width)))
	}
	return out
}

func (s streamed) draw(t *paint.Theme, text *paint.Growing, width int) (out []string) {
	if thought := strings.TrimSpace(s.reasoning); thought != "" {
		const label, recent = "▸ thinking: ", 500
		last := thought[max(strings.LastIndexByte(thought, '\n')+1, len(thought)-recent):]
		out = append(out, t.Dim(label+paint.CutLeft(paint.Brief(strings.ToValidUTF8(last, "")), width-paint.Width(label))))
	}
	if strings.TrimSpace(s.text) == "" {
		return out
	}
	if len(out) > 0 {
		out = append(out, "")
	}
	return append(out, drawReply(t, s.agent, width, func(room int) []string { return text.Markdown(t, s.text, room) })...)
}
