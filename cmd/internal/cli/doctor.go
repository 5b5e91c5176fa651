package cli

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/loop/event"
)

func newDoctorCommand(a *app) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check which protections and tiers work on this machine",
		Long: `Tries each protection and each tier in a real jail, around scratch files, and reports it
as on, degraded or off, with the fix. It runs nothing in the workspace.

It exits 1 if a wall or the chosen tier is off. A CPU share, rehearsals and tiers that were
not chosen are reported, but proofcage works without them.`,
		Example: "  proofcage doctor\n  proofcage doctor --json --tier microvm",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			options := loop.JailOptions(cfg)
			report := jail.Doctor(command.Context(), options)
			if command.Context().Err() != nil {
				return exitFor(event.OutcomeInterrupted)
			}
			ready := jail.Ready(report, options.Tier)
			if asJSON {
				err = printJSON(map[string]any{"ready": ready, "protections": report})
			} else {
				err = printProtections(command.OutOrStdout(), report)
			}
			if err == nil && !ready {
				return exitWith{code: exitFailed}
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return command
}

// printProtections puts each fix on a line of its own, so that it can be copied whole.
func printProtections(out io.Writer, report []jail.Protection) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	var fixes []string
	names := map[string]string{}
	for _, p := range report {
		fmt.Fprintf(table, "%s\t%s\t%s\n", p.State, p.Name, event.Printable(p.Detail))
		if slices.Contains(fixes, p.Fix) {
			names[p.Fix] += ", " + p.Name
		} else if p.Fix != "" {
			fixes, names[p.Fix] = append(fixes, p.Fix), p.Name
		}
	}
	for _, fix := range fixes {
		fmt.Fprintf(table, "\nTo fix %s:\n  %s\n", names[fix], event.Printable(fix))
	}
	return table.Flush()
}
