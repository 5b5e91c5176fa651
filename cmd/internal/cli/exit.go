package cli

import (
	"errors"
	"strconv"

	"github.com/proofcage/proofcage/loop/event"
)

const (
	exitFailed = 1
	exitUsage  = 2
	exitError  = 6
)

// exitWith is an error that sets the exit code. With a nil cause nothing is
// printed. Any other error is bad usage or config.
type exitWith struct {
	code  int
	cause error
}

func (e exitWith) Error() string {
	if e.cause == nil {
		return "exit status " + strconv.Itoa(e.code)
	}
	return e.cause.Error()
}

func (e exitWith) Unwrap() error { return e.cause }

// exitCode splits an error into the exit code and what there is to print.
func exitCode(err error) (int, error) {
	if err == nil {
		return 0, nil
	}
	if exit, ok := errors.AsType[exitWith](err); ok {
		return exit.code, exit.cause
	}
	return exitUsage, err
}

// exitFor gives the documented exit code of an outcome.
func exitFor(outcome event.Outcome) error {
	switch outcome {
	case event.OutcomeVerified, event.OutcomeAnswered:
		return nil
	case event.OutcomeFailed:
		return exitWith{code: exitFailed}
	case event.OutcomeUnverified:
		return exitWith{code: 3}
	case event.OutcomeOverBudget:
		return exitWith{code: 4}
	case event.OutcomeHalted:
		return exitWith{code: 5}
	case event.OutcomeInterrupted:
		return exitWith{code: 130}
	}
	return exitWith{code: exitError}
}
