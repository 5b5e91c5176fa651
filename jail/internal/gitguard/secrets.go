package gitguard

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// stripSecrets takes passwords out of URLs, and drops the settings that exist to hold one.
func stripSecrets(list settings) (clean settings, secrets []string) {
	strip := func(text string) string {
		if !strings.Contains(text, "://") || !strings.Contains(text, "@") {
			return text
		}
		address, err := url.Parse(escapeLogin(text))
		if err != nil || address.User == nil {
			return text
		}
		// Forges also take a token in place of the user's name.
		const shortestToken = 20
		secret, _ := address.User.Password()
		if name := address.User.Username(); strings.HasPrefix(address.Scheme, "http") && len(name) >= shortestToken && (secret == "" || secret == "x-oauth-basic") {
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
		if assumed := "http://"; name == "proxy" && !strings.Contains(s.value, "://") {
			s.value = strings.TrimPrefix(strip(assumed+s.value), assumed)
		} else {
			s.value = strip(s.value)
		}
		clean = append(clean, s)
	}
	return clean, secrets
}

// escapeLogin spells a URL's user and password as net/url wants them. Git takes
// any character there, and a % that starts no escape.
func escapeLogin(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	at := strings.LastIndex(rest[:strings.IndexAny(rest+"/", "/?#")], "@")
	if at < 0 {
		return address
	}
	escaped := []byte(scheme + "://")
	for i, c := range []byte(rest[:at]) {
		isEscape := c == '%' && i+3 <= at && isHex(strings.ToLower(rest[i+1:i+3]))
		if isEscape || isLetter(c) || strings.IndexByte("0123456789-._~:@", c) >= 0 {
			escaped = append(escaped, c)
		} else {
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		}
	}
	return string(escaped) + rest[at:]
}

// cleanConfig returns a config file's content as commands see it.
func cleanConfig(data []byte) []byte {
	list, _ := parseConfig(string(data))
	if clean, secrets := stripSecrets(list); len(secrets) > 0 {
		return clean.format()
	}
	return data
}

// withoutSecrets returns the plan's mounts, with a cleaned copy over each config
// file that holds a secret. One that cannot be cleaned is shown empty.
func (r *Repo) withoutSecrets(p *plan) []Mount {
	mounts := p.list()
	for _, file := range p.leaky {
		file = r.resolve(file, nil)
		shown := beneath.Within(file, r.commonDir) || beneath.Within(file, r.top)
		if !shown || !r.exists(file) || p.mounts[file].Kind == Link {
			continue
		}
		source, clean := r.statePath("configs", r.host(file)), cleanConfig(r.readExactly(file))
		if old, err := os.ReadFile(source); err != nil || !bytes.Equal(old, clean) {
			if os.MkdirAll(filepath.Dir(source), 0o700) != nil || os.WriteFile(source, clean, 0o644) != nil {
				source = os.DevNull
			}
		}
		mounts = append(mounts, Mount{Kind: Show, Source: source, Target: file})
	}
	return mounts
}
