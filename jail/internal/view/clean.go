package view

import (
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
)

// minSecret is the shortest value worth redacting: shorter ones turn up in ordinary text.
const minSecret = 6

// secretWords mark the name of a setting or variable whose value is a credential.
var secretWords = [...]string{"auth", "token", "pass", "pwd", "secret", "credential", "key", "private", "cookie", "salt", "dsn"}

// innocentNames have one of those words in them by chance.
var innocentNames = [...]string{"goprivate", "always-auth", "npmalwaysauth", "credential-provider", "global-credential-providers", "keyring-provider", "author"}

// plainValues say nothing about anybody, and projects switch on them.
var plainValues = [...]string{"", "true", "false", "yes", "no", "on", "off", "development", "dev", "test", "local", "localhost", "127.0.0.1", "debug", "info", "warn", "error"}

func namesSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(secretWords[:], func(word string) bool { return strings.Contains(name, word) }) &&
		!slices.ContainsFunc(innocentNames[:], func(innocent string) bool { return strings.HasSuffix(name, innocent) })
}

// namesProxy marks a setting that would lead a tool past the jail's own proxy, to nowhere.
func namesProxy(name string) bool {
	name = strings.ToLower(name)
	return strings.Contains(name, "prox") && name != "goproxy" && name != "gonoproxy"
}

func unquote(value string) string { return strings.Trim(value, " \t\r\n\"'") }

// withoutLogins takes the user, the password and any query out of each URL in text.
func withoutLogins(text string) (clean string, secrets []string) {
	const ends = " \t\r\n\"'<>"
	for {
		before, after, found := strings.Cut(text, "://")
		if !found {
			return clean + text, secrets
		}
		end := strings.IndexAny(after+" ", ends)
		if next := strings.Index(after[:end], "://"); next >= 0 {
			// A list such as GOPROXY.
			end = max(strings.LastIndexAny(after[:next], ",|"), 0)
		}
		url := after[:end]
		// An @ after the host is a package's scope or version, unless a colon shows a password with a slash in it.
		host, _, _ := strings.Cut(url, "/")
		if at := strings.LastIndex(url, "@"); strings.Contains(host, "@") || at > 0 && strings.Contains(host, ":") && url[at-1] != '/' {
			if strings.Contains(host, "@") {
				at = strings.LastIndex(host, "@")
			}
			secrets = append(secrets, url[strings.Index(url[:at], ":")+1:at])
			url = url[at+1:]
		}
		if address, query, ok := strings.Cut(url, "?"); ok && namesSecret(query) {
			url, secrets = address, append(secrets, query)
		}
		clean, text = clean+before+"://"+url, after[end:]
	}
}

// cleanSettings handles the formats with a name and a value on each line: INI, TOML, YAML, properties.
func cleanSettings(text string) (string, []string) {
	var clean strings.Builder
	var secrets []string
	// skipping is set within a value that goes on over more lines.
	skipping, indent := false, 0
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		depth := len(line) - len(strings.TrimLeft(line, " \t"))
		if trimmed == "" || trimmed[0] == '#' || trimmed[0] == ';' {
			continue // People keep their old tokens in comments.
		}
		cut := strings.IndexByte(trimmed, '=')
		if cut < 0 || strings.ContainsAny(strings.TrimSpace(trimmed[:cut]), " \t") {
			if cut = strings.IndexAny(trimmed, " \t"); cut < 0 {
				cut = strings.IndexByte(trimmed, ':')
			}
		}
		// A line that goes on with a list of URLs has no name.
		url := strings.HasPrefix(unquote(trimmed), "http://") || strings.HasPrefix(unquote(trimmed), "https://")
		if skipping = skipping && (depth > indent || cut < 0 && trimmed[0] != '['); skipping {
			continue
		}
		name, value := trimmed, ""
		if cut >= 0 {
			name, value = unquote(strings.TrimSuffix(trimmed[:cut], ":")), unquote(trimmed[cut+1:])
		}
		// npm writes //host/path/:_authToken, where the host may have any name.
		if strings.HasPrefix(name, "//") || strings.HasPrefix(name, "@") {
			name = name[strings.LastIndexByte(name, ':')+1:]
		}
		line, logins := withoutLogins(line)
		secrets = append(secrets, logins...)
		inline := strings.HasPrefix(value, "{") && namesSecret(value)
		if trimmed[0] == '[' || strings.HasPrefix(name, "//") || url || !namesSecret(name) && !namesProxy(name) && !inline {
			clean.WriteString(line)
			continue
		}
		if !namesProxy(name) && !strings.HasPrefix(value, "${") && !slices.Contains(plainValues[:], value) {
			secrets = append(secrets, value)
		}
		skipping, indent = true, depth
	}
	return clean.String(), secrets
}

