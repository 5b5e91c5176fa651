package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/journal"
)

// userDirs needs no config file, so that a broken one never hides a record.
func userDirs() config.Dirs { return config.Default("/", os.Environ()).Dirs }

func newSessionsCommand(a *app) *cobra.Command {
	var here, asJSON bool
	command := &cobra.Command{
		Use:     "sessions",
		Short:   "List past and running sessions, newest first",
		Example: "  proofcage sessions\n  proofcage sessions --here --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			sessions, err := journal.List(userDirs().State)
			if err != nil {
				return err
			}
			if here {
				cfg, err := a.load()
				if err != nil {
					return err
				}
				sessions = slices.DeleteFunc(sessions, func(s journal.Summary) bool { return s.Workspace != cfg.Workspace })
			}
			if !asJSON {
				return printSessions(cmd.OutOrStdout(), sessions)
			}
			for _, s := range sessions {
				if err := json.NewEncoder(cmd.OutOrStdout()).Encode(s); err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&here, "here", false, "list only this workspace's sessions")
	command.Flags().BoolVar(&asJSON, "json", false, "print one JSON object a line")
	return command
}

func printSessions(w io.Writer, sessions []journal.Summary) error {
	if len(sessions) == 0 {
		fmt.Fprintln(os.Stderr, "There are no sessions yet. Start one with `proofcage`, or try `proofcage demo`.")
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tLAST ACTIVE\tOUTCOME\tWORKSPACE\tTASK")
	home := userDirs().Home
	for _, s := range sessions {
		if below, ok := strings.CutPrefix(s.Workspace, home+"/"); ok {
			s.Workspace = "~/" + below
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", s.ID, s.Updated.Local().Format("2006-01-02 15:04"),
			event.Line(s.Status()), event.Line(cmp.Or(s.Workspace, "-")), oneLine(cmp.Or(s.Task, "-"), 60))
	}
	return table.Flush()
}

// oneLine makes untrusted text fit in a row of a list.
func oneLine(text string, limit int) string {
	text = strings.TrimSpace(text)
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		text = short + "…"
	}
	return event.Line(text)
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// findSession turns what the operator typed into a session's ID.
func findSession(idOrPrefix string) (stateDir, id string, err error) {
	stateDir = userDirs().State
	id, err = journal.Find(stateDir, idOrPrefix)
	return stateDir, id, err
}

// sessionArgument takes one session, with an error that says what that is.
func sessionArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("`%s` takes one session: its ID, the start of it, or \"last\"; `proofcage sessions` lists them", cmd.CommandPath())
	}
	return nil
}

func completeSessions(_ *cobra.Command, _ []string, typed string) (choices []cobra.Completion, _ cobra.ShellCompDirective) {
	sessions, _ := journal.List(userDirs().State)
	for _, s := range sessions {
		if strings.HasPrefix(s.ID, typed) {
			choices = append(choices, cobra.CompletionWithDesc(s.ID, oneLine(s.Task, 60)))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
