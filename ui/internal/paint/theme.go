// Package paint turns text into lines for the screen: colours, boxes, Markdown,
// diffs and figures. It never passes on a control code that came from a model,
// a command or a file, and it never says anything by colour alone.
package paint

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
)

// Ink styles one line of text.
type Ink func(string) string

// inkOf has Lip Gloss work out a style's codes once, since a page can have a
// million lines.
func inkOf(style lipgloss.Style) Ink {
	before, after, _ := strings.Cut(style.Render("x"), "x")
	return func(text string) string {
		if text == "" {
			return ""
		}
		return before + text + after
	}
}

// Theme holds the inks for one kind of background.
type Theme struct {
	Plain, Bold, Italic, Reverse Ink
	Dim, Rule, Accent, Code      Ink
	Good, Bad, Warn              Ink
	// DimStyle is Dim for the Bubbles components, which take a style.
	DimStyle lipgloss.Style
}

// NewTheme returns the theme for a "dark" or a "light" background. For any other
// it uses the terminal's own palette, which is legible on whatever is there.
func NewTheme(background string) *Theme {
	plain := lipgloss.NewStyle()
	ink := func(own color.Color, dark, light string) lipgloss.Style {
		switch {
		case background == "dark":
			return plain.Foreground(lipgloss.Color(dark))
		case background == "light":
			return plain.Foreground(lipgloss.Color(light))
		case own == nil:
			return plain.Faint(true)
		}
		return plain.Foreground(own)
	}
	dim := ink(nil, "#8d96a8", "#626b7a")
	return &Theme{
		Plain:    inkOf(plain),
		Bold:     inkOf(plain.Bold(true)),
		Italic:   inkOf(plain.Italic(true)),
		Reverse:  inkOf(plain.Reverse(true).Bold(true)),
		Dim:      inkOf(dim),
		DimStyle: dim,
		Rule:     inkOf(ink(nil, "#4a5264", "#b4bcc8")),
		Accent:   inkOf(ink(lipgloss.Cyan, "#6cb6ff", "#0a5fc2")),
		Code:     inkOf(ink(lipgloss.Magenta, "#d2a8ff", "#7a3fd0")),
		Good:     inkOf(ink(lipgloss.Green, "#6fd08c", "#17752f")),
		Bad:      inkOf(ink(lipgloss.Red, "#ff7b80", "#c4222e")),
		Warn:     inkOf(ink(lipgloss.Yellow, "#f0c060", "#925f00")),
	}
}

// Badge is a filled label. Markdown has no way to make one, so a model cannot
// imitate a verdict.
func (t *Theme) Badge(ink Ink, text string) string { return ink(t.Reverse(" " + text + " ")) }

// Status returns the mark and the ink for the status of a call, a check or a turn.
func (t *Theme) Status(status string) (mark string, ink Ink) {
	switch status {
	case "ok", "passed", "verified", "on":
		return "✓", t.Good
	case "failed", "error", "jail_error", "timeout", "out_of_memory", "halted", "off":
		return "✗", t.Bad
	case "running":
		return "▸", t.Accent
	case "waiting", "none", "answered":
		return "·", t.Dim
	case "rejected":
		return "⊘", t.Warn
	case "skipped", "interrupted":
		return "–", t.Warn
	}
	return "!", t.Warn
}
