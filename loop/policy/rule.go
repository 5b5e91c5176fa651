package policy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/policy/internal/shell"
)

// rule is one of the user's rules, compiled.
type rule struct {
	config.Rule
	// words are those of Command. An exact rule for a compound command has none.
	words []shell.Word
	// forces says that Command is itself a force push.
	forces bool
	dir    string
	path   pathPattern
	args   map[string]*regexp.Regexp
}

func (p *Policy) compile(source config.Rule) (r *rule, err error) {
	r = &rule{Rule: source, args: map[string]*regexp.Regexp{}}
	if r.Dir != "" || r.Exact && r.Command != "" {
		r.dir = p.absolute(r.Dir)
	}
	if r.Command != "" {
		if err := p.compileCommand(r); err != nil {
			return nil, fmt.Errorf("command %q: %w", r.Command, err)
		}
	}
	if r.Path != "" {
		if r.path, err = p.pathPattern(r.Path, r.Exact); err != nil {
			return nil, err
		}
	}
	for name, expression := range r.Args {
		if _, err := regexp.Compile(expression); err != nil {
			return nil, fmt.Errorf("args.%s: %w", name, err)
		}
		if r.Decision == string(Allow) {
			expression = `^(?:` + expression + `)$`
		}
		if r.args[name], err = regexp.Compile(expression); err != nil {
			return nil, fmt.Errorf("args.%s: %w", name, err)
		}
	}
	return r, nil
}

func (p *Policy) compileCommand(r *rule) error {
	script, err := shell.Parse(r.Command, p.places.Workspace, p.places.Home)
	if err != nil {
		return err
	}
	pieces := p.assess(script)
	first := pieces[0]
	simple := len(first.Words) > 0 && first.Source == r.Command && len(first.Values) == 0 &&
		!slices.ContainsFunc(first.Words, func(w shell.Word) bool { return !w.Known() })
	if simple {
		r.words, r.forces = first.Words, first.isForcePush()
		if last := len(r.words) - 1; last > 0 && r.words[last].Text == "*" && !r.Exact {
			r.words = r.words[:last] // Any words may follow anyway, and so may none.
		}
	} else if !r.Exact || r.Decision != string(Allow) {
		return errors.New("a rule matches one simple command, without variables, redirects, pipes or lists (write a rule for each part)")
	}
	return nil
}

func (r *rule) name() string {
	if r.Approval {
		return "approved earlier"
	}
	return cmp.Or(r.Origin, "your rule")
}

func (r *rule) reason() string {
	return cmp.Or(r.Reason, "A rule says to "+r.Decision+" "+describe(r.Rule)+".")
}

// answeredBy reports whether an allow rule settles what this ask rule asks. Only
// the approval of one exact call does, so that approving a family of commands or
// a whole tool cannot hide a narrower ask rule.
func (r *rule) answeredBy(allowed *rule) bool {
	return allowed != nil && allowed.Approval && allowed.Exact && len(r.args) == 0
}

// checkExamples holds a rule to the calls that its author says it does and does not match.
func (p *Policy) checkExamples(r *rule) error {
	for i, example := range slices.Concat(r.Examples, r.Counterexamples) {
		subjects, err := p.exampleSubjects(r, example)
		if err != nil {
			return fmt.Errorf("the example %q: %w", example, err)
		}
		matched := slices.ContainsFunc(subjects, func(s *subject) bool { return r.touches(s) == yes })
		if r.Decision == string(Allow) {
			matched = r.Exact && r.Command == example || slices.ContainsFunc(subjects, r.covers) &&
				!slices.ContainsFunc(subjects, func(s *subject) bool { return !r.covers(s) && s.piece != nil && s.piece.Rule != nil })
		}
		if wanted := i < len(r.Examples); wanted && !matched {
			return fmt.Errorf("the rule does not match its example %q (mend one or the other)", example)
		} else if !wanted && matched {
			return fmt.Errorf("the rule matches its counterexample %q (mend one or the other)", example)
		}
	}
	return nil
}

// exampleSubjects reads an example as the kind of thing that the rule matches.
func (p *Policy) exampleSubjects(r *rule, example string) ([]*subject, error) {
	request := Request{Tool: r.Tool}
	switch {
	case r.Command != "" || r.Tool == commandTool && !strings.HasPrefix(example, "{"):
		request.Tool = commandTool
		request.Args, _ = json.Marshal(map[string]string{"command": example})
		script, err := shell.Parse(example, cmp.Or(r.dir, p.places.Workspace), p.places.Home)
		var subjects []*subject
		for _, piece := range p.assess(script) {
			subjects = append(subjects, p.subjectOf(request).of(&piece))
		}
		return subjects, err
	case len(r.args) > 0:
		if request.Args = []byte(example); !json.Valid(request.Args) {
			return nil, errors.New(`for a rule with "args", write the call's arguments as a JSON object`)
		}
	case r.Path != "":
		request.Writes = []string{path.Clean(p.expandHome(example))}
	case r.Host != "":
		request.Host = example
	default:
		request.Tool = example
	}
	return []*subject{p.subjectOf(request)}, nil
}
