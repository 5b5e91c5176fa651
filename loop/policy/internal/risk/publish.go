package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/loop/policy/internal/shell"
)

// publishers are commands that put something where other people will use it.
// A | separates alternatives.
var publishers = []string{
	"npm|pnpm|yarn|bun|lerna publish|unpublish|deprecate", "yarn npm publish", // JavaScript packages
	"twine upload", "poetry|uv|flit|hatch|pdm|maturin publish", // Python packages
	"cargo publish|yank", "gem push|yank", "dotnet nuget push", "goreleaser release", // other packages
	"docker|podman|buildah|helm|oras push", "docker|podman image|manifest push", // images and charts
	"gh release create|upload|delete", "gh pr create|merge", "gh repo|gist create|delete", // forges
	"hg push", "svn commit|ci", "jj git push", // other version control
	"terraform|tofu apply|destroy", "kubectl apply|delete", // live infrastructure
}

// buildGoals publish wherever they stand among a build tool's arguments.
var buildGoals = []struct{ programs, goals string }{
	{"mvn mvnw", "deploy release:perform"},
	{"gradle gradlew", "publish publishPlugins"},
	{"setup.py", "upload"},
}

func (f *Finding) publishes(step *shell.Step) {
	words := step.Words
	if strings.HasPrefix(step.Program(), "python") {
		// `python -m twine` is twine.
		if o := shell.ParseLeadingOptions(words[1:], "-W -X"); len(o.Operands) > 0 && !o.Has("-c") {
			words = o.Operands
			f.Forms = append(f.Forms, words)
		}
	}
	given := func(list string) bool {
		return slices.ContainsFunc(words, func(w shell.Word) bool { return shell.Among(w.Text, list) })
	}
	if len(words) < 2 || given("--dry-run --help --snapshot") {
		return
	}
	if slices.ContainsFunc(publishers, func(command string) bool { return isCommand(words, command) }) {
		f.raise(publish)
	}
	for _, tool := range buildGoals {
		if shell.Among(path.Base(words[0].Text), tool.programs) && given(tool.goals) {
			f.raise(publish)
		}
	}
}

// isCommand reports whether words run a command such as "npm|yarn publish".
func isCommand(words []shell.Word, command string) bool {
	oneOf := func(choices, word string) bool {
		return strings.Contains(choices, word) && slices.Contains(strings.Split(choices, "|"), word)
	}
	program, rest, _ := strings.Cut(command, " ")
	return oneOf(program, path.Base(words[0].Text)) && HasOperands(words[1:], strings.Fields(rest), oneOf)
}

// HasOperands reports whether args may begin with the wanted operands. Not
// knowing which options take values, it lets a word after an option be either.
func HasOperands(args []shell.Word, wanted []string, matches func(want, word string) bool) bool {
	afterOption := false
	for _, arg := range args {
		switch {
		case len(wanted) == 0:
			return true
		case strings.IndexAny(arg.Text, "-+") == 0:
			afterOption = arg.Text[0] == '-' && !strings.Contains(arg.Text, "=")
			continue
		case matches(wanted[0], arg.Text):
			wanted = wanted[1:]
		case !afterOption:
			return false
		}
		afterOption = false
	}
	return len(wanted) == 0
}
