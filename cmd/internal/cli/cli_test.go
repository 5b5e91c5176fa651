package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpHasAnExample(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		if command.Short == "" || !strings.Contains(command.Example, "proofcage") {
			t.Errorf("`%s --help` lacks a summary or an example", command.CommandPath())
		}
		for _, child := range command.Commands() {
			visit(child)
		}
	}
	visit(Root())
}

func TestEveryHelpOfOursFitsEightyColumns(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		for line := range strings.SplitSeq(command.Long+"\n"+command.UsageString(), "\n") {
			if len(line) > 80 {
				t.Errorf("`%s --help` wraps at %q", command.CommandPath(), line)
			}
		}
		for _, child := range command.Commands() {
			if child.Name() != "completion" { // cobra's text
				visit(child)
			}
		}
	}
	visit(Root())
}
