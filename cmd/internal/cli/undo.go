package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/loop/event"
)

func newUndoCommand(a *app) *cobra.Command {
	var all, redo bool
	command := &cobra.Command{
		Use:   "undo",
		Short: "Take back the last step of this workspace's latest session",
		Long: `Take back the last step that changed files in this workspace's latest session:
contents, deletions, new files, modes and symlinks. Ignored files and git's refs
and index are left alone. If you have since changed a file that the step
changed, nothing is touched and the exit code is 1.`,
		Example: "  proofcage undo\n  proofcage undo --all\n  proofcage undo --redo",
		Args:    atMost(0),
		PreRunE: a.refuseDisposable,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			op := event.Op{Kind: event.OpUndo}
			switch {
			case all && redo:
				op = event.Op{Kind: event.OpRewind, Step: math.MaxInt}
			case all:
				op.Kind = event.OpRewind
			case redo:
				op.Kind = event.OpRedo
			}
			undone, err := loop.Undo(cmd.Context(), cfg, op)
			if err != nil {
				return exitWith{exitFailed, err}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s  (session %s)\n", event.Line(undone.Text), undone.Session)
			return nil
		},
	}
	command.Flags().BoolVar(&all, "all", false, "take back all of the session's steps")
	command.Flags().BoolVar(&redo, "redo", false, "apply an undone step again, or with --all each of them")
	return command
}
