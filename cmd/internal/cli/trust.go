package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/loop/event"
)

func newTrustCommand(a *app) *cobra.Command {
	var forget, show, yes bool
	command := &cobra.Command{
		Use:   "trust",
		Short: "Review and accept the project's " + config.ProjectFile,
		Long: `Show the project's ` + config.ProjectFile + ` and accept exactly that content, for this
workspace. On a terminal it asks first. Any later change to the file withdraws
the trust.`,
		Example: "  proofcage trust\n  proofcage trust --show\n  proofcage trust --forget",
		Args:    atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			if forget {
				if err := config.Forget(a.dir, os.Environ()); err != nil {
					return err
				}
				fmt.Fprintln(out, "Forgot this workspace's trust, saved approvals and known failures.")
				return nil
			}
			project, err := config.ReadProject(a.dir, os.Environ())
			if err != nil {
				return err
			}
			showProject(out, project)
			switch {
			case project.Trusted:
				fmt.Fprintln(out, "This content is already trusted.")
				return nil
			case show:
				return nil
			case !yes && term.IsTerminal(int(os.Stdin.Fd())) && !confirmTrust(cmd.Context(), out):
				return exitWith{exitFailed, errors.New("not trusted; nothing was changed")}
			}
			if err := project.Trust(); err != nil {
				return err
			}
			fmt.Fprintf(out, "Trusted this content (sha256 %s). Any change to it withdraws the trust.\n", project.SHA256[:12])
			return nil
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	command.Flags().BoolVar(&show, "show", false, "only show the file and what in it needs trust")
	command.Flags().BoolVar(&forget, "forget", false, `forget its trust, "always" answers and known failures`)
	command.MarkFlagsMutuallyExclusive("yes", "show", "forget")
	return command
}

func showProject(out io.Writer, project config.Project) {
	for i, line := range strings.Split(strings.TrimSuffix(project.Text, "\n"), "\n") {
		fmt.Fprintf(out, "%4d  %s\n", i+1, event.Printable(line))
	}
	if len(project.NeedsTrust) == 0 {
		fmt.Fprintln(out, "\nNothing in it needs trust.")
		return
	}
	fmt.Fprintln(out, "\nThese take effect only once it is trusted:")
	for _, w := range project.NeedsTrust {
		fmt.Fprintf(out, "  %s  %s: %s\n", w.Position, w.Key, w.Meaning)
	}
}

func confirmTrust(ctx context.Context, out io.Writer) bool {
	fmt.Fprint(out, "Trust it? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}
