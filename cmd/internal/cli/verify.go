package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/cmd/internal/headless"
	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/verifier"
)

var _ = register(newVerifyCommand)

type verifyFlags struct {
	json, watch bool
	junit       string
	hosts       []string
}

func newVerifyCommand(a *app) *cobra.Command {
	var flags verifyFlags
	command := &cobra.Command{
		Use:   "verify",
		Short: "Run the static checks, tests and runtime probes in the jail",
		Long: "Run the project's static checks, tests and runtime probes in the jail.\n" +
			"The exit code is 0 for verified, 1 for failed and 3 for unverified (no evidence).",
		Example: "  proofcage verify\n  proofcage verify --watch\n  proofcage verify --json --junit report.xml --allow-host mirror.example.com",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.verify(cmd.Context(), flags) },
	}
	command.Flags().BoolVar(&flags.json, "json", false, "print each verdict as one JSON object")
	command.Flags().BoolVar(&flags.watch, "watch", false, "verify again whenever files change, until interrupted")
	command.Flags().StringVar(&flags.junit, "junit", "", "also write the verdict to `FILE` as JUnit XML")
	command.Flags().StringArrayVar(&flags.hosts, "allow-host", nil, "let the checks reach `HOST[:PORT]`")
	return command
}

func (a *app) verify(ctx context.Context, flags verifyFlags) error {
	cfg, err := a.load()
	if err != nil {
		return err
	}
	cfg.Network.Allow = append(cfg.Network.Allow, flags.hosts...)
	if flags.junit != "" {
		if info, err := os.Stat(filepath.Dir(flags.junit)); err != nil || !info.IsDir() {
			return fmt.Errorf("--junit: %s is not a directory; create it first", filepath.Dir(flags.junit))
		}
	}
	checks, err := loop.OpenChecks(ctx, cfg, "")
	if errors.Is(err, verifier.ErrBadProbe) {
		return err
	} else if err != nil {
		return exitWith{exitError, err}
	}
	defer checks.Close()
	for {
		outcome, err := verifyOnce(ctx, checks, flags)
		if err != nil {
			return exitWith{exitError, err}
		}
		if flags.watch && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "watching for changes; Ctrl+C stops")
			if checks.AwaitChange(ctx) == nil {
				continue
			}
		}
		if ctx.Err() != nil {
			outcome = event.OutcomeInterrupted
		}
		return exitFor(outcome)
	}
}

func verifyOnce(ctx context.Context, checks *loop.Checks, flags verifyFlags) (event.Outcome, error) {
	progress := startVerifyProgress(os.Stderr)
	report, verdict, err := checks.Verify(ctx, progress.show, progress.alert)
	progress.stop()
	if err != nil {
		return "", err
	}
	if flags.json {
		err = json.NewEncoder(os.Stdout).Encode(verdict)
	} else {
		headless.PrintVerdict(os.Stdout, verdict)
	}
	if err == nil && flags.junit != "" {
		err = writeJUnit(flags.junit, report)
	}
	return verdict.Outcome, err
}

// writeJUnit replaces the file by renaming, since the checks may have left a link
// at its name that leads out of the workspace.
func writeJUnit(name string, report verifier.Report) error {
	var content bytes.Buffer
	if err := report.WriteJUnit(&content); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".junit-")
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	defer os.Remove(file.Name())
	_, err = content.WriteTo(file)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	return err
}
