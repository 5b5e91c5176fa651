package cli

import (
	"strings"
	"testing"

	"github.com/proofcage/proofcage/jail"
)

func TestDoctorWrapsDetailsKeepsFixesWholeAndConcludes(t *testing.T) {
	const fix = "sudo a-command --that is-longer-than-the-screen --and gets-copied"
	report := []jail.Protection{{Name: "limits", State: "degraded", Detail: "a loop is ended, but only by a watchdog that polls", Fix: fix}}
	for ready, conclusion := range map[bool]string{true: "Ready. proofcage runs without these fixes.", false: "Not ready: a wall or the chosen tier is off."} {
		var got strings.Builder
		want := "degraded  limits  a loop is ended, but only by a\n                  watchdog that polls\n\nTo fix limits:\n  " + fix + "\n\n" + conclusion + "\n"
		if err := printProtections(&got, report, ready, 50); err != nil || got.String() != want {
			t.Errorf("%v:\n%s", err, got.String())
		}
	}
}
