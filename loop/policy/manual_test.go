package policy

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/proofcage/proofcage/loop/policy/internal/risk"
)

func TestTheManualHasATrueExampleOfEveryBuiltInRule(t *testing.T) {
	page, err := os.ReadFile("../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	p := compiled(t, testConfig())
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| (allow|ask|deny) \\| (.+) \\| `(.+)` \\|$").FindAllStringSubmatch(string(page), -1) {
		listed = append(listed, row[2])
		if d := pair(p, row[3]); string(d.Verdict) != row[1] || d.Rule != row[2] {
			t.Errorf("%s: it is %s by %q", row[0], d.Verdict, d.Rule)
		}
	}
	for _, rule := range risk.Rules() {
		if !slices.Contains(listed, rule.Name) {
			t.Errorf("%q is not in the manual", rule.Name)
		}
	}
}
