// Package policy decides whether a call runs, asks or is denied. It is pure and
// does no I/O. Safety never rests on it: the jail enforces, and the policy only
// decides when the operator is asked.
package policy

import (
	"encoding/json"

	"github.com/proofcage/proofcage/config"
)

// Verdict is what happens to a call.
type Verdict string

// The verdicts, mildest first.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// Request declares a call's effects.
type Request struct {
	Tool string
	// Command is a shell command, run in Dir: a path that is relative to the
	// workspace, or absolute.
	Command, Dir string
	// AllowNetwork is the model's request for public hosts.
	AllowNetwork bool
	// Reads and Writes are the workspace-relative paths that a file tool touches.
	Reads, Writes []string
	// Host is the host:port that is to be contacted. With no Tool, the request
	// is a running command's connection.
	Host string
	// External marks an MCP tool, whose effects are unknown.
	External bool
	// Acts marks any other call that can change things: a custom tool, or input
	// to a job.
	Acts bool
	// Args are the call's arguments, for rules that match on them.
	Args json.RawMessage
}

// Decision is the policy's word on a Request.
type Decision struct {
	Verdict Verdict `json:"decision"`
	// Rule is a short name, such as "recursive delete", and Reason a sentence.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Part is the piece of the command that decided.
	Part string `json:"part,omitempty"`
	// SecretProbe marks a denial for reaching at credentials.
	SecretProbe bool `json:"-"`

	// WriteGit, Network and GitCredentials are what the call gets if it runs: a
	// writable .git, public hosts, and a relay to the user's git credentials.
	WriteGit       bool `json:"write_git,omitempty"`
	Network        bool `json:"network,omitempty"`
	GitCredentials bool `json:"git_credentials,omitempty"`
	// ReadOnly says that the mode or the role mounts the workspace read-only.
	ReadOnly bool `json:"read_only,omitempty"`
	// Tier is the stronger tier that a rule chose.
	Tier string `json:"tier,omitempty"`

	// Scope holds the allow rules that would let calls like this one run
	// unasked. It is empty where no such rule can be written safely.
	Scope []config.Rule `json:"-"`
}
