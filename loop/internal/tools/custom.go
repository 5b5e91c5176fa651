package tools

import (
	"bytes"
	"encoding/json"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/policy"
)

// Custom makes a tool from a WASI module, which gets its arguments as JSON on stdin.
func Custom(t config.Tool) (Tool, error) {
	return WithSchema(t.Name, t.Description, json.RawMessage(t.Schema), func(arguments json.RawMessage) (Action, error) {
		return Action{
			Title:   string(arguments),
			Effects: policy.Request{Acts: true},
			Command: &Command{Spec: jail.Spec{Argv: []string{t.Module}, Tier: jail.TierWASI, Streams: jail.Pipes, Stdin: bytes.NewReader(arguments)}},
		}, nil
	})
}
