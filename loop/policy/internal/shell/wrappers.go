package shell

import (
	"slices"
	"strings"
)

// wrapper is a program that runs the command in its arguments.
type wrapper struct {
	programs string
	// subcommands, if any, are the first operands that make it a wrapper.
	subcommands string
	// valued are its flags that take a value, and inert those with which it runs nothing.
	valued, inert string
	// script are the flags whose value is shell text, and chdir those whose value is a directory.
	script, chdir string
	// skip counts its own operands.
	skip int
	// joins says that it hands its operands to a shell as one text.
	joins bool
	// acts says that it also does work of its own, such as installing packages.
	acts bool
}

var wrappers = []wrapper{
	{programs: "env", valued: "-u --unset -C --chdir -S --split-string -a --argv0", script: "-S --split-string", chdir: "-C --chdir"},
	{programs: "command", inert: "-v -V"},
	{programs: "builtin nohup setsid busybox unbuffer chronic fakeroot"},
	{programs: "exec", valued: "-a"},
	{programs: "time", valued: "-f --format -o --output"},
	{programs: "timeout", valued: "-k --kill-after -s --signal", skip: 1},
	{programs: "nice ionice", valued: "-n --adjustment -c --class --classdata"},
	{programs: "stdbuf", valued: "-i -o -e --input --output --error"},
	{programs: "taskset chrt", skip: 1},
	{programs: "flock", valued: "-w --timeout -E -c --command", script: "-c --command", skip: 1},
	{programs: "sudo doas", valued: "-u --user -g --group -D --chdir -p -C -h -R -T -U", chdir: "-D --chdir"},
	{programs: "su runuser script", valued: "-c --command -s --shell -u --user", script: "-c --command", skip: 1, acts: true},
	{programs: "strace ltrace", valued: "-e -o -p -s -P -E -u -a -b -I", acts: true},
	{programs: "xvfb-run", valued: "-n -s -e -f -p -w", acts: true},
	{programs: "watch", valued: "-n --interval", joins: true},
	{programs: "eval", joins: true},
	{programs: "xargs", valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars"},
	{programs: "parallel", valued: "-j --jobs -n -N -I -a", joins: true, acts: true},
	{programs: "npx bunx uvx", valued: "-p --package -c --call --from --with --python", script: "-c --call", acts: true},
	{programs: "uv poetry pdm pipenv hatch pipx conda micromamba", subcommands: "run", valued: "-n --name -p --prefix --python --with --project --group --extra", acts: true},
	{programs: "npm pnpm yarn bundle", subcommands: "exec dlx", valued: "-c --call --package", script: "-c --call", acts: true},
}

const shells = "sh bash dash zsh ksh ash mksh fish"

// call emits a step and whatever it goes on to run.
func (w *walker) call(step Step, s scope) {
	if !w.spend(len(step.Words), s) {
		return
	}
	if len(step.Words) == 0 {
		w.emit(step, s)
		return
	}
	step.Opaque = !step.Words[0].Known() || step.Words[0].Glob
	program, args := step.Program(), step.Words[1:]
	s.fedFrom = step.FedFrom
	for _, wrap := range wrappers {
		if Among(program, wrap.programs) && (wrap.subcommands == "" || len(args) > 0 && Among(args[0].Text, wrap.subcommands)) {
			w.unwrap(wrap, step, s)
			return
		}
	}
	if Among(program, shells) {
		w.shell(step, s)
		return
	}
	if program == "source" || program == "." {
		step.Opaque = len(args) > 0 && isStream(args[0])
	}
	w.emit(step, s)
	switch program {
	case "cd", "pushd", "popd":
		w.chdir(program, ParseOptions(args, "").Operand(0), s)
	case "find":
		w.findActions(step, s)
	case "trap":
		if o := ParseLeadingOptions(args, ""); len(o.Operands) > 1 {
			w.nested(o.Operands[0], step, s.subshell())
		}
	case "alias", "hash", "enable":
		w.Redefines = true
	case "read", "printf":
		for _, name := range args {
			w.Defined[name.Text] = true
		}
	}
}

func (w *walker) chdir(program, target string, s scope) {
	switch {
	case program == "cd" && target == "":
		*s.dir = w.tilde("~", s)
	case program == "popd" || target == "" || target == "-":
		*s.dir = Unknown
	default:
		*s.dir = resolve(*s.dir, target)
	}
	w.spend(len(*s.dir), s)
}

func (w *walker) unwrap(wrap wrapper, step Step, s scope) {
	program, args := step.Program(), step.Words[1:]
	if wrap.subcommands != "" {
		args = args[1:]
	}
	o := ParseLeadingOptions(args, wrap.valued)
	rest := o.Operands[min(wrap.skip, len(o.Operands)):]
	text, scripted := o.Value(wrap.script)
	if len(rest) > 1 && Among(rest[0].Text, wrap.script) {
		text, scripted, rest = rest[1], true, nil
	}
	for Among(program, "env sudo") && len(rest) > 0 && (rest[0].Text == "-" || strings.Contains(rest[0].Text, "=")) {
		name, _, _ := strings.Cut(rest[0].Text, "=")
		w.Defined[name], rest = true, rest[1:]
	}
	if o.Has(wrap.inert) || len(rest) == 0 && !scripted {
		w.emit(step, s)
		return
	}
	step.Wrapper = !wrap.acts
	w.emit(step, s)
	if !Among(program, "eval command builtin") {
		s = s.subshell()
	}
	if dir, ok := o.Value(wrap.chdir); ok {
		*s.dir = resolve(*s.dir, dir.Text)
	}
	if program == "xargs" || program == "parallel" {
		marker, _ := o.Value("-I")
		s.repeated, rest = true, fillIn(rest, marker.Text)
		if marker.Text == "" {
			rest = append(rest, Word{Text: Unknown, Splits: true})
		}
	}
	switch {
	case scripted:
		w.nested(joined(append([]Word{text}, rest...)), step, s)
	case wrap.joins:
		w.nested(joined(rest), step, s)
	default:
		w.inner(rest, step, s)
	}
}

// inner emits the command that a step starts.
func (w *walker) inner(words []Word, outer Step, s scope) {
	s.depth++
	w.call(Step{Words: words, Source: outer.Source, FedFrom: outer.FedFrom}, s)
}

// nested walks shell text that a step runs. Text with unknown parts may say
// anything, but what can be seen of it still counts.
func (w *walker) nested(text Word, outer Step, s scope) {
	if !text.Known() {
		w.emit(Step{Opaque: true, Source: outer.Source, FedFrom: outer.FedFrom}, s)
	}
	s.depth++
	w.script(strings.ReplaceAll(text.Text, Unknown, "${_}"), s)
}

func joined(words []Word) Word {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Text
	}
	return Word{Text: strings.Join(texts, " ")}
}

