package egress

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/relay"
)

// maxSigned bounds a commit or tag, message included.
const maxSigned = 4 << 20

// serveRelay answers the relay program in the jail.
func (c *Call) serveRelay(w http.ResponseWriter, r *http.Request) {
	body := http.MaxBytesReader(w, r.Body, maxSigned)
	var answer any
	var err error
	switch {
	case r.Method == http.MethodConnect && c.git != nil:
		if client, ok := hijack(w); ok {
			answerConnect(client, nil)
			c.git.serveAgent(client)
		}
		return
	case r.URL.Path == relay.SignPath:
		answer, err = c.sign(body)
	case r.URL.Path == relay.SSHPath:
		var destination relay.Destination
		if err = json.NewDecoder(body).Decode(&destination); err == nil {
			answer, err = c.describeSSH(destination)
		}
	default:
		err = errors.New("this call was not approved to use the user's SSH agent")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// sign has the user's own program sign a commit or tag, with the configured key
// whatever the command asked for.
func (c *Call) sign(body io.Reader) (signature relay.Signature, err error) {
	g := c.git
	if g == nil {
		c.hint("To ask for the user's signing key, run the git command again with -S (a tag: -s).")
		return signature, errors.New("signing with the user's key needs approval")
	}
	object, err := io.ReadAll(body)
	if err != nil {
		return signature, err
	}
	if !isGitObject(object) {
		return signature, errors.New("only a git commit or tag can be signed")
	}

	var out, status []byte
	switch g.SignFormat {
	case "openpgp":
		out, status, err = c.runOnHost(object, cmp.Or(g.SignProgram, "gpg"), "--status-fd=2", "-bsau", g.SignKey)
	case "ssh":
		out, status, err = g.signWithSSH(object)
	default:
		err = fmt.Errorf("gpg.format %q cannot be relayed; openpgp and ssh can", g.SignFormat)
	}
	if err != nil {
		err = fmt.Errorf("signing failed outside the jail: %w: %.500s", err, bytes.TrimSpace(status))
		c.hint("The user's key could not sign (%v). If it has a passphrase, the operator has to unlock it in its agent first.", err)
		return signature, err
	}
	if c.admit() {
		defer c.work.Done()
		c.grant.OnRequest(Request{Address: relay.Host, Allowed: true, Reason: "signed a git commit or tag", Credential: "git"})
	}
	return relay.Signature{Armor: string(out), Status: string(status)}, nil
}

// isGitObject keeps the key from signing a release, a mail or anything else.
func isGitObject(data []byte) bool {
	header, _, _ := strings.Cut(string(data), "\n\n")
	return strings.HasPrefix(header, "tree ") && strings.Contains(header, "\ncommitter ") ||
		strings.HasPrefix(header, "object ") && strings.Contains(header, "\ntagger ")
}

func (g *gitAccess) signWithSSH(object []byte) (signature, status []byte, err error) {
	dir, err := os.MkdirTemp("", "proofcage-sign-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	key, file := g.SignKey, filepath.Join(dir, "object")
	// The setting is a path, or a public key whose private half the agent holds.
	if literal, marked := strings.CutPrefix(key, "key::"); marked || strings.HasPrefix(key, "ssh-") {
		key = filepath.Join(dir, "key.pub")
		err = os.WriteFile(key, []byte(literal+"\n"), 0o600)
	}
	if err = cmp.Or(err, os.WriteFile(file, object, 0o600)); err != nil {
		return nil, nil, err
	}
	if _, status, err = g.call.runOnHost(nil, cmp.Or(g.SignProgram, "ssh-keygen"), "-Y", "sign", "-n", "git", "-f", key, file); err != nil {
		return nil, status, err
	}
	signature, err = os.ReadFile(file + ".sig")
	return signature, nil, err
}
