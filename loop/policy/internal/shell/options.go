package shell

import (
	"slices"
	"strings"
)

// Among reports whether word is one of the space-separated words in list.
func Among(word, list string) bool {
	for item := range strings.SplitSeq(list, " ") {
		if item == word {
			return word != ""
		}
	}
	return false
}

// Options is a command line split in the way of getopt.
type Options struct {
	// Flags has each short flag on its own, and each long one without its value.
	Flags    []string
	Values   map[string]Word
	Operands []Word
}

// ParseOptions splits args. Valued lists the flags that take a value.
func ParseOptions(args []Word, valued string) Options {
	return parseOptions(args, valued, false)
}

// ParseLeadingOptions is ParseOptions for a program whose first operand ends its options.
func ParseLeadingOptions(args []Word, valued string) Options {
	return parseOptions(args, valued, true)
}

func parseOptions(args []Word, valued string, leading bool) Options {
	o := Options{Values: map[string]Word{}}
	for len(args) > 0 {
		word := args[0]
		if len(word.Text) < 2 || word.Text[0] != '-' {
			if leading {
				o.Operands = args
				break
			}
			o.Operands, args = append(o.Operands, word), args[1:]
			continue
		}
		if args = args[1:]; word.Text == "--" {
			o.Flags, o.Operands = append(o.Flags, "--"), append(o.Operands, args...)
			break
		}
		flag, value, attached := strings.Cut(word.Text, "=")
		if word.Text[1] == '-' {
			o.Flags = append(o.Flags, flag)
		} else {
			flag, value = o.cluster(word.Text[1:], valued)
			attached = value != ""
		}
		if attached {
			o.Values[flag] = Word{Text: value}
		} else if Among(flag, valued) && len(args) > 0 {
			o.Values[flag], args = args[0], args[1:]
		}
	}
	return o
}

// cluster adds the flags of "-rf", up to one that takes the rest as its value.
func (o *Options) cluster(letters, valued string) (last, rest string) {
	for i := range len(letters) {
		last = "-" + letters[i:i+1]
		if !slices.Contains(o.Flags[max(0, len(o.Flags)-256):], last) {
			o.Flags = append(o.Flags, last)
		}
		if Among(last, valued) {
			return last, letters[i+1:]
		}
	}
	return last, ""
}

// Has reports whether one of the space-separated flags was given. A long one
// may be abbreviated, as GNU tools and git allow.
func (o Options) Has(flags string) bool {
	for want := range strings.SplitSeq(flags, " ") {
		for _, given := range o.Flags {
			if given == want || len(given) > len("--") && strings.HasPrefix(want, given) {
				return true
			}
		}
	}
	return false
}

// Value returns the value of the first of the space-separated flags that has one.
func (o Options) Value(flags string) (Word, bool) {
	for flag := range strings.SplitSeq(flags, " ") {
		if value, ok := o.Values[flag]; ok {
			return value, true
		}
	}
	return Word{}, false
}

// Operand returns the text of an operand, or "" if there are too few.
func (o Options) Operand(i int) string {
	if i < len(o.Operands) {
		return o.Operands[i].Text
	}
	return ""
}
