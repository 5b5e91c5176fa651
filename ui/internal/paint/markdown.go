package paint

import (
	"slices"
	"strings"
)

// Markdown lays out the Markdown that models write, a line at a time, so that a
// half-streamed reply does not jump about. What it does not know stays as text,
// and a link shows its address.
//
// It is not goldmark, whose tables and patterns are built when the program
// starts and would slow every jailed command.
func (t *Theme) Markdown(source string, width int) []string {
	return new(Growing).Markdown(t, source, width)
}

// Growing lays out Markdown that is still arriving. It keeps the blocks that are
// finished, so that a long reply costs no more for each word than a short one.
type Growing struct {
	theme       *Theme
	width       int
	source, out []string
}

// Markdown is Theme.Markdown. The result is valid until the next call.
func (g *Growing) Markdown(t *Theme, source string, width int) []string {
	// Terminals disagree on how wide the emoji selector makes a sign, which would bend the box.
	lines := Lines(strings.Trim(strings.NewReplacer("\r\n", "\n", "\ufe0f", "").Replace(source), "\n"))
	done := len(g.source)
	if t != g.theme || width != g.width || len(lines) < done+2 || !slices.Equal(lines[:done], g.source) {
		*g, done = Growing{theme: t, width: width}, 0
	}
	out := g.out
	for done < len(lines) {
		block, used := t.block(lines[done:], width)
		out, done = append(out, block...), done+used
		// A block can depend on the line after it, which must be whole.
		if done+2 <= len(lines) {
			g.source, g.out = lines[:done], out
		}
	}
	return out
}

// block lays out the block that the lines start with, and says how many it took.
func (t *Theme) block(lines []string, width int) (out []string, used int) {
	text := strings.TrimLeft(lines[0], " ")
	indent := strings.Repeat(" ", min(len(lines[0])-len(text), width/2))
	word, rest, spaced := strings.Cut(text, " ")
	switch {
	case strings.HasPrefix(text, "~~~"), strings.HasPrefix(text, "```") && !strings.Contains(strings.TrimLeft(text, "`"), "`"):
		return t.codeBlock(lines, indent, width)
	case len(lines) > 1 && strings.Contains(text, "|") && isTableRule(lines[1]):
		return t.table(lines, width)
	case len(text) >= 3 && (strings.Trim(text, "-") == "" || strings.Trim(text, "*") == ""):
		return []string{t.Rule(strings.Repeat("─", max(min(width, 40), 0)))}, 1
	case spaced && len(word) <= 6 && strings.Trim(word, "#") == "":
		return Wrap(t.inline(rest, func(s string) string { return t.Accent(t.Bold(s)) }), width), 1
	case word == ">":
		return Prefix(t.Rule("▎ "), Wrap(t.inline(rest, t.Dim), width-2)), 1
	case spaced && (word == "-" || word == "*" || word == "+"):
		indent, text = indent+t.Dim("• "), rest
	case spaced && isOrdinal(word):
		indent, text = indent+t.Dim(word+" "), rest
	}
	return Hang(indent, Wrap(t.inline(text, t.Plain), width-Width(indent))), 1
}

func isOrdinal(word string) bool {
	mark := strings.TrimLeft(word, "0123456789")
	return len(word) > 1 && len(word) <= 5 && (mark == "." || mark == ")")
}

func (t *Theme) codeBlock(lines []string, indent string, width int) (out []string, used int) {
	opening := strings.TrimSpace(lines[0])
	language := strings.TrimLeft(opening, opening[:1])
	fence := opening[:len(opening)-len(language)]
	var code []string
	for used = 1; used < len(lines); {
		line := lines[used]
		used++
		if text := strings.TrimSpace(line); strings.HasPrefix(text, fence) && strings.Trim(text, fence[:1]) == "" {
			break
		}
		code = append(code, strings.TrimPrefix(line, indent))
	}
	text, room := strings.Join(code, "\n"), width-len(indent)-2
	if language == "diff" {
		out = t.Diff(text, room)
	} else {
		out = Verbatim(t.Plain, text, room)
	}
	return Prefix(indent+t.Rule("│ "), out), used
}

