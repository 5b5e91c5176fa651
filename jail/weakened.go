//go:build weakened

package jail

import (
	"os"
	"slices"

	"github.com/proofcage/proofcage/jail/internal/mount"
)

// weaken takes the wall that PROOFCAGE_WEAKEN names out of a command, so that a
// test can show that a drill notices. Only `go build -tags weakened` includes it.
func weaken(n *mount.Narrowing) {
	if os.Getenv("PROOFCAGE_WEAKEN") == "git" {
		n.Mounts = slices.DeleteFunc(n.Mounts, func(m mount.Mount) bool { return m.Kind == mount.Rebind && m.Source == m.Target })
	}
}