// cleanEnvFile keeps the names, and only such values as cannot be secret.
func cleanEnvFile(text string) (string, []string) {
	var clean strings.Builder
	clean.WriteString("# proofcage refused this file's secrets. The operator can show them with [jail] expose.\n")
	var secrets []string
	// quote is the mark that ends a value which goes on over more lines.
	quote := ""
	for line := range strings.Lines(text) {
		if quote != "" {
			if secrets = append(secrets, unquote(line)); strings.Contains(line, quote) {
				quote = ""
			}
			continue
		}
		name, raw, ok := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name, raw = strings.TrimSpace(name), strings.TrimSpace(raw)
		// A line of base64 ends in "=" too.
		if !ok || name == "" || strings.Trim(raw, "=") == "" || strings.IndexFunc(name, notInName) >= 0 {
			continue
		}
		value, _, _ := strings.Cut(raw, " #")
		if mark := raw[:1]; mark == `"` || mark == "'" || mark == "`" {
			var closed bool
			if value, _, closed = strings.Cut(raw[1:], mark); !closed {
				quote = mark
			}
		}
		number := len(value) <= 5 && strings.Trim(value, "0123456789") == "" && !strings.Contains(strings.ToLower(name), "pin")
		if !namesSecret(name) && quote == "" && (number || slices.Contains(plainValues[:], strings.ToLower(value))) {
			clean.WriteString(name + "=" + value + "\n")
			continue
		}
		clean.WriteString("# " + name + " is hidden\n")
		_, logins := withoutLogins(value)
		if secrets = append(secrets, logins...); namesSecret(name) && !slices.Contains(plainValues[:], value) {
			secrets = append(secrets, strings.TrimSpace(value))
		}
	}
	return clean.String(), secrets
}

func notInName(r rune) bool {
	return r != '_' && r != '.' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
}

// cleanNetrc leaves nothing: the file holds only logins.
func cleanNetrc(text string) (_ string, secrets []string) {
	words := strings.Fields(text)
	for i := 1; i < len(words); i++ {
		if words[i-1] == "password" {
			secrets = append(secrets, unquote(words[i]))
		}
	}
	return "", secrets
}

// cleanXML drops Maven's servers and proxies, comments, and any element that names a secret.
func cleanXML(text string) (string, []string) {
	var clean strings.Builder
	var secrets []string
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	// dropped counts the open elements from the outermost one that is dropped.
	dropped, element := 0, ""
	for {
		from := decoder.InputOffset()
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return clean.String(), secrets
		} else if err != nil {
			return "<settings/>\n", secrets
		}
		keep := dropped == 0
		switch token := token.(type) {
		case xml.StartElement:
			if element = token.Name.Local; dropped > 0 || element == "servers" || namesProxy(element) || namesSecret(element) {
				dropped, keep = dropped+1, false
			}
		case xml.EndElement:
			dropped, element = max(dropped-1, 0), ""
		case xml.CharData:
			if namesSecret(element) {
				secrets = append(secrets, unquote(string(token)))
			}
		case xml.Comment:
			keep = false
		}
		if keep {
			kept, logins := withoutLogins(text[from:decoder.InputOffset()])
			clean.WriteString(kept)
			secrets = append(secrets, logins...)
		}
	}
}