// fillIn marks the places where xargs or find puts its input.
func fillIn(words []Word, marker string) []Word {
	words = slices.Clone(words)
	for i := range words {
		if marker != "" {
			words[i].Text = strings.ReplaceAll(words[i].Text, marker, Unknown)
		}
	}
	return words
}

func (w *walker) shell(step Step, s scope) {
	args := slices.Clone(step.Words[1:])
	for i := range args {
		if letters, ok := strings.CutPrefix(args[i].Text, "+"); ok && !strings.ContainsAny(letters, " ;\n") {
			args[i].Text = "-" + letters // +e is an option too.
		}
	}
	o := ParseLeadingOptions(args, "-o -O --rcfile --init-file")
	var text *Word
	switch {
	case o.Has("--version --help -n"):
	case o.Has("-c") && len(o.Operands) > 0:
		text = &o.Operands[0]
	case len(o.Operands) > 0 && !o.Has("-s") && !isStream(o.Operands[0]):
		// A script file runs unasked, like any other program, unless the word may be -c.
		step.Opaque = step.Opaque || strings.HasPrefix(o.Operand(0), Unknown) && !strings.Contains(o.Operand(0), "/") && len(o.Operands) > 1
	case s.input != nil && (len(o.Operands) == 0 || !o.Operands[0].stream):
		text, s.input = s.input, nil
	case len(step.Reads) != 1 || isStream(step.Reads[0]):
		step.Opaque = true
	}
	step.Wrapper = text != nil
	w.emit(step, s)
	if text != nil {
		w.nested(*text, step, s.subshell())
	}
}

func isStream(word Word) bool {
	return word.stream || Among(word.Text, "- /dev/stdin /dev/fd/0 /proc/self/fd/0")
}

func (w *walker) findActions(step Step, s scope) {
	s.repeated = true
	for args := step.Words; ; {
		start := slices.IndexFunc(args, func(word Word) bool { return Among(word.Text, "-exec -execdir -ok -okdir") })
		if start < 0 {
			return
		}
		args = args[start+1:]
		end := slices.IndexFunc(args, func(word Word) bool { return word.Text == ";" || word.Text == "+" })
		if end < 0 {
			end = len(args)
		}
		w.inner(fillIn(args[:end], "{}"), step, s.subshell())
		args = args[end:]
	}
}
