package cli

import "github.com/spf13/cobra"

func newLogCommand() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "log",
		Short: "Read, check, hand over or delete a session's record",
		Long: `Read, check, hand over or delete a session's record. An ID may be the start of
one, or "last".`,
		Example: "  proofcage log show last\n  proofcage log verify last\n  proofcage log export last",
	}, newLogShow(), newLogVerify(), newLogExport(), newLogKey(), newLogDelete(), newLogPrune())
}
