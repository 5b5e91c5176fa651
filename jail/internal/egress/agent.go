package egress

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/proofcage/proofcage/jail/internal/relay"
)

// The messages of the agent protocol that a command may send, and their answers.
const (
	agentFailure    = 5
	agentList       = 11
	agentListAnswer = 12
	agentSign       = 13
	agentSignAnswer = 14
	agentExtension  = 27

	maxAgentMessage = 256 << 10
)

// keyring signs logins with the keys that the user's own ssh would offer. It
// cannot add, remove, lock or export a key.
type keyring struct {
	git *gitAccess
	// user is the user's agent, or nil. files holds the key files that need no passphrase.
	user, files agent.ExtendedAgent
	keys        []*agent.Key
	// account is the only one that may be logged in to.
	account string
}

// serveAgent speaks the agent protocol itself, because the library's server
// writes each refusal to the terminal.
func (g *gitAccess) serveAgent(client net.Conn) {
	defer client.Close()
	ctx, cancel := context.WithCancel(g.call.life)
	defer cancel()
	context.AfterFunc(ctx, func() { client.Close() })

	var login uint32
	if binary.Read(client, binary.BigEndian, &login) != nil {
		return
	}
	g.mutex.Lock()
	logins := g.logins
	g.mutex.Unlock()
	if login == 0 || int(login) > len(logins) {
		return
	}
	ring := g.openKeyring(ctx, logins[login-1])
	for {
		var size uint32
		if binary.Read(client, binary.BigEndian, &size) != nil || size == 0 || size > maxAgentMessage {
			return
		}
		message := make([]byte, size)
		if _, err := io.ReadFull(client, message); err != nil {
			return
		}
		answer, err := ring.answer(message[0], message[1:])
		if err != nil {
			answer = []byte{agentFailure}
		}
		if _, err := client.Write(ssh.Marshal(struct{ Answer []byte }{answer})); err != nil {
			return
		}
	}
}

func (g *gitAccess) openKeyring(ctx context.Context, settings sshSettings) *keyring {
	p := g.call.proxy
	ring := &keyring{git: g, files: agent.NewKeyring().(agent.ExtendedAgent), account: settings.get("user")}
	socket := cmp.Or(settings.get("identityagent"), "SSH_AUTH_SOCK")
	if socket == "SSH_AUTH_SOCK" || socket[0] == '$' {
		socket = p.getenv(strings.TrimPrefix(socket, "$"))
	}
	var loaded []*agent.Key
	if socket = g.sshPath(socket); p.isUsers(socket) {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
			ring.user = agent.NewClient(conn)
			loaded, _ = ring.user.List()
		}
	}

	// As in ssh, the configured identities come first: on a forge the key picks the account.
	for _, file := range settings["identityfile"] {
		file = strings.TrimSuffix(g.sshPath(file), ".pub")
		text, _ := os.ReadFile(file + ".pub")
		if public, _, _, _, err := ssh.ParseAuthorizedKey(text); err == nil {
			if i := indexOfKey(loaded, public.Marshal()); i >= 0 {
				ring.keys = append(ring.keys, loaded[i])
				continue
			}
		}
		if !p.isUsers(file) {
			continue
		}
		text, _ = os.ReadFile(file)
		if private, err := ssh.ParseRawPrivateKey(text); err == nil && ring.files.Add(agent.AddedKey{PrivateKey: private}) == nil {
			added, _ := ring.files.List()
			ring.keys = append(ring.keys, added[len(added)-1])
		}
	}
	for _, key := range loaded {
		if settings.get("identitiesonly") != "yes" && indexOfKey(ring.keys, key.Blob) < 0 {
			ring.keys = append(ring.keys, key)
		}
	}
	if len(ring.keys) == 0 {
		g.call.hint("The user's SSH agent has no key for this host. The operator has to run ssh-add outside the jail.")
	}
	return ring
}

func indexOfKey(keys []*agent.Key, blob []byte) int {
	return slices.IndexFunc(keys, func(key *agent.Key) bool { return bytes.Equal(key.Blob, blob) })
}

func (k *keyring) answer(kind byte, body []byte) ([]byte, error) {
	switch kind {
	case agentList:
		answer := binary.BigEndian.AppendUint32([]byte{agentListAnswer}, uint32(len(k.keys)))
		for _, key := range k.keys {
			answer = append(answer, ssh.Marshal(struct{ Blob, Comment []byte }{Blob: key.Blob})...)
		}
		return answer, nil
	case agentSign:
		return k.sign(body)
	case agentExtension:
		// This one names the server, for keys that the user has tied to certain hosts.
		var extension struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		if ssh.Unmarshal(body, &extension) == nil && extension.Name == "session-bind@openssh.com" && k.user != nil {
			return k.user.Extension(extension.Name, extension.Rest)
		}
	}
	return nil, errors.ErrUnsupported
}

func (k *keyring) sign(body []byte) ([]byte, error) {
	const userAuthRequest = 50
	var request struct {
		Key, Data []byte
		Flags     uint32
	}
	var login struct {
		Session []byte
		Kind    uint8
		Account string
		Rest    []byte `ssh:"rest"`
	}
	if err := ssh.Unmarshal(body, &request); err != nil {
		return nil, err
	}
	i := indexOfKey(k.keys, request.Key)
	if i < 0 || ssh.Unmarshal(request.Data, &login) != nil || login.Kind != userAuthRequest || login.Account != k.account {
		return nil, errors.ErrUnsupported
	}
	c := k.git.call
	if !c.admit() {
		return nil, context.Canceled
	}
	defer c.work.Done()
	defer c.grant.Pause()()
	signature, err := k.files.SignWithFlags(k.keys[i], request.Data, agent.SignatureFlags(request.Flags))
	if err != nil && k.user != nil {
		signature, err = k.user.SignWithFlags(k.keys[i], request.Data, agent.SignatureFlags(request.Flags))
	}
	if err != nil {
		return nil, err
	}
	c.grant.OnRequest(Request{Address: relay.Host, Allowed: true, Reason: "signed an SSH login as " + k.account, Credential: "git"})
	return append([]byte{agentSignAnswer}, ssh.Marshal(struct{ Signature []byte }{ssh.Marshal(signature)})...), nil
}
