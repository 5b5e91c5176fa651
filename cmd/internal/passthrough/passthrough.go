// Package passthrough connects one jailed command to proofcage's own standard
// streams. It copies bytes and never hands the command the descriptors
// themselves, through which it could reach the operator's terminal or files.
package passthrough

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/proofcage/proofcage/jail"
)

// Run makes the command behave as if it had been started directly.
func Run(ctx context.Context, box jail.Sandbox, spec jail.Spec) (jail.Result, error) {
	spec.Stdout, spec.Stderr = os.Stdout, os.Stderr
	if isForeground(os.Stdin) && isTerminal(os.Stdout) && isTerminal(os.Stderr) {
		return interact(ctx, box, spec)
	}
	// A reader that goes away must break the command's pipe, not end proofcage before it has tidied up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	spec.Streams = jail.Pipes
	// Reading the terminal from the background would stop proofcage.
	if !isTerminal(os.Stdin) || isForeground(os.Stdin) {
		spec.Stdin = os.Stdin
	}
	return wait(box.Start(ctx, spec))
}

// Capture runs the command as a session would, with its output in the Result only.
func Capture(ctx context.Context, box jail.Sandbox, spec jail.Spec) (jail.Result, error) {
	spec.Unattended = true
	if info, err := os.Stdin.Stat(); err == nil && (info.Mode().IsRegular() || info.Mode()&os.ModeNamedPipe != 0) {
		spec.Stdin = os.Stdin
	}
	return wait(box.Start(ctx, spec))
}

func wait(process jail.Process, err error) (jail.Result, error) {
	if err != nil {
		return jail.Result{}, err
	}
	return process.Wait(), nil
}

func interact(ctx context.Context, box jail.Sandbox, spec jail.Spec) (jail.Result, error) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer close(resized)
	defer signal.Stop(resized)
	// Raw, so that Ctrl+C and every other key go to the command's own terminal.
	state, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return jail.Result{}, err
	}
	defer func() { _ = term.Restore(syscall.Stdin, state) }()
	spec.Streams, spec.Size = jail.OneTerminal, size()
	for _, name := range []string{"TERM", "COLORTERM"} {
		if value := os.Getenv(name); value != "" {
			spec.Env = append(spec.Env, name+"="+value)
		}
	}
	process, err := box.Start(ctx, spec)
	if err != nil {
		return jail.Result{}, err
	}
	// Both fail only once the command has ended.
	go func() { _, _ = io.Copy(process, os.Stdin) }()
	go func() {
		for range resized {
			_ = process.Resize(size())
		}
	}()
	return process.Wait(), nil
}

func size() jail.Size {
	cols, rows, _ := term.GetSize(syscall.Stdout) // The jail has a default for zeros.
	return jail.Size{Cols: cols, Rows: rows}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func isForeground(file *os.File) bool {
	group, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCGPGRP)
	// A terminal that is not the controlling one has no background.
	return isTerminal(file) && (err != nil || group == unix.Getpgrp())
}
