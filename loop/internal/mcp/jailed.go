package mcp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
)

// jailed is a stdio server's own sandbox.
type jailed struct {
	box  jail.Sandbox
	spec jail.Spec
	// process is the latest server, and ended is closed when it is gone.
	process jail.Process
	ended   chan struct{}

	mu        sync.Mutex
	onRequest func(jail.Request)
	refused   []string
}

func newJailed(ctx context.Context, name string, settings config.MCPServer, base jail.Options) (host, error) {
	box, err := jail.Open(ctx, optionsFor(name, settings, base))
	if err != nil {
		return nil, err
	}
	j := &jailed{box: box}
	j.spec = jail.Spec{
		Argv: settings.Command, Streams: jail.Pipes, ReadOnly: settings.Workspace != "write", OnAlert: j.alert,
		Grant: jail.Grant{Role: "mcp." + name, Credentials: settings.Credentials, OnRequest: j.request},
	}
	return j, nil
}

// optionsFor keeps the session's walls and none of its openings.
func optionsFor(name string, settings config.MCPServer, base jail.Options) jail.Options {
	o := base
	o.ReadOnly, o.Writable, o.Expose = settings.ReadOnly, nil, nil
	o.PassEnv, o.SetEnv = settings.Env.Pass, nil
	for _, variable := range slices.Sorted(maps.Keys(settings.Env.Set)) {
		o.SetEnv = append(o.SetEnv, variable+"="+settings.Env.Set[variable])
	}
	// With the session's caches, the model could plant code that runs with the server's secrets.
	o.CacheDir, o.Hide = filepath.Join(base.CacheDir, "mcp", name), append(slices.Clone(base.Hide), base.CacheDir)
	o.Network = jail.Network{Allow: settings.Hosts, UploadLimit: base.Network.UploadLimit}
	for _, credential := range base.Network.Credentials {
		if slices.Contains(settings.Credentials, credential.Name) {
			o.Network.Credentials = append(o.Network.Credentials, credential)
		}
	}
	return o
}

func (j *jailed) start(ctx context.Context) (sdk.Transport, error) {
	stdin, toServer := io.Pipe()
	fromServer, stdout := io.Pipe()
	messages, filtered := io.Pipe()
	spec := j.spec
	spec.Stdin, spec.Stdout = stdin, stdout
	j.process = nil
	process, err := j.box.Start(ctx, spec)
	if err != nil {
		return nil, err
	}
	ended := make(chan struct{})
	j.process, j.ended = process, ended
	go func() { filtered.CloseWithError(keepMessages(filtered, fromServer)) }()
	go func() {
		process.Wait()
		close(ended)
		stdout.Close()
		stdin.Close()
	}()
	context.AfterFunc(ctx, func() { stdin.Close(); messages.Close() })
	return &sdk.IOTransport{Reader: messages, Writer: toServer, MaxLineLength: maxMessage}, nil
}

// keepMessages drops the greetings that many servers print, which would end the
// connection. Once nobody listens it still drains, so that the server can exit.
func keepMessages(to io.Writer, from io.Reader) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`)) {
			_, _ = fmt.Fprintf(to, "%s\n", line)
		}
	}
	if lines.Err() == nil {
		return nil
	}
	go func() { _, _ = io.Copy(io.Discard, from) }()
	return fmt.Errorf("it sent a message of more than %d MiB", maxMessage>>20)
}

func (j *jailed) lastWords() string {
	if j.process == nil {
		return ""
	}
	result := j.process.Wait()
	if result.Status == jail.StatusInterrupted {
		return ""
	}
	words := fmt.Sprintf("it exited with code %d", result.ExitCode)
	if stderr := strings.Join(strings.Fields(result.Stderr), " "); stderr != "" {
		words += ": " + lastPart(stderr)
	}
	for _, alert := range result.Alerts[:min(len(result.Alerts), maxRefusals)] {
		words += fmt.Sprintf(" (%s %s)", alert.Code, alert.Detail)
	}
	return words
}

func lastPart(text string) string {
	const size = 400
	if len(text) <= size {
		return text
	}
	_, rest, _ := strings.Cut(text[len(text)-size:], " ")
	return "… " + rest
}

const maxRefusals = 5

func (j *jailed) alert(alert jail.Alert) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.refused) < maxRefusals {
		j.refused = append(j.refused, fmt.Sprintf("\n[the server's jail raised %s: %s]", alert.Code, alert.Detail))
	}
}

func (j *jailed) request(request jail.Request) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.onRequest != nil {
		j.onRequest(request)
	}
}

func (j *jailed) watch(grant jail.Grant) func() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.onRequest = grant.OnRequest
	return func() string {
		j.mu.Lock()
		defer j.mu.Unlock()
		note := strings.Join(j.refused, "")
		j.onRequest, j.refused = nil, nil
		return note
	}
}

func (j *jailed) close() error {
	if j.process != nil {
		select {
		case <-j.ended:
		case <-time.After(grace):
		}
	}
	return j.box.Close()
}
