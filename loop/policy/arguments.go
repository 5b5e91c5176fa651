package policy

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// arguments are a call's, with each rule's answer kept, since a command's
// pieces all share them.
type arguments struct {
	raw     json.RawMessage
	answers map[*rule]bool
}

// fit reports whether the rule's expressions match. For an allow rule each must
// match a whole value; for any other, some text within one.
func (a *arguments) fit(r *rule) bool {
	if len(r.args) == 0 {
		return true
	}
	fits, known := a.answers[r]
	if known {
		return fits
	}
	fits = true
	for name, expression := range r.args {
		values := argument(a.raw, name)
		if r.Decision == string(Allow) {
			fits = fits && len(values) == 1 && expression.MatchString(textsOf(values[0])[0])
		} else {
			fits = fits && slices.ContainsFunc(values, func(value json.RawMessage) bool {
				return slices.ContainsFunc(textsOf(value), expression.MatchString)
			})
		}
	}
	if a.answers == nil {
		a.answers = map[*rule]bool{}
	}
	a.answers[r] = fits
	return fits
}

// argument returns the values of a call's argument. A dot in name leads into an
// object. There are several if the key is repeated, or differs only in case,
// since a server may take any of them.
func argument(args json.RawMessage, name string) (values []json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(args))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil
	}
	first, rest, nested := strings.Cut(name, ".")
	for decoder.More() {
		token, err := decoder.Token()
		var value json.RawMessage
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		if key, _ := token.(string); strings.EqualFold(key, name) {
			values = append(values, value)
		} else if nested && strings.EqualFold(key, first) {
			values = append(values, argument(value, rest)...)
		}
	}
	return values
}

// textsOf returns a value as text, followed by each string within it.
func textsOf(raw json.RawMessage) []string {
	var value any
	_ = json.Unmarshal(raw, &value) // A decoder has just read it.
	if text, ok := value.(string); ok {
		return []string{text}
	}
	return appendStrings([]string{string(raw)}, value)
}

func appendStrings(texts []string, value any) []string {
	switch value := value.(type) {
	case string:
		texts = append(texts, value)
	case []any:
		for _, item := range value {
			texts = appendStrings(texts, item)
		}
	case map[string]any:
		for _, item := range value {
			texts = appendStrings(texts, item)
		}
	}
	return texts
}
