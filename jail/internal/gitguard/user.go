package gitguard

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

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
		if !within(path, top) || path == top {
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

// stripSecrets takes passwords out of URLs, and drops the settings that exist to hold one.
func stripSecrets(list settings) (clean settings, secrets []string) {
	strip := func(text string) string {
		if !strings.HasPrefix(text, "http") || !strings.Contains(text, "@") {
			return text
		}
		address, err := url.Parse(text)
		if err != nil || address.User == nil {
			return text
		}
		// Forges also take a token in place of the user's name.
		const shortestToken = 20
		secret, _ := address.User.Password()
		if name := address.User.Username(); len(name) >= shortestToken && (secret == "" || secret == "x-oauth-basic") {
			secret = name
		}
		if secret == "" {
			return text
		}
		secrets, address.User = append(secrets, secret), nil
		return address.String()
	}
	for _, s := range list {
		section, subsection, name := s.parts()
		if words := strings.Fields(s.value); len(words) > 0 &&
			(name == "extraheader" || strings.HasSuffix(name, "token") || strings.HasSuffix(name, "password") || name == "smtppass") {
			secrets = append(secrets, words[len(words)-1])
			continue
		}
		if section == "credential" && strings.Contains(s.value, "password=") {
			secrets = append(secrets, s.value)
			continue
		}
		if subsection != "" {
			s.key = section + "." + strip(subsection) + "." + name
		}
		s.value = strip(s.value)
		clean = append(clean, s)
	}
	return clean, secrets
}

// cleanConfig returns a config file's content as commands see it.
func cleanConfig(data []byte) []byte {
	list, _ := parseConfig(string(data))
	if clean, secrets := stripSecrets(list); len(secrets) > 0 {
		return clean.format()
	}
	return data
}

// Access is what an approved call may use on the user's behalf.
type Access struct {
	// Remotes are the URLs in the protected config, with insteadOf applied and
	// any password still in them.
	Remotes []string
	// Headers maps a URL prefix to the http.extraHeader lines for it.
	Headers map[string][]string
	// Helpers holds the credential settings as key=value, Roots the files of
	// http.sslCAInfo, and SSHCommand the user's ssh. None comes from the repository.
	Helpers, Roots []string
	SSHCommand     string
	// SignFormat is gpg.format, and SignProgram the user's choice of program for
	// it, which is never taken from the repository.
	SignFormat, SignProgram, SignKey string
}

// Access reads the config anew, since the user may have added a remote.
func (r *Repo) Access() Access {
	local := r.localConfig().settings
	user := r.userConfig(local).settings
	all := slices.Concat(user, local)
	a := Access{Headers: map[string][]string{}, SignFormat: cmp.Or(all.get("gpg.format"), "openpgp"), SignKey: all.get("user.signingkey")}
	a.SignProgram = user.get("gpg." + a.SignFormat + ".program")
	switch a.SignFormat {
	case "openpgp":
		a.SignProgram = cmp.Or(a.SignProgram, user.get("gpg.program"))
		if email := cmp.Or(r.getenv("GIT_COMMITTER_EMAIL"), all.get("committer.email"), all.get("user.email")); a.SignKey == "" && email != "" {
			a.SignKey = "<" + email + ">"
		}
	case "ssh":
		if strings.HasPrefix(a.SignKey, "~/") {
			a.SignKey = r.expand(a.SignKey, "")
		}
	}
	a.SSHCommand = cmp.Or(r.getenv("GIT_SSH_COMMAND"), user.get("core.sshcommand"))
	// The first value empties git's own list, which would lack the conditional includes.
	a.Helpers = []string{"credential.helper="}
	for _, s := range user {
		if strings.HasPrefix(s.key, "credential.") {
			a.Helpers = append(a.Helpers, s.key+"="+s.value)
		} else if s.is("http.sslcainfo", "http.*.sslcainfo") {
			a.Roots = append(a.Roots, r.expand(s.value, "/"))
		}
	}
	for _, s := range all {
		if s.is("remote.*.url", "remote.*.pushurl") {
			a.Remotes = append(a.Remotes, rewrite(s.value, all, "url.*.insteadof"))
			if push := rewrite(s.value, all, "url.*.pushinsteadof"); push != s.value {
				a.Remotes = append(a.Remotes, push)
			}
		} else if _, prefix, _ := s.parts(); s.is("http.extraheader", "http.*.extraheader") {
			a.Headers[prefix] = append(a.Headers[prefix], s.value)
		}
	}
	return a
}

// rewrite applies the longest matching rule.
func rewrite(address string, config settings, rule string) string {
	result, longest := address, 0
	for _, s := range config {
		if s.is(rule) && len(s.value) > longest && strings.HasPrefix(address, s.value) {
			_, base, _ := s.parts()
			result, longest = base+address[len(s.value):], len(s.value)
		}
	}
	return result
}
