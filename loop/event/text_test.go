package event

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestControlsAreShownNotObeyed(t *testing.T) {
	const hostile = "a\x1b[2J\rb\u202ec\u009b\xff\té\n"
	if got, want := Printable(hostile), `a\x1b[2J\rb\u202ec\u009b\xff`+"\té\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLine(f *testing.F) {
	f.Add("\x1b]52;c;eA==\a\x00\xff\n\u2028")
	f.Fuzz(func(t *testing.T, text string) {
		line := Line(text)
		if !utf8.ValidString(line) || strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }) {
			t.Errorf("%q gave %q", text, line)
		}
	})
}