func isTableRule(line string) bool {
	return strings.Contains(line, "|") && strings.Contains(line, "-") && strings.Trim(line, "|-: ") == ""
}

func (t *Theme) table(lines []string, width int) (out []string, used int) {
	var rows [][]string
	var widths []int
	for ; used < len(lines) && strings.Contains(lines[used], "|"); used++ {
		if used == 1 {
			continue
		}
		ink := t.Plain
		if used == 0 {
			ink = t.Bold
		}
		cells := strings.Split(strings.Trim(strings.TrimSpace(lines[used]), "|"), "|")
		for i := range cells {
			cells[i] = t.inline(strings.TrimSpace(cells[i]), ink)
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(Width(cells[i]), width))
		}
		rows = append(rows, cells)
	}
	const gap, narrowest = 2, 6
	if len(widths)*(narrowest+gap) > width {
		return Prose(t.Plain, strings.Join(lines[:used], "\n"), width), used
	}
	total := -gap
	for _, w := range widths {
		total += w + gap
	}
	for ; total > width; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	for i, cells := range rows {
		out = append(out, tableRow(cells, widths, gap)...)
		if i == 0 {
			out = append(out, t.Rule(strings.Repeat("─", total)))
		}
	}
	return out, used
}

func tableRow(cells []string, widths []int, gap int) (out []string) {
	column := 0
	for i, cell := range cells {
		for row, part := range Wrap(cell, widths[i]) {
			if row == len(out) {
				out = append(out, "")
			}
			out[row] = Fit(out[row], column) + part
		}
		column += widths[i] + gap
	}
	return out
}

// inline styles the code, emphasis and links of one line.
func (t *Theme) inline(text string, ink Ink) string {
	var out strings.Builder
	plain := 0
	for i := 0; i < len(text); {
		styled, size := t.span(text, i, ink)
		if size == 0 {
			i++
			continue
		}
		if plain < i {
			out.WriteString(ink(text[plain:i]))
		}
		out.WriteString(styled)
		i += size
		plain = i
	}
	if plain < len(text) {
		out.WriteString(ink(text[plain:]))
	}
	return out.String()
}

// longestSpan bounds the search for a closing mark, which keeps a line of
// unmatched marks from taking quadratic time.
const longestSpan = 500

// span styles the span that starts at text[i], if one does, and returns its size.
func (t *Theme) span(text string, i int, ink Ink) (styled string, size int) {
	ahead := text[i:min(i+longestSpan, len(text))]
	switch ahead[0] {
	case '`':
		mark := ahead[:len(ahead)-len(strings.TrimLeft(ahead, "`"))]
		if code, _, ok := strings.Cut(ahead[len(mark):], mark); ok {
			return t.Code(code), len(code) + 2*len(mark)
		}
	case '*':
		// Inside a word, as in a*b or src/**/x, a star is not emphasis.
		if i > 0 && !strings.ContainsRune(" (\"", rune(text[i-1])) {
			break
		}
		mark, style := "*", t.Italic
		if strings.HasPrefix(ahead, "**") {
			mark, style = "**", t.Bold
		}
		inner, _, ok := strings.Cut(ahead[len(mark):], mark)
		if ok && inner != "" && strings.TrimSpace(inner) == inner && !strings.ContainsAny(inner[:1], "./*") {
			return t.inline(inner, func(s string) string { return ink(style(s)) }), len(inner) + 2*len(mark)
		}
	case '[':
		label, rest, _ := strings.Cut(ahead[1:], "]")
		if address, _, ok := strings.Cut(rest, ")"); ok && strings.HasPrefix(address, "(http") {
			return t.Accent(label) + t.Dim(" "+address+")"), len(label) + len(address) + 3
		}
	}
	return "", 0
}
