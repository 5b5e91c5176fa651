package jail

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// deliberate lists the tests whose result the jail changes on purpose. docs/jail.md gives the same list.
var deliberate = map[string]string{}

// TestUpstreamSuitesAgreeInsideAndOutside takes minutes, and needs CPython's test package.
func TestUpstreamSuitesAgreeInsideAndOutside(t *testing.T) {
	if os.Getenv("PROOFCAGE_SUITES") == "" {
		t.Skip("set PROOFCAGE_SUITES=1 to run CPython's and Go's own tests in and out of the jail")
	}
	if os.Geteuid() == 0 {
		t.Fatal("run this as an ordinary user, who is what the jail is compared with")
	}
	python := regexp.MustCompile(`(?m)^\w+ \((?P<name>[\w.]+)\)(?:\n[^\n(]*)? \.\.\. (?P<result>ok|skipped|FAIL|ERROR|expected failure)`)
	golang := regexp.MustCompile(`--- (?P<result>PASS|FAIL|SKIP): (?P<name>\S+)`)
	for script, pattern := range map[string]*regexp.Regexp{
		"python3 -m test -v test_subprocess":    python,
		"python3 -m test -v test_pty":           python,
		"python3 -m test -v test_tempfile":      python,
		"python3 -m test -v test_shutil":        python,
		"python3 -m test -v test_selectors":     python,
		"go test -count=1 -v os/exec":           golang,
		"go test -count=1 -v net/http/httptest": golang,
	} {
		t.Run(script[strings.LastIndex(script, " ")+1:], func(t *testing.T) {
			s := newSite(t)
			s.withTools("python3")
			s.warmGo()
			s.Environ = append(s.Environ, "LANG=C.UTF-8")
			results := func(output string) (lines []string) {
				for _, match := range pattern.FindAllStringSubmatch(output, -1) {
					lines = append(lines, match[pattern.SubexpIndex("name")]+" "+match[pattern.SubexpIndex("result")])
				}
				return lines
			}
			outside := results(s.onHost(script + " 2>&1 || true"))
			var output transcript
			r := s.start(script+" 2>&1", Spec{Streams: Pipes, Stdout: &output}).Wait()
			inside := results(output.String())
			t.Logf("%d results outside, %d inside; alerts %v", len(outside), len(inside), r.Alerts)
			if len(outside) == 0 || len(inside) != len(outside) {
				t.Errorf("the runs do not match:\n%s", r.Stdout)
			}
			for _, line := range outside {
				name, _, _ := strings.Cut(line, " ")
				if !slices.Contains(inside, line) && deliberate[name] == "" {
					t.Errorf("only outside: %s", line)
				}
			}
		})
	}
}
