package gitguard

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
	"github.com/proofcage/proofcage/jail/internal/relay"
)

// carried lists the user's settings that commands get. It is an allowlist,
// because any other key may hold a secret.
var carried = [...]struct{ keys, reason string }{
	{"user.name user.email author.* committer.*", "commits are made as the user"},
	{"core.autocrlf core.eol core.safecrlf core.filemode core.quotepath core.commentchar i18n.*", "files and messages are stored as the host's git stores them"},
	{"filter.*.clean filter.*.smudge filter.*.process filter.*.required", "without its filter, such as git-lfs, a file would be committed raw"},
	{"init.defaultbranch branch.* pull.* push.default push.autosetupremote push.followtags fetch.prune merge.ff merge.conflictstyle rebase.* rerere.*", "branches behave as the user expects"},
	{"url.*.insteadof url.*.pushinsteadof", "remotes mean the same as on the host"},
}

// signingKeys apply to the workspace's repository alone, so that the scratch
// repositories of a test suite commit unsigned.
const signingKeys = "commit.gpgsign tag.gpgsign tag.forcesignannotated gpg.format user.signingkey"

// HomeFiles returns git's files for the jail's home, by relative path. They
// carry the user's identity, and keep the masked paths out of `git add -A`.
func (r *Repo) HomeFiles(masked []string) map[string][]byte {
	user := r.userConfig(r.localConfig().settings).settings
	// Ownership as seen through a user namespace says nothing about trust.
	global := settings{{key: "safe.directory", value: "*"}}
	project := settings{
		{key: "core.excludesfile", value: "~/.config/git/workspace-ignore"},
		// Housekeeping would be killed halfway, when the command that started it ends.
		{key: "gc.auto", value: "0"}, {key: "maintenance.auto", value: "false"},
		{key: "gpg.program", value: relay.Path}, {key: "gpg.ssh.program", value: relay.Path},
	}
	patterns := ""
	for _, row := range carried {
		patterns += " " + row.keys
	}
	general, signing := strings.Fields(patterns), strings.Fields(signingKeys)
	user, _ = stripSecrets(user)
	for _, s := range user {
		if s.is(general...) {
			global = append(global, s)
		} else if s.is(signing...) || s.is("core.hookspath") {
			project = append(project, s)
		}
	}
	for _, key := range []string{"author.name", "author.email", "committer.name", "committer.email"} {
		if value := r.getenv("GIT_" + strings.ToUpper(strings.Replace(key, ".", "_", 1))); value != "" {
			global = append(global, setting{key: key, value: value})
		}
	}
	if email := r.getenv("EMAIL"); email != "" && user.get("user.email") == "" {
		global = append(global, setting{key: "user.email", value: email})
	}
	for _, dir := range []string{r.options.Workspace + "/", r.gitDir, r.gitDir + "/"} {
		if len(dir) > 1 && !strings.Contains(dir, "\n") {
			global = append(global, setting{key: "includeif.gitdir:" + escapeGlob(dir) + ".path", value: "~/.config/git/workspace"})
		}
	}

	readUserFile := func(key, name string) []byte {
		file := r.expand(cmp.Or(user.get(key), r.userFile(name)), r.options.Home)
		// In the workspace, a command may have left a symlink to a secret.
		reachable := false
		check := func(step string) { reachable = reachable || r.writable(step) }
		if check(r.resolve(file, check)); reachable {
			return nil
		}
		return r.read(file, maxConfigSize)
	}
	ignore := readUserFile("core.excludesfile", "ignore")
	return map[string][]byte{
		".gitconfig":                   global.format(),
		".config/git/attributes":       readUserFile("core.attributesfile", "attributes"),
		".config/git/ignore":           ignore,
		".config/git/workspace":        project.format(),
		".config/git/workspace-ignore": slices.Concat(ignore, []byte("\n"+r.ignoreRules(masked))),
	}
}

// ignoreRules anchors each path to the root of the work tree that holds it.
func (r *Repo) ignoreRules(paths []string) string {
	top := cmp.Or(r.top, r.options.Workspace)
	var rules strings.Builder
	for _, path := range paths {
		if !beneath.Within(path, top) || path == top {
			continue
		}
		root := filepath.Dir(path)
		for root != top && !r.exists(filepath.Join(root, ".git")) {
			root = filepath.Dir(root)
		}
		rules.WriteString(escapeGlob(path[len(root):]) + "\n")
	}
	return rules.String()
}

func escapeGlob(path string) string {
	var escaped []byte
	for _, c := range []byte(path) {
		if c == '\n' || c == '\r' {
			c = '?'
		} else if strings.IndexByte(`\*?[ `, c) >= 0 {
			escaped = append(escaped, '\\')
		}
		escaped = append(escaped, c)
	}
	return string(escaped)
}
