// Command manual writes the man pages and shell completions that the packages
// ship. It is a program of its own so that proofcage does not link their generators.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/proofcage/proofcage/cmd/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: manual DIR")
		os.Exit(2)
	}
	if err := write(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "manual:", err)
		os.Exit(1)
	}
}

func write(dir string) error {
	man, completions := filepath.Join(dir, "man"), filepath.Join(dir, "completions")
	root := cli.Root()
	root.DisableAutoGenTag = true
	return errors.Join(
		os.MkdirAll(man, 0o755),
		os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "proofcage", Manual: "proofcage manual"}, man),
		root.GenBashCompletionFileV2(filepath.Join(completions, "proofcage.bash"), true),
		root.GenZshCompletionFile(filepath.Join(completions, "_proofcage")),
		root.GenFishCompletionFile(filepath.Join(completions, "proofcage.fish"), true),
	)
}
