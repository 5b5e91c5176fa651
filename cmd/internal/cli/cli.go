// Package cli parses the command line and wires the other packages together.
// Every failure leaves it as one clear line and an exit code, never a stack trace.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/loop/event"
)

// app holds the flags that every command takes.
type app struct {
	dir, configFile          string
	model, baseURL, provider string
	mode, tier               string
	disposable               bool
}

var commands []func(*app) *cobra.Command

// register adds a subcommand.
func register(command func(*app) *cobra.Command) bool {
	commands = append(commands, command)
	return true
}

// Main runs proofcage and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	root := newRoot()
	root.SetArgs(args)
	code, err := exitCode(root.ExecuteContext(ctx))
	if err != nil {
		fmt.Fprintln(os.Stderr, "proofcage:", event.Printable(err.Error()))
	}
	return code
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{Use: "proofcage [TASK]", SilenceErrors: true, SilenceUsage: true}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "directory", "C", ".", "work in `DIR`")
	flags.StringVar(&a.configFile, "config", "", "also read settings from `FILE`")
	flags.StringVarP(&a.model, "model", "m", "", "the model's `NAME`")
	flags.StringVar(&a.baseURL, "base-url", "", "the `URL` of an OpenAI-compatible server")
	flags.StringVar(&a.provider, "provider", "", "a provider preset's `NAME`")
	flags.StringVar(&a.mode, "mode", "", "`MODE`: plan, strict or pair")
	flags.StringVar(&a.tier, "tier", "", "`TIER`: namespace, gvisor, microvm or wasi")
	flags.BoolVar(&a.disposable, "disposable", false, "work on a private copy of the workspace")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}
