package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/proofcage/proofcage/jail"
)

func newKernelCommand(a *app) *cobra.Command {
	var from string
	install := &cobra.Command{
		Use:   "install [DIR]",
		Short: "Fetch a guest kernel for --tier microvm",
		Long: `Download Debian's kernel package from this machine's APT sources, keep the image
and the few modules that a guest needs, and print the image's path. This needs
no root and does not touch the kernel that the host runs.

Without DIR the kernel goes to proofcage's cache, where --tier microvm finds it.
With DIR, set jail.kernel to the printed path.`,
		Example: "  proofcage kernel install\n  proofcage kernel install --from linux-image-6.1.0-40-amd64.deb",
		Args:    atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.load()
			if err != nil {
				return err
			}
			dir := jail.KernelDir(cfg.Dirs.Cache)
			if len(args) > 0 {
				dir = args[0]
			}
			image, err := jail.InstallKernel(cmd.Context(), from, dir)
			if err != nil {
				return exitWith{exitError, err}
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), image)
			return err
		},
	}
	install.Flags().StringVar(&from, "from", "", "take the kernel from the Debian package `FILE`")
	return withSubcommands(&cobra.Command{
		Use:     "kernel",
		Short:   "Set up the microVM's kernel",
		Example: "  proofcage kernel install",
	}, install)
}
