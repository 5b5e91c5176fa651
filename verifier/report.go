package verifier

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Outcome is the verdict in one word.
type Outcome string

// The outcomes. Unverified means that there is no evidence either way.
const (
	Verified   Outcome = "verified"
	Failed     Outcome = "failed"
	Unverified Outcome = "unverified"
)

// The statuses of a layer or a check.
const (
	StatusWaiting    = "waiting"
	StatusRunning    = "running"
	StatusPassed     = "passed"
	StatusFailed     = "failed"
	StatusUnverified = "unverified"
	StatusSkipped    = "skipped"
	// StatusNone is that of a layer with nothing configured.
	StatusNone = "none"
)

// The kinds of finding.
const (
	KindNew      = "new"
	KindExisting = "existing"
	KindKnown    = "known"
	KindFlaky    = "flaky"
)

// Report is the verdict on one exact tree.
type Report struct {
	// Outcome is empty while checks run.
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	Tree    string  `json:"tree,omitempty"`
	// Dependencies fingerprints the ignored dependency folders.
	Dependencies string `json:"dependencies,omitempty"`
	// Layers are static, tests and smoke, in that order.
	Layers []Layer `json:"layers"`
	// Weakened is set while changed tests wait for the operator.
	Weakened *Weakening `json:"weakened,omitempty"`
	// Notes are things to know that do not block.
	Notes  []string `json:"notes,omitempty"`
	Millis int64    `json:"ms"`
}

// Layer is one of the three layers.
type Layer struct {
	Name   string  `json:"name"`
	Status string  `json:"status"`
	Checks []Check `json:"checks"`
}

// Check is one tool or probe.
type Check struct {
	Name    string `json:"name"`
	Command string `json:"command,omitempty"`
	Dir     string `json:"dir,omitempty"`
	Status  string `json:"status"`
	// Detail explains the status: an install hint, a blocked host, a timeout.
	Detail  string `json:"detail,omitempty"`
	Passed  int    `json:"passed"`
	Failed  int    `json:"failed"`
	Skipped int    `json:"skipped"`
	// Findings has the blocking ones first.
	Findings []Finding `json:"findings,omitempty"`
	// Output is the end of what the check printed.
	Output string `json:"output,omitempty"`
	// Screenshot is the host path of a page probe's picture.
	Screenshot string `json:"screenshot,omitempty"`
	Millis     int64  `json:"ms"`

	// others names the tests that did not fail, for WriteJUnit.
	others []otherTest
}

type otherTest struct {
	name    string
	skipped bool
}

