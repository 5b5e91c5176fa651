package policy

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/loop/policy/internal/risk"
	"github.com/proofcage/proofcage/loop/policy/internal/shell"
)

// subject is what a rule is held against: a call, or one piece of a command.
type subject struct {
	tool string
	args *arguments
	// paths are absolute.
	paths, hosts []string
	piece        *piece
	part         string
}

func (p *Policy) subjectOf(r Request) *subject {
	s := &subject{tool: r.Tool, args: &arguments{raw: r.Args}}
	for _, name := range slices.Concat(r.Reads, r.Writes) {
		s.paths = append(s.paths, p.absolute(name))
	}
	if r.Host != "" {
		s.hosts = []string{r.Host}
	}
	return s
}

// of narrows a call to one piece of its command. It takes every operand for a
// path, and every URL for a host.
func (call *subject) of(piece *piece) *subject {
	s := &subject{tool: call.tool, args: call.args, piece: piece, part: piece.Source}
	for _, word := range slices.Concat(piece.Words[min(1, len(piece.Words)):], piece.Reads, piece.Writes) {
		text := word.Text
		if strings.HasPrefix(text, "-") {
			_, text, _ = strings.Cut(text, "=")
		}
		if text != "" && text != "/dev/null" {
			s.paths = append(s.paths, piece.Resolve(text))
		}
		if strings.Contains(text, "://") {
			if u, err := url.Parse(text); err == nil && u.Host != "" {
				s.hosts = append(s.hosts, withPort(u))
			}
		}
	}
	return s
}

func (p *piece) isForcePush() bool { return p.Rule == risk.ForcePush }

// match is the answer of a rule that errs on the side of matching.
type match int

const (
	no match = iota
	// maybe is for a word that is known only at run time.
	maybe
	yes
)

// touches reports whether any of the subject falls under a deny, ask or tier rule.
func (r *rule) touches(s *subject) match {
	if !r.matchesCall(s) || r.dir != "" && (s.piece == nil || s.piece.Dir != r.dir) ||
		r.Path != "" && !slices.ContainsFunc(s.paths, r.path.matches) ||
		r.Host != "" && !slices.ContainsFunc(s.hosts, r.matchesHost) {
		return no
	}
	if r.Command == "" {
		return yes
	}
	best := no
	if s.piece != nil && r.words != nil {
		for _, form := range s.piece.Forms {
			best = max(best, r.resembles(form))
		}
	}
	return best
}

// resembles finds the rule's options anywhere in the words, and its operands in order.
func (r *rule) resembles(words []shell.Word) match {
	if !wildcard(path.Base(r.words[0].Text), path.Base(words[0].Text)) || r.Exact && !r.isExactly(words) {
		return no
	}
	given, wanted := shell.ParseOptions(words[1:], ""), shell.ParseOptions(r.words[1:], "")
	for _, flag := range wanted.Flags {
		matches := func(given string) bool { return wildcard(flag, given) }
		if value, ok := wanted.Values[flag]; !given.Has(flag) && !slices.ContainsFunc(given.Flags, matches) ||
			ok && given.Values[flag].Text != "" && !wildcard(value.Text, given.Values[flag].Text) {
			return no
		}
	}
	operands := make([]string, len(wanted.Operands))
	for i := range operands {
		operands[i] = wanted.Operand(i)
	}
	switch {
	case risk.HasOperands(words[1:], operands, wildcard):
		return yes
	case risk.HasOperands(words[1:], operands, func(want, word string) bool {
		return wildcard(want, word) || wildcard(strings.ReplaceAll(word, shell.Unknown, "*"), want)
	}):
		return maybe
	}
	return no
}

// covers reports whether all of the subject falls under an allow rule.
func (r *rule) covers(s *subject) bool {
	all := func(items []string, matches func(string) bool) bool {
		return len(items) > 0 && !slices.ContainsFunc(items, func(item string) bool { return !matches(item) })
	}
	switch {
	case !r.matchesCall(s),
		r.Path != "" && !all(s.paths, func(name string) bool { return !strings.Contains(name, shell.Unknown) && r.path.matches(name) }),
		r.Host != "" && !all(s.hosts, r.matchesHost):
		return false
	case s.piece == nil:
		return r.Command == "" && r.dir == ""
	case r.dir != "" && s.piece.Dir != r.dir:
		return false
	case r.Command == "":
		// A rule about a host or a path says nothing of what a command does besides.
		return r.Host == "" && (r.Path == "" || !s.piece.Opaque && !s.piece.Credentials)
	case r.words == nil || s.piece.Opaque:
		return false
	case r.Exact:
		return slices.ContainsFunc(s.piece.Forms[:min(1, len(s.piece.Forms))], r.isExactly)
	case s.piece.Credentials && slices.ContainsFunc(s.piece.Words, func(w shell.Word) bool { return !w.Known() }) && s.piece.Network:
		// An unseen word may be --force, or another remote.
		return false
	}
	return (r.forces || !s.piece.isForcePush()) && slices.ContainsFunc(s.piece.Forms, r.begins)
}

// matchesCall checks the conditions that hold for a call as a whole.
func (r *rule) matchesCall(s *subject) bool { return r.matchesTool(s.tool) && s.args.fit(r) }

func (r *rule) isExactly(words []shell.Word) bool { return slices.Equal(r.words, words) }

func (r *rule) begins(words []shell.Word) bool {
	return len(words) >= len(r.words) && slices.EqualFunc(r.words, words[:len(r.words)], func(want, word shell.Word) bool {
		// "build/*" must not cover "build/../src".
		return word.Known() && wildcard(want.Text, word.Text) && (want.Text == word.Text || !strings.Contains(word.Text, ".."))
	})
}

func (r *rule) matchesTool(tool string) bool {
	return r.Tool == "" || r.Tool == tool || !r.Exact && wildcard(r.Tool, tool)
}

func (r *rule) matchesHost(address string) bool {
	return hostCovers(r.Host, address) && (!r.Exact || hostCovers(address, r.Host))
}
