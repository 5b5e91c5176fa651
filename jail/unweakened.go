//go:build !weakened

package jail

import "github.com/proofcage/proofcage/jail/internal/mount"

// weaken does nothing, in every build but that of the drills' own tests.
func weaken(*mount.Narrowing) {}
