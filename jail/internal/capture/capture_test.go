package capture

import (
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var screens = map[string]string{
	"plain\ttext\r\n\r\nend":                          "plain\ttext\n\nend",
	"\x1b[1;31mred\x1b[0m\x1b(B\n":                    "red\n",
	"10%\r20%\r100%\n":                                "100%\n",
	"a long line\r\x1b[Kshort":                        "short",
	"a long line\x1b[2K\x1b[1Gshort":                  "short",
	"a 1\nb 1\n\x1b[2Aa 2\nb 2\n":                     "a 2\nb 2\n",
	"one\ntwo\n\x1b[1A\x1b[Jthree\n":                  "one\nthree\n",
	"_\bb_\bo":                                        "bo",
	"error\n\x1b[2J\x1b[Hafter":                       "error\nafter",
	"\x1b]8;;http://example.com\x1b\\link\x1b]8;;\a!": "link!",
	"\x1b]0;never closed\nnext":                       "\nnext",
	"\x00\xff\u009b31m\x7fé":                          "\ufffd31mé",
	"cut \x1b[3":                                      "cut ",
}

func TestCleanKeepsWhatTheScreenShows(t *testing.T) {
	for raw, want := range screens {
		if got := Clean([]byte(raw)); got != want {
			t.Errorf("%q: got %q, want %q", raw, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	for raw := range screens {
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		text := Clean(raw)
		control := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
		if !utf8.ValidString(text) || strings.ContainsFunc(text, control) || Clean([]byte(text)) != text {
			t.Errorf("%q became %q", raw, text)
		}
	})
}

func TestTextAccountsForEveryByteHoweverItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.SampledFrom([]string{"x", "é", "a line\n"}).Draw(t, "line")
		size := rapid.SampledFrom([]int{0, headText + tailText, 100_000}).Draw(t, "size") + rapid.IntRange(0, 20).Draw(t, "more")
		all := "<" + strings.Repeat(line, size/len(line)) + ">"
		var b Buffer
		for rest := all; rest != ""; {
			n, _ := b.Write([]byte(rest[:rapid.IntRange(min(len(rest), 5000), len(rest)).Draw(t, "chunk")]))
			rest = rest[n:]
		}
		text, truncated := b.Text()
		head, tail, _ := strings.Cut(text, "\n[... ")
		var omitted int
		if truncated {
			_, _ = fmt.Sscan(tail, &omitted)
			_, tail, _ = strings.Cut(tail, "...]\n")
		}
		// The note takes the place of the head's last line break.
		missing := len(all) - len(head) - len(tail) - omitted
		if !strings.HasPrefix(all, head) || !strings.HasSuffix(all, tail) || missing < 0 || missing > 1 ||
			!utf8.ValidString(text) || truncated != (len(all) > headText+tailText) {
			t.Fatalf("%d bytes became %d, %d left out, and %d", len(all), len(head), omitted, len(tail))
		}
	})
}
