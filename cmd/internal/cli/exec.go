package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/cmd/internal/passthrough"
	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/loop/event"
)

// exitJailFailed is the exit code of exec and rehearse when nothing could run.
const exitJailFailed = 125

// oneCommand holds the flags that exec and rehearse share.
type oneCommand struct {
	json      bool
	timeout   time.Duration
	memory    config.Size
	processes int
	hosts     []string
}

func (o *oneCommand) define(command *cobra.Command, timeout string) {
	command.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || args[0] == "" {
			return fmt.Errorf("name a program to run, as in: proofcage %s -- make test", command.Name())
		}
		return nil
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.BoolVar(&o.json, "json", false, "print the result as one JSON object")
	flags.DurationVar(&o.timeout, "timeout", 0, "end the command after this `DURATION` (default "+timeout+")")
	flags.Var(&o.memory, "memory", "limit its memory to `SIZE` (default limits.memory)")
	flags.IntVar(&o.processes, "processes", 0, "limit it to `N` processes and threads (default limits.processes)")
}

// options applies the flags to the configured jail.
func (o *oneCommand) options(cfg config.Config) (jail.Options, error) {
	options := loop.JailOptions(cfg)
	options.Once = true
	options.Network.Allow = append(options.Network.Allow, o.hosts...)
	if o.timeout < 0 || o.processes < 0 {
		return options, errors.New("--timeout and --processes cannot be negative")
	}
	if o.processes > 0 {
		options.Limits.Processes = o.processes
	}
	if o.memory > 0 {
		options.Limits.Memory = int64(o.memory)
	}
	return options, nil
}

func newExecCommand(a *app) *cobra.Command {
	var o oneCommand
	command := &cobra.Command{
		Use:   "exec [flags] -- PROGRAM [ARG...]",
		Short: "Run one command in the jail",
		Long: "Run one command in the jail, without consulting the policy. It is interactive on a terminal and\n" +
			"byte-exact through pipes, and its exit code is passed on: 124 on timeout, 125 if the jail failed.",
		Example: "  proofcage exec -- go test ./...\n" +
			"  proofcage exec --allow-host '*.example.com' -- npm install\n" +
			"  proofcage exec --json --timeout 30s --memory 256MiB -- python3 script.py",
		RunE: func(command *cobra.Command, args []string) error { return a.exec(command.Context(), &o, args) },
	}
	o.define(command, "none")
	command.Flags().StringArrayVar(&o.hosts, "allow-host", nil, "let it reach `HOST[:PORT]` through the proxy; may be repeated")
	return command
}

func (a *app) exec(ctx context.Context, o *oneCommand, argv []string) error {
	cfg, err := a.load()
	if err != nil {
		return err
	}
	options, err := o.options(cfg)
	if err != nil {
		return err
	}
	spec := jail.Spec{Argv: argv, Timeout: o.timeout, WriteGit: true, ReadOnly: cfg.Mode == config.ModePlan}
	for _, credential := range options.Network.Credentials {
		spec.Grant.Credentials = append(spec.Grant.Credentials, credential.Name)
	}
	run := passthrough.Run
	if o.json {
		run = passthrough.Capture
	}
	result := runOnce(ctx, options, spec, run)
	if o.json {
		if err := printJSON(result); err != nil {
			return err
		}
	}
	return exitLike(result, o.json)
}

// runOnce gives a jail's failure as a Result too, so that --json always prints one.
func runOnce(ctx context.Context, options jail.Options, spec jail.Spec, run func(context.Context, jail.Sandbox, jail.Spec) (jail.Result, error)) jail.Result {
	var result jail.Result
	box, err := jail.Open(ctx, options)
	if err == nil {
		result, err = run(ctx, box, spec)
		if err := box.Close(); err != nil {
			fmt.Fprintln(os.Stderr, "proofcage:", event.Printable(err.Error()))
		}
	}
	if err != nil {
		return jail.Result{Status: jail.StatusJailError, ExitCode: exitJailFailed, Alerts: []jail.Alert{}, Hint: err.Error()}
	}
	return result
}

// exitLike passes a command's exit code on, and says what the jail had to do with it unless that is told already.
func exitLike(result jail.Result, told bool) error {
	if !told {
		for _, alert := range result.Alerts {
			fmt.Fprintf(os.Stderr, "proofcage: %s: %s\n", alert.Code, event.Printable(alert.Detail))
		}
	}
	if result.Hint != "" && (!told || result.Status == jail.StatusJailError) {
		return exitWith{code: result.ExitCode, cause: errors.New(passthrough.ForOperator(result.Hint))}
	}
	return exitWith{code: result.ExitCode}
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
