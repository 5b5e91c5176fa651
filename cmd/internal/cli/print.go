package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/proofcage/proofcage/loop/event"
)

// say writes one line for the operator to standard error.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "proofcage:", event.Line(fmt.Sprintf(format, args...)))
}

// printJSON writes one line, with "&&" and ">" left readable.
func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// oneLine makes untrusted text fit in a row of a list.
func oneLine(text string, limit int) string {
	text = strings.TrimSpace(text)
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		text = short + "…"
	}
	return event.Line(text)
}

func someOf(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}

func bracketed(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}

// shellText takes one argument as shell text, and several as a program's words.
func shellText(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i], _ = syntax.Quote(arg, syntax.LangBash) // Only NUL fails, and no argument holds one.
	}
	return strings.Join(words, " ")
}

// columns is the width of a terminal, or otherwise for any other file.
func columns(file *os.File, otherwise int) int {
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return otherwise
}