// Finding is a failing test or a static finding.
type Finding struct {
	Name     string `json:"name,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Message  string `json:"message"`
	Kind     string `json:"kind"`
	Blocking bool   `json:"blocking"`
}

// Weakening is a change to tests, fixtures, settings or a runner that the
// originals do not agree with.
type Weakening struct {
	Reasons []string `json:"reasons"`
	Files   []string `json:"files"`
	Diff    string   `json:"diff"`
}

// The layers' places in a Report.
const (
	staticLayer = iota
	testsLayer
	smokeLayer
)

// Limits on what a report, and the model, is given.
const (
	maxFindings       = 200
	maxListed         = 20
	modelFindings     = 8
	modelMessageLines = 8
	modelOutputLines  = 25
)

// clone copies what a running verification goes on changing.
func (r Report) clone() Report {
	r.Layers, r.Notes = slices.Clone(r.Layers), slices.Clone(r.Notes)
	for i := range r.Layers {
		r.Layers[i].Checks = slices.Clone(r.Layers[i].Checks)
	}
	return r
}

// first returns the first check with a status.
func (r Report) first(status string) (Check, bool) {
	for _, layer := range r.Layers {
		for _, check := range layer.Checks {
			if check.Status == status {
				return check, true
			}
		}
	}
	return Check{}, false
}

func (l *Layer) settle() {
	l.Status = StatusNone
	for _, status := range []string{StatusSkipped, StatusPassed, StatusUnverified, StatusWaiting, StatusFailed, StatusRunning} {
		if slices.ContainsFunc(l.Checks, func(c Check) bool { return c.Status == status }) {
			l.Status = status
		}
	}
}

// conclude sets the outcome from the checks. Only passed tests make Verified.
func (r *Report) conclude() {
	tests := r.Layers[testsLayer]
	r.Outcome = Unverified
	if check, ok := r.first(StatusFailed); ok {
		r.Outcome, r.Summary = Failed, check.title()+": "+check.Detail
	} else if r.Weakened != nil {
		r.Summary = "the checks were changed and nobody has accepted that: " + r.Weakened.Reasons[0]
	} else if check, ok := r.first(StatusUnverified); ok {
		r.Summary = check.title() + ": " + check.Detail
	} else if len(tests.Checks) == 0 {
		r.Summary = "no tests were found; name a command as `tests` under [verify] in .proofcage.toml"
	} else if tests.Status != StatusPassed {
		r.Summary = "no test ran: " + tests.Checks[0].title() + ": " + tests.Checks[0].Detail
	} else {
		r.Outcome, r.Summary = Verified, tests.tally()
	}
}

func (l Layer) tally() string {
	var sum Check
	var parts []string
	kinds := map[string]int{}
	for _, check := range l.Checks {
		sum.Passed, sum.Skipped = sum.Passed+check.Passed, sum.Skipped+check.Skipped
		if check.Status == StatusPassed && check.Passed == 0 {
			parts = append(parts, check.title()+" passed by its exit code alone")
		}
		for _, finding := range check.Findings {
			kinds[finding.Kind]++
		}
	}
	if sum.Passed > 0 {
		parts = slices.Insert(parts, 0, count(sum.Passed, "test")+" passed")
	}
	if sum.Skipped > 0 {
		parts = append(parts, fmt.Sprintf("%d skipped", sum.Skipped))
	}
	if n := kinds[KindFlaky]; n > 0 {
		parts = append(parts, fmt.Sprintf("%d flaky", n))
	}
	if n := kinds[KindKnown]; n > 0 {
		parts = append(parts, count(n, "known failure"))
	}
	return strings.Join(parts, ", ")
}

func (c Check) title() string {
	if c.Dir == "" {
		return c.Name
	}
	return c.Name + " in " + c.Dir
}

// setFindings keeps the findings that matter most, and returns how many block.
func (c *Check) setFindings(findings []Finding) (blocking int) {
	rank := func(f Finding) int {
		switch {
		case f.Blocking && f.Kind == KindNew:
			return 0
		case f.Blocking:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Compare(rank(a), rank(b)) })
	for blocking < len(findings) && findings[blocking].Blocking {
		blocking++
	}
	c.Findings = slices.Clone(findings[:min(len(findings), maxFindings)])
	return blocking
}

func (f Finding) heading() string {
	place := f.File
	if f.Line > 0 {
		place = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	return strings.TrimSpace(place + " " + f.Name)
}

// Diagnostics returns the few lines that the model needs to act on the report.
func (r Report) Diagnostics() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %s\n", r.Outcome, r.Summary)
	for _, layer := range r.Layers {
		for _, check := range layer.Checks {
			if check.Status == StatusFailed {
				fmt.Fprintf(&out, "\n[%s] %s: %s\n", layer.Name, check.title(), check.Detail)
				check.diagnose(&out)
			}
		}
	}
	if r.Weakened != nil {
		out.WriteString("\nRestore the original tests and settings and fix the code, or tell the operator why they had to change:\n")
		out.WriteString(indent(strings.Join(r.Weakened.Reasons, "\n"), modelFindings))
	}
	return out.String()
}

func (c Check) diagnose(out *strings.Builder) {
	explained := false
	for i, finding := range c.Findings {
		if !finding.Blocking {
			break
		}
		if i == modelFindings {
			fmt.Fprintf(out, "(more are left out; `%s` shows them)\n", c.Command)
			break
		}
		explained = explained || finding.Message != ""
		heading := finding.heading()
		if finding.Kind == KindExisting {
			heading += " (failed at the start too)"
		}
		fmt.Fprintf(out, "- %s\n%s", heading, indent(finding.Message, modelMessageLines))
	}
	if !explained {
		lines := strings.Split(strings.TrimSpace(c.Output), "\n")
		out.WriteString(indent(strings.Join(lines[max(0, len(lines)-modelOutputLines):], "\n"), modelOutputLines))
	}
}

func indent(text string, maxLines int) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if maxLines--; maxLines < 0 {
			break
		}
		fmt.Fprintf(&out, "    %.300s\n", strings.TrimRight(line, "\n"))
	}
	return out.String()
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// some shortens a list to its first items and the number left out.
func some(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(slices.Clone(items[:limit]), fmt.Sprintf("and %d more", len(items)-limit))
}
