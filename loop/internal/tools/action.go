// Package tools turns a model's call into an Action. Planning never has an
// effect, and an Action never changes: the policy, the dialog and the executor
// all use that one value, so what was approved is what runs.
package tools

import (
	"context"
	"encoding/json"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/policy"
)

// Tool is something that the model can call.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
	// Plan checks the arguments against Schema. Its error goes to the model and
	// names what was wrong. One that wraps jail.ErrRefused raises an alert.
	Plan func(arguments string) (Action, error)
}

// Action is a planned call. Exactly one of Command and Run is set.
type Action struct {
	// Title is the command, path, pattern or URL.
	Title string
	// Effects is what the policy judges. Its Tool and Args are filled in by Plan.
	Effects policy.Request
	// Diff shows what an edit will do.
	Diff string
	// Command is run by the session in the jail.
	Command *Command
	// Run returns the text for the model. An error is a failed call.
	Run func(ctx context.Context, access Access) (string, error)
}

// Access is what the session lends to a call for as long as it runs.
type Access struct {
	// Grant is the call's way to the network.
	Grant jail.Grant
	// OnAlert takes the alerts of a tool that has a jail of its own, one at a time.
	OnAlert func(jail.Alert)
}

// Command is a program to start in the jail. The session completes the Spec
// with the streams and the rights that the policy gave.
type Command struct {
	Spec       jail.Spec
	Background bool
}
