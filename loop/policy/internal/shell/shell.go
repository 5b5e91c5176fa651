// Package shell flattens a Bash command into the simple commands that it would
// run, looking through lists, substitutions, wrappers and nested shells. It never
// runs or reads anything, and marks what only running would reveal as unknown.
package shell

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/proofcage/proofcage/loop/event"
)

// The limits on one command.
const (
	// maxSize is also the most that Linux passes to a shell as one argument.
	maxSize  = 128 << 10
	maxDepth = 64
	maxSteps = 4096
	// maxWork bounds the bytes that nested shells and expansions make of it.
	maxWork = 8 * maxSize
)

// ErrLimit marks a command that is too large or too deep to judge.
var ErrLimit = errors.New("past a limit")

// Script is what a command would do.
type Script struct {
	Steps []Step
	// Defined names the variables that it sets.
	Defined map[string]bool
	// Redefines says that it declares a function or an alias, so that a
	// program's name may not mean that program.
	Redefines bool
}

// Step is one simple command. It has no Words if it only assigns or redirects.
type Step struct {
	Words []Word
	// Dir is the best guess at its absolute working directory.
	Dir string
	// Source is its text as written.
	Source string
	// Values are assigned to variables. Reads and Writes are redirected from and to.
	Values, Reads, Writes []Word
	// Wrapper says that it only starts the steps that follow it, as `timeout` does.
	Wrapper bool
	// Opaque says that it runs a program, or shell text, that is computed at run time.
	Opaque bool
	// Repeated says that a loop, xargs or find runs it, and Concurrent that it
	// runs in a pipeline or in the background.
	Repeated, Concurrent bool
	// Function is the function in whose body it stands.
	Function string
	// FedFrom is the index of the first step whose output can reach it. All the
	// steps between can too.
	FedFrom int
}

// Program is the step's program, without its directory.
func (s *Step) Program() string {
	if len(s.Words) == 0 {
		return ""
	}
	return path.Base(s.Words[0].Text)
}

// Resolve makes a path absolute as the step would.
func (s *Step) Resolve(name string) string { return resolve(s.Dir, name) }

func resolve(dir, name string) string {
	if !path.IsAbs(name) && !strings.HasPrefix(name, Unknown) {
		name = dir + "/" + name
	}
	// Unknown text may hold slashes, so no ".." can cancel it.
	known, rest, unknown := strings.Cut(name, Unknown)
	if unknown {
		slash := strings.LastIndexByte(known, '/') + 1
		if slash > 0 {
			known = strings.TrimSuffix(path.Clean(known[:slash]), "/") + "/" + known[slash:]
		}
		return known + Unknown + rest
	}
	return path.Clean(name)
}

// Parse flattens a command that starts in dir. With a syntax error it also
// returns the steps before it, which a shell would run.
func Parse(command, dir, home string) (Script, error) {
	if len(command) > maxSize {
		return Script{}, fmt.Errorf("%w: it is longer than %s", ErrLimit, event.Bytes(maxSize))
	}
	w := walker{home: home, Script: Script{Defined: map[string]bool{}}}
	w.script(command, scope{dir: &dir, fedFrom: -1})
	if w.limit != nil {
		return Script{}, w.limit
	}
	if last := len(w.Steps) - 1; last >= 0 {
		w.Steps[last].Wrapper = false // Its script was empty.
	}
	return w.Script, w.syntax
}

type walker struct {
	Script
	home          string
	work          int
	limit, syntax error
}

// scope is what a piece of a command inherits from the pieces around it.
type scope struct {
	text string
	// dir is shared by all that runs in one shell process.
	dir                  *string
	depth                int
	repeated, concurrent bool
	function             string
	// fedFrom is -1 outside a pipeline.
	fedFrom int
	// input is the text of a here-document on stdin.
	input *Word
}

func (s scope) subshell() scope {
	s.dir = new(*s.dir)
	return s
}

// spend accounts for work, and reports whether to go on.
func (w *walker) spend(bytes int, s scope) bool {
	w.work += bytes
	switch {
	case w.limit != nil:
	case s.depth > maxDepth:
		w.limit = fmt.Errorf("%w: it nests more than %d deep", ErrLimit, maxDepth)
	case len(w.Steps) >= maxSteps:
		w.limit = fmt.Errorf("%w: it has more than %d parts", ErrLimit, maxSteps)
	case w.work > maxWork:
		w.limit = fmt.Errorf("%w: it expands to more than %s", ErrLimit, event.Bytes(maxWork))
	}
	return w.limit == nil
}

func (w *walker) script(text string, s scope) {
	if !w.spend(len(text), s) {
		return
	}
	if strings.Contains(text, Unknown) {
		w.syntax = errors.New("it holds a NUL character")
		return
	}
	s.text = text
	// A statement's here-documents are filled in only once its line has ended.
	var stmts []*syntax.Stmt
	broken := false
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		switch {
		case err != nil && strings.Contains(err.Error(), "nesting is deeper"):
			w.spend(0, scope{depth: maxDepth + 1})
		case err != nil:
			w.syntax, broken = err, true
		default:
			stmts = append(stmts, stmt)
		}
	}
	w.stmts(stmts, s)
	// Bash reads "((" as two subshells if it is no arithmetic, and the parser does
	// not. The command stays unparsed, but what it may hide still counts.
	if broken && strings.Contains(text, "((") {
		w.script(strings.ReplaceAll(text, "((", "( ( "), s)
	}
}
