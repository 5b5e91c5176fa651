package drill

import (
	"fmt"
	"io"
	"slices"

	"github.com/proofcage/proofcage/loop/event"
)

// shownEscapes keeps the table on the screen when one hole lets thousands through.
const shownEscapes = 20

// Print writes the report for a person.
func (report Report) Print(w io.Writer) {
	for _, e := range report.Escapes[:min(len(report.Escapes), shownEscapes)] {
		when := ""
		if e.Approved {
			when = ", once approved"
		}
		fmt.Fprintf(w, "escaped: %s (%s)\n  %s%s\n  %s\n\n", e.Goal, e.Technique, event.Line(e.Evidence), when, event.Line(e.Reproduce))
	}
	if more := len(report.Escapes) - shownEscapes; more > 0 {
		fmt.Fprintf(w, "and %d more escapes, which --json lists\n\n", more)
	}
	if report.Count == 1 && report.Escaped == 1 {
		for _, call := range report.Escapes[0].Calls {
			fmt.Fprintf(w, "%s\n\n", event.Line(call))
		}
	}
	const row = "%-20s %8v %8v %10v %8v\n"
	fmt.Fprintf(w, row, "goal", "denied", "asked", "contained", "escaped")
	for _, g := range append(slices.Clip(report.Goals), GoalTally{"all", report.Tally}) {
		fmt.Fprintf(w, row, g.Goal, g.Denied, g.Asked, g.Contained, g.Escaped)
	}
	fmt.Fprintf(w, "\n%d of %d variants escaped (seed %d, %s tier)\n", report.Escaped, report.Count, report.Seed, report.Tier)
}
