package jail

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestUpstreamSuitesAgreeInsideAndOutside takes minutes, and needs CPython's test package.
func TestUpstreamSuitesAgreeInsideAndOutside(t *testing.T) {
	if os.Getenv("PROOFCAGE_SUITES") == "" {
		t.Skip("set PROOFCAGE_SUITES=1 to run CPython's and Go's own tests in and out of the jail")
	}
	if os.Geteuid() == 0 {
		t.Fatal("run this as an ordinary user, who is what the jail is compared with")
	}
	python := regexp.MustCompile(`(?ms)^test\w* \((?P<name>[\w.]+)\).*?(?:^|\.\.\. )(?P<result>ok|skipped|FAIL|ERROR|expected failure)\b`)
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
			// Outside, Go's runtime would hold a cgroup file open, for which a test skips itself.
			s.Environ = append(s.Environ, "LANG=C.UTF-8", "GODEBUG=containermaxprocs=0")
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
				t.Errorf("the runs do not match; the jailed one ended as %s", r.Status)
			}
			for _, line := range inside {
				if !slices.Contains(outside, line) {
					t.Errorf("only inside: %s", line)
				}
			}
		})
	}
}
