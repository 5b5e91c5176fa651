package paint

import (
	"fmt"
	"strings"

	"github.com/proofcage/proofcage/loop/event"
)

// Diff colours a unified diff. It leaves out nothing but the hashes of the files.
func (t *Theme) Diff(diff string, width int) []string {
	var out []string
	for line, header := range diffLines(diff) {
		ink := t.Plain
		switch {
		case header && strings.HasPrefix(line, "index "):
			continue
		case header && (strings.HasPrefix(line, "--- ") || strings.HasPrefix(line, "+++ ")):
			ink = t.Bold
		case header:
			ink = t.Dim
		case strings.HasPrefix(line, "@@"):
			ink = t.Accent
		case strings.HasPrefix(line, "+"):
			ink = t.Good
		case strings.HasPrefix(line, "-"):
			ink = t.Bad
		}
		// A continuation is indented, so that it cannot pass for a line of the diff.
		parts := Break(line, width-2)
		out = append(out, ink(parts[0]))
		for _, part := range parts[1:] {
			out = append(out, t.Dim("↪ ")+ink(part))
		}
	}
	return out
}

// ChangedLines returns up to limit added and removed lines of a diff, and how
// many there are.
func ChangedLines(diff string, limit int) (lines []string, total int) {
	for line, header := range diffLines(diff) {
		if !header && line != "" && (line[0] == '+' || line[0] == '-') {
			if total++; total <= limit {
				lines = append(lines, strings.Clone(line))
			}
		}
	}
	return lines, total
}

// diffLines yields each printable line and whether it is part of a file's header.
func diffLines(diff string) func(func(string, bool) bool) {
	return func(yield func(string, bool) bool) {
		if diff == "" {
			return
		}
		lines, header := Lines(diff), false
		starts := func(i int, prefix string) bool { return i < len(lines) && strings.HasPrefix(lines[i], prefix) }
		for i, line := range lines {
			switch {
			case starts(i, "@@"):
				header = false
			case starts(i, "diff "), starts(i, "--- ") && starts(i+1, "+++ ") && starts(i+2, "@@"):
				header = true
			}
			if !yield(line, header) {
				return
			}
		}
	}
}

// Stat sums up changes as "+3 −5".
func (t *Theme) Stat(changes ...event.Change) string {
	var added, removed int
	for _, change := range changes {
		added, removed = added+change.Added, removed+change.Removed
	}
	var plus, minus string
	if added > 0 {
		plus = t.Good(fmt.Sprintf("+%d", added))
	}
	if removed > 0 {
		minus = t.Bad(fmt.Sprintf("−%d", removed))
	}
	return Join(" ", plus, minus)
}

// Change describes one changed path on a line.
func (t *Theme) Change(c event.Change) string {
	ink, lost := t.Warn, ""
	switch c.Kind {
	case "created":
		ink = t.Good
	case "deleted":
		ink = t.Bad
	}
	if c.Unrestorable {
		lost = t.Bad("no undo")
	}
	return Join("  ", ink(Fit(event.Line(c.Kind), 8)), event.Line(c.Path), t.Stat(c), lost)
}
