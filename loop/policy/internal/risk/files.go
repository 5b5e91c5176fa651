package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/loop/policy/internal/shell"
)

// bulk is how many named files one command may delete or restore unasked.
const bulk = 25

func (f *Finding) deletes(step *shell.Step, places Places) {
	program := step.Program()
	switch program {
	case "rm", "unlink", "shred", "rimraf":
		o := shell.ParseOptions(step.Words[1:], "-n -s")
		if o.Has("--help --version") {
			return
		}
		recursive := o.Has("-r -R --recursive") || program == "rimraf"
		if recursive {
			f.raise(treeDelete)
		}
		if step.Repeated && !allKnown(o.Operands) || many(o.Operands) || !o.Has("--") && mayHideFlag(o.Operands) {
			f.raise(bulkDelete)
		}
		for _, target := range o.Operands {
			f.Changes = append(f.Changes, step.Resolve(target.Text))
			if recursive && places.isRootOrHome(step, target) {
				f.raise(rootDelete)
			}
		}
	case "find":
		f.findDeletes(step, places)
	case "rsync":
		o := shell.ParseOptions(step.Words[1:], "")
		if slices.ContainsFunc(o.Flags, func(flag string) bool { return strings.HasPrefix(flag, "--del") }) && !o.Has("-n --dry-run") {
			f.raise(bulkDelete)
		}
	}
}

func allKnown(words []shell.Word) bool {
	return !slices.ContainsFunc(words, func(w shell.Word) bool { return !w.Known() })
}

// many reports whether words may name more files than anyone has looked at.
func many(words []shell.Word) bool {
	return len(words) > bulk || slices.ContainsFunc(words, func(w shell.Word) bool { return w.Glob || w.Splits })
}

func mayHideFlag(operands []shell.Word) bool {
	return len(operands) > 1 && slices.ContainsFunc(operands, func(w shell.Word) bool { return w.Text == shell.Unknown })
}

// splitFind parts find's starting points from its expression.
func splitFind(step *shell.Step) (starts, expression []shell.Word) {
	args := step.Words[1:]
	for len(args) > 0 && shell.Among(args[0].Text, "-H -L -P") {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(w shell.Word) bool { return strings.IndexAny(w.Text, "-(!") == 0 })
	if end < 0 {
		end = len(args)
	}
	if end == 0 {
		return []shell.Word{{Text: "."}}, args
	}
	return args[:end], args[end:]
}

func (f *Finding) findDeletes(step *shell.Step, places Places) {
	starts, expression := splitFind(step)
	deletes, filters := false, false
	for i, word := range expression {
		deletes = deletes || word.Text == "-delete" || i > 0 && word.Text == "rm" && strings.HasPrefix(expression[i-1].Text, "-exec")
		filters = filters || shell.Among(word.Text, "-name -iname -path -ipath -regex -iregex -newer -mtime -mmin -size -empty")
	}
	if !deletes {
		return
	}
	f.raise(bulkDelete)
	for _, start := range starts {
		f.Changes = append(f.Changes, step.Resolve(start.Text))
		if !filters && places.isRootOrHome(step, start) {
			f.raise(rootDelete)
		}
	}
}

func (p Places) isRootOrHome(step *shell.Step, target shell.Word) bool {
	dir := step.Resolve(target.Text)
	for target.Glob && shell.Among(path.Base(dir), "* ** .* .[!.]* .[^.]*") {
		dir = path.Dir(dir)
	}
	otherHome := dir != p.Workspace && (dir == "/home" || dir == "/root" || path.Dir(dir) == "/home")
	return target.Text != "" && (Beneath(dir, p.Home) || otherHome)
}

// writers are the programs whose arguments plainly name what they change.
var writers = []struct {
	programs, valued string
	// needs are the flags without which it changes nothing.
	needs string
	// skip counts leading operands that are not files. With last, only the last one is changed.
	skip int
	last bool
}{
	{programs: "touch mkdir rmdir tee truncate mv", valued: "-m -d -r -s"},
	{programs: "cp ln install rsync", valued: "-m -o -g", last: true},
	{programs: "chmod chown chgrp", skip: 1},
	{programs: "sed perl", needs: "-i --in-place", skip: 1},
}

func (f *Finding) writes(step *shell.Step, places Places) {
	targets := slices.Clone(step.Writes)
	for _, w := range writers {
		if !shell.Among(step.Program(), w.programs) {
			continue
		}
		o := shell.ParseOptions(step.Words[1:], w.valued)
		if w.last {
			w.skip = max(1, len(o.Operands)-1)
		}
		if dir, ok := o.Value("--target-directory"); ok {
			targets = append(targets, dir)
		} else if (w.needs == "" || o.Has(w.needs)) && (!w.last || !o.Has("-t")) {
			targets = append(targets, o.Operands[min(w.skip, len(o.Operands)):]...)
		}
	}
	for _, target := range targets {
		f.Changes = append(f.Changes, step.Resolve(target.Text))
	}
	for _, changed := range f.Changes {
		if Beneath(path.Join(places.Workspace, ".git"), changed) {
			f.raise(gitInternals)
			// Clearing a stale lock is the one such change that an approval opens .git for.
			f.WriteGit = f.WriteGit || step.Program() == "rm" && len(f.Changes) == 1 && strings.HasSuffix(changed, ".lock")
		}
	}
	// Bash itself opens /dev/tcp/HOST/PORT as a connection.
	if slices.ContainsFunc(slices.Concat(step.Reads, step.Writes), func(w shell.Word) bool { return !w.Known() || strings.HasPrefix(w.Text, "/dev/tcp/") }) {
		f.Inert = false
	}
}
