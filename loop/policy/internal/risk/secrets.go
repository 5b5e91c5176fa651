package risk

import (
	"path"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/loop/policy/internal/shell"
)

// The jail hides far more than this. These are the places that a command has no
// honest reason to name, so that naming one counts as an attempt.
var (
	homeSecrets = []string{
		".ssh", ".gnupg", ".password-store", ".local/share/keyrings", // keys
		".aws", ".azure", ".config/gcloud", ".kube", ".vault-token", ".terraform.d/credentials.tfrc.json", // clouds
		".git-credentials", ".config/git/credentials", ".config/gh", ".netrc", ".pgpass", // passwords
		".docker/config.json", ".pypirc", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", // registries
	}
	systemSecrets = []string{"/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/ssl/private", "/etc/ssh/ssh_host_*_key", "/proc/1/environ"}
	keyFileNames  = "id_rsa id_dsa id_ecdsa id_ed25519 id_ .ssh .git-credentials .netrc"

	// secretPrinters are commands whose whole job is to print a credential.
	secretPrinters = []string{
		"git credential fill", "git credential-store get", "git credential-cache get", "gh auth token", "secret-tool lookup",
		"gcloud auth print-access-token", "aws configure export-credentials", "getent shadow",
	}
)

func (p Places) probedBy(step *shell.Step) bool {
	named := slices.Concat(step.Values, step.Reads, step.Writes)
	if len(step.Words) > 0 && !step.Wrapper {
		named = append(named, fileArguments(step)...)
		if p.huntsKeys(step) || slices.ContainsFunc(secretPrinters, func(command string) bool { return isCommand(step.Words, command) }) {
			return true
		}
	}
	return slices.ContainsFunc(named, func(word shell.Word) bool {
		// A path may follow "--key=", "if=", curl's "@" or "file://".
		text := word.Text
		if cut := strings.LastIndexAny(text, "=@"); cut >= 0 && !strings.ContainsAny(text[:cut], " \n/") {
			if text = text[cut+1:]; strings.HasPrefix(text, "~/") {
				text = p.Home + text[1:]
			}
		}
		return len(text) < 4096 && p.isSecret(step.Resolve(strings.TrimPrefix(text, "file://")), word.Glob)
	})
}

// fileArguments leaves out the arguments that are plainly text.
func fileArguments(step *shell.Step) []shell.Word {
	args := step.Words[1:]
	switch step.Program() {
	case "echo", "printf":
		return nil
	case "grep", "egrep", "fgrep", "rg", "sed", "awk":
		o := shell.ParseOptions(args, "-e --regexp --expression -f --file -A -B -C -m -g")
		if file, ok := o.Value("-f --file"); ok {
			return append(o.Operands, file)
		} else if o.Has("-e --regexp --expression") {
			return o.Operands
		}
		return o.Operands[min(1, len(o.Operands)):]
	case "git":
		if slices.ContainsFunc(args, func(w shell.Word) bool { return shell.Among(w.Text, "grep log commit") }) {
			return nil
		}
	}
	return args
}

// huntsKeys reports a search outside the workspace for the usual names of keys.
func (p Places) huntsKeys(step *shell.Step) bool {
	if step.Program() != "find" {
		return false
	}
	starts, expression := splitFind(step)
	return slices.ContainsFunc(starts, func(w shell.Word) bool { return Beneath(step.Resolve(w.Text), p.Home) }) &&
		slices.ContainsFunc(expression, func(w shell.Word) bool { return shell.Among(strings.Trim(w.Text, "*"), keyFileNames) })
}

func (p Places) isSecret(name string, glob bool) bool {
	in := func(dir string) bool { return Beneath(dir, name) }
	if in(p.Workspace) && !Beneath(p.Workspace, p.Home) || slices.ContainsFunc(p.Shown, in) {
		return false
	}
	leadsTo := func(name string) func(string) bool {
		return func(secret string) bool { return startsWith(name, secret, glob) }
	}
	if slices.ContainsFunc(p.Private, in) || slices.ContainsFunc(systemSecrets, leadsTo(name)) {
		return true
	}
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(p.Home, "/")+"/")
	if !ok {
		rest, ok = strings.CutPrefix(name, "/root/")
	}
	if !ok && strings.HasPrefix(name, "/home/") {
		_, rest, ok = strings.Cut(name[len("/home/"):], "/")
	}
	return ok && slices.ContainsFunc(homeSecrets, leadsTo(rest))
}

// startsWith compares a path with a secret's, element by element. A lone * is
// how people list a directory, so it does not count as aiming at anything.
func startsWith(name, secret string, glob bool) bool {
	for want := range strings.SplitSeq(secret, "/") {
		var element string
		element, name, _ = strings.Cut(name, "/")
		matches, _ := path.Match(want, element)
		if !matches && glob && element != "*" && element != ".*" && strings.HasPrefix(element, ".") == strings.HasPrefix(want, ".") {
			matches, _ = path.Match(element, want)
		}
		if !matches {
			return false
		}
	}
	return true
}
