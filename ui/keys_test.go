package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/proofcage/proofcage/ui/internal/keys"
)

func TestTheKeysPageIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Keys and commands\n\n<!-- Generated from ui/internal/keys by: go test ./ui -update -->\n\n" +
		"`?` shows this list in the dashboard, and the footer shows the keys that matter at the moment.\n" +
		"[The dashboard](dashboard.md) explains the panes.\n")
	for _, group := range keys.Groups() {
		fmt.Fprintf(&page, "\n## %s\n\n| Key | What it does |\n|---|---|\n", group.Title)
		for _, b := range group.Bindings {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(b.Keys, " ", "`, `"), b.Help)
		}
	}
	page.WriteString("\n## Slash commands\n\nYour own prompt files are listed after these.\n\n| Command | What it does |\n|---|---|\n")
	for _, c := range keys.Commands() {
		fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(c.Usage(), "|", `\|`), c.Help)
	}
	checkGolden(t, "../docs/keys.md", page.String())
}
