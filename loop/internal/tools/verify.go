package tools

import (
	"context"

	"github.com/proofcage/proofcage/jail"
)

// Verify returns the verify tool.
func Verify(run func(context.Context, jail.Grant) (string, error)) Tool {
	return Define("verify", "Run the project's static checks, tests and smoke checks now.", func(struct{}) (Action, error) {
		return Action{Title: "all checks", Run: run}, nil
	})
}
