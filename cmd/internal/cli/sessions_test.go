package cli

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/proofcage/proofcage/loop/journal"
)

func TestASessionKeepsToOneRowOfTheTerminal(t *testing.T) {
	sessions := []journal.Summary{{ID: "3f9c2a71b0de", Workspace: "/home/ada/src/a/long/way/down/shop", Task: "the totals are off by a cent, and more"}}
	for width, want := range map[int]string{80: "…ng/way/down/shop  the totals are o…", 200: "~/src/a/long/way/down/shop  the totals are off by a cent, and more"} {
		var got strings.Builder
		err := printSessions(&got, sessions, "/home/ada", width)
		if row := strings.Split(got.String(), "\n")[1]; err != nil || !strings.HasSuffix(row, want) || utf8.RuneCountInString(row) > width {
			t.Errorf("at %d columns: %v\n%s", width, err, got.String())
		}
	}
}
