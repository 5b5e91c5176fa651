package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/journal"
)

func newLogCommand(*app) *cobra.Command {
	command := &cobra.Command{
		Use:     "log",
		Short:   "Read, check, hand over or delete a session's record",
		Long:    `Read, check, hand over or delete a session's record. An ID may be the start of one, or "last".`,
		Example: "  proofcage log show last\n  proofcage log verify last\n  proofcage log export last",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddCommand(newLogShow(), newLogVerify(), newLogExport(), newLogKey(), newLogDelete(), newLogPrune())
	return command
}

func newLogKey() *cobra.Command {
	return &cobra.Command{
		Use:     "key",
		Short:   "Print the public key that checks your records",
		Example: "  proofcage log key > proofcage.pub",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			key, err := journal.LocalKey(userDirs().State)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), key)
			}
			return err
		},
	}
}

func newLogVerify() *cobra.Command {
	var keyFlag string
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify ID|BUNDLE",
		Short: "Check that a record is as it was written and signed",
		Long: `Check a session's record, or a bundle from "log export": the hash chain, every
signature, the latest head and the output files. Exits 1, naming the first bad
entry, if anything was changed, removed, reordered or cut off.`,
		Example: "  proofcage log verify last\n  proofcage log verify proofcage-3f9c2a71b0de.zip --key alice.pub",
		Args:    sessionArgument, ValidArgsFunction: completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := readKey(keyFlag)
			if err != nil {
				return err
			}
			report, err := verifyRecord(args[0], key)
			damage, damaged := errors.AsType[*journal.Damage](err)
			switch {
			case err != nil && !damaged:
				return err
			case asJSON && damaged:
				_ = json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"intact": false, "damage": damage})
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"intact": true, "record": report})
			case !damaged:
				printReport(cmd.OutOrStdout(), report)
			}
			return failIfDamaged(err)
		},
	}
	command.Flags().StringVar(&keyFlag, "key", "", "check against this public `KEY`, or the one in this file, in place of your own")
	command.Flags().BoolVar(&asJSON, "json", false, "print the result as a JSON object")
	return command
}

func failIfDamaged(err error) error {
	if _, damaged := errors.AsType[*journal.Damage](err); damaged {
		return exitWith{exitFailed, fmt.Errorf("the record is not intact: %w", err)}
	}
	return err
}

func readKey(keyOrFile string) (*journal.PublicKey, error) {
	if keyOrFile == "" {
		return nil, nil
	}
	text := []byte(keyOrFile)
	if !strings.HasPrefix(keyOrFile, "ed25519:") {
		file, err := os.Open(keyOrFile)
		if err == nil {
			defer file.Close()
			text, err = io.ReadAll(io.LimitReader(file, 1024))
		}
		if err != nil {
			return nil, fmt.Errorf("--key: %w", err)
		}
	}
	key, err := journal.ParsePublicKey(string(text))
	if err != nil {
		return nil, fmt.Errorf("--key: %w", err)
	}
	return &key, nil
}

func verifyRecord(name string, key *journal.PublicKey) (journal.Report, error) {
	if strings.ContainsAny(name, "./") {
		return journal.VerifyBundle(userDirs().State, name, key)
	}
	stateDir, id, err := findSession(name)
	if err != nil {
		return journal.Report{}, err
	}
	return journal.Verify(stateDir, id, key)
}

func printReport(w io.Writer, r journal.Report) {
	fmt.Fprintf(w, "Session %s is intact: %d signed entries.\n  head  %s\n  key   %s\n", r.Session, r.Signed, event.Line(r.Head), r.Key)
	if r.Closed {
		return
	}
	fmt.Fprintln(w, "The record is not closed: the session is running, or was killed.")
	if r.Entries > r.Signed {
		fmt.Fprintf(w, "Entries %d to %d are chained but NOT signed, so nothing vouches for them.\n", r.Signed+1, r.Entries)
	}
	if r.TornBytes > 0 {
		fmt.Fprintf(w, "It ends in a torn line of %d bytes, which a resume drops.\n", r.TornBytes)
	}
}

func newLogExport() *cobra.Command {
	var dir string
	var receiptOnly bool
	command := &cobra.Command{
		Use:   "export ID",
		Short: "Write a bundle that another machine can check, and a receipt",
		Long: `Write proofcage-ID.zip, a bundle that "log verify" checks with your public key
alone, and proofcage-ID.md, a short receipt for a pull request. The bundle holds
the whole conversation and every command's output: read it before you share it.`,
		Example: "  proofcage log export last --output ~/records\n  proofcage log export last --receipt | gh pr comment --body-file -",
		Args:    sessionArgument, ValidArgsFunction: completeSessions,
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, id, err := findSession(args[0])
			if err != nil {
				return err
			}
			report, err := journal.Verify(stateDir, id, nil)
			if err != nil {
				return failIfDamaged(err)
			}
			receipt, err := journal.Receipt(stateDir, report)
			if err != nil {
				return err
			}
			if receiptOnly {
				_, err := io.WriteString(cmd.OutOrStdout(), receipt)
				return err
			}
			base := filepath.Join(dir, "proofcage-"+id)
			err = replaceFile(base+".zip", func(w io.Writer) error { return journal.Export(w, stateDir, report) })
			if err == nil {
				err = replaceFile(base+".md", func(w io.Writer) error { _, err := io.WriteString(w, receipt); return err })
			}
			if err != nil {
				return fmt.Errorf("cannot export into %s: %w; choose another folder with --output", dir, err)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "bundle   %s.zip\nreceipt  %[1]s.md\nCheck it anywhere with: proofcage log verify proofcage-%s.zip --key %s\n", event.Line(base), id, report.Key)
			return nil
		},
	}
	command.Flags().StringVarP(&dir, "output", "o", ".", "write the two files into `DIR`")
	command.Flags().BoolVar(&receiptOnly, "receipt", false, "only print the receipt")
	return command
}

// replaceFile goes by a rename, since the folder may be a workspace in which a
// command has left a link under that name.
func replaceFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".proofcage-export-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	buffered := bufio.NewWriter(file)
	if err := errors.Join(write(buffered), buffered.Flush(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
