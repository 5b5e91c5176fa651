package gitguard

import (
	"cmp"
	"slices"
	"strings"
)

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
			a.Remotes = append(a.Remotes, escapeLogin(rewrite(s.value, all, "url.*.insteadof")))
			if push := rewrite(s.value, all, "url.*.pushinsteadof"); push != s.value {
				a.Remotes = append(a.Remotes, escapeLogin(push))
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
