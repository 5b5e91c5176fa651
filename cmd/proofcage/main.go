//go:build linux

// Command proofcage supervises a coding agent: it jails each command, asks about
// the risky ones, and calls work done only when the verifier says so.
package main

import (
	"os"

	"github.com/proofcage/proofcage/cmd/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
