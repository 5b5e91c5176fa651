package cli

import (
	"cmp"
	"runtime/debug"
	"strings"
)

// A release sets these through the linker. Any other build has what Go recorded.
var releaseVersion, releaseCommit string

// version returns the version and the commit.
func version() string {
	name, commit := releaseVersion, releaseCommit
	if info, ok := debug.ReadBuildInfo(); ok {
		name = cmp.Or(name, strings.Trim(info.Main.Version, "()"))
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = cmp.Or(commit, setting.Value)
			}
		}
	}
	return cmp.Or(name, "devel") + " (commit " + cmp.Or(commit[:min(len(commit), 12)], "unknown") + ")"
}
