package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands in a word for text that is computed at run time. No real word
// can hold it.
const Unknown = "\x00"

// Word is an argument with its quotes removed.
type Word struct {
	Text string
	// Glob says that it is a pattern for file names.
	Glob bool
	// Splits says that its unknown text may become any number of words.
	Splits bool
	// stream says that it is a process substitution.
	stream bool
}

// Known reports whether all of the word's text is known.
func (w Word) Known() bool { return !strings.Contains(w.Text, Unknown) }

// fields expands braces, as far as they list a few alternatives.
func (w *walker) fields(word *syntax.Word, s scope) []Word {
	const mostAlternatives = 64
	plain := w.word(word.Parts, s)
	braces := 0
	for _, part := range word.Parts {
		if literal, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(literal.Value, "{")
		}
	}
	if braces == 0 || braces <= mostAlternatives && !syntax.SplitBraces(word) {
		return []Word{plain}
	}
	if braces > mostAlternatives || !plain.Known() {
		return []Word{{Text: Unknown, Splits: true}}
	}
	var words []Word
	for queue := [][]syntax.WordPart{word.Parts}; len(queue) > 0; {
		parts := queue[0]
		queue = queue[1:]
		i := slices.IndexFunc(parts, func(part syntax.WordPart) bool { _, ok := part.(*syntax.BraceExp); return ok })
		if i < 0 {
			words = append(words, w.word(parts, s))
			continue
		}
		brace := parts[i].(*syntax.BraceExp)
		if brace.Sequence || len(words)+len(queue)+len(brace.Elems) > mostAlternatives || !w.spend(len(plain.Text), s) {
			return []Word{{Text: plain.Text[:max(0, strings.IndexByte(plain.Text, '{'))] + Unknown, Splits: true}}
		}
		for _, choice := range slices.Backward(brace.Elems) {
			queue = slices.Insert(queue, 0, slices.Concat(parts[:i], choice.Parts, parts[i+1:]))
		}
	}
	return slices.DeleteFunc(words, func(word Word) bool { return word.Text == "" })
}

// word removes quotes, and walks the substitutions in parts.
func (w *walker) word(parts []syntax.WordPart, s scope) Word {
	var word Word
	var text strings.Builder
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			value := part.Value
			if i == 0 {
				value = w.tilde(value, s)
			}
			word.Glob = word.Glob || isGlob(value)
			text.WriteString(unescape(value, ""))
		case *syntax.SglQuoted:
			if part.Dollar {
				text.WriteString(unescapeC(part.Value))
			} else {
				text.WriteString(part.Value)
			}
		case *syntax.DblQuoted:
			quoted := w.quoted(part.Parts, "$`\\\"", s)
			word.Splits = word.Splits || quoted.Splits
			text.WriteString(quoted.Text)
		case *syntax.ExtGlob:
			word.Glob = true
			text.WriteString("*")
		default:
			value := w.expand(part, s)
			_, word.stream = part.(*syntax.ProcSubst)
			word.Splits = word.Splits || value == Unknown && !word.stream
			text.WriteString(value)
		}
	}
	word.Text = text.String()
	w.spend(len(word.Text), s)
	return word
}

// quoted reads text in which a backslash escapes only the special characters.
func (w *walker) quoted(parts []syntax.WordPart, special string, s scope) Word {
	var word Word
	var text strings.Builder
	for _, part := range parts {
		if literal, ok := part.(*syntax.Lit); ok {
			text.WriteString(unescape(literal.Value, special))
			continue
		}
		if parameter, ok := part.(*syntax.ParamExp); ok {
			word.Splits = word.Splits || parameter.Index != nil || parameter.Param != nil && parameter.Param.Value == "@"
		}
		text.WriteString(w.expand(part, s))
	}
	word.Text = text.String()
	return word
}

func (w *walker) heredoc(redirect *syntax.Redirect, s scope) Word {
	if redirect.Hdoc == nil {
		return Word{}
	}
	if end := redirect.Word.Lit(); end == "" || strings.Contains(end, `\`) {
		return Word{Text: redirect.Hdoc.Lit()}
	}
	return w.quoted(redirect.Hdoc.Parts, "$`\\", s)
}

// expand knows $HOME and $PWD, and nothing else.
func (w *walker) expand(part syntax.WordPart, s scope) string {
	if parameter, ok := part.(*syntax.ParamExp); ok && parameter.Param != nil && !w.Defined[parameter.Param.Value] {
		switch strings.Trim(source(part, s), "${}:?") {
		case "HOME":
			return w.home
		case "PWD":
			return *s.dir
		}
	}
	w.within(part, s)
	return Unknown
}

func (w *walker) tilde(value string, s scope) string {
	user, _, _ := strings.Cut(value, "/")
	rest := value[len(user):]
	switch {
	case !strings.HasPrefix(user, "~"):
		return value
	case user == "~" && !w.Defined["HOME"]:
		return w.home + rest
	case user == "~+":
		return *s.dir + rest
	case user == "~root":
		return "/root" + rest
	case syntax.ValidName(user[1:]):
		return "/home/" + user[1:] + rest
	case user == "~" || user == "~-":
		return Unknown + rest
	}
	return value
}

func isGlob(literal string) bool {
	for i := 0; i < len(literal); i++ {
		switch literal[i] {
		case '\\':
			i++
		case '*', '?':
			return true
		case ']':
			if strings.Contains(literal[:i], "[") {
				return true
			}
			literal, i = literal[i+1:], -1
		}
	}
	return false
}

// unescape drops the backslash before a special character, or before any if
// special is empty.
func unescape(literal, special string) string {
	if !strings.Contains(literal, `\`) {
		return literal
	}
	out := make([]byte, 0, len(literal))
	for i := 0; i < len(literal); i++ {
		if literal[i] == '\\' && i+1 < len(literal) && (special == "" || strings.IndexByte(special, literal[i+1]) >= 0) {
			i++
		}
		out = append(out, literal[i])
	}
	return string(out)
}

// unescapeC decodes $'...'. An escape that Go does not share is unknown.
func unescapeC(literal string) string {
	var out strings.Builder
	for literal != "" {
		r, _, rest, err := strconv.UnquoteChar(literal, '\'')
		if err != nil {
			return out.String() + Unknown
		}
		out.WriteRune(r)
		literal = rest
	}
	return out.String()
}
