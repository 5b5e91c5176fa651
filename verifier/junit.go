package verifier

import (
	"encoding/xml"
	"io"
	"strings"
)

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr"`
	Seconds  float64 `xml:"time,attr"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string     `xml:"name,attr"`
	Class   string     `xml:"classname,attr"`
	File    string     `xml:"file,attr,omitempty"`
	Line    int        `xml:"line,attr,omitempty"`
	Failure *junitNote `xml:"failure"`
	Error   *junitNote `xml:"error"`
	Skipped *junitNote `xml:"skipped"`
	Output  string     `xml:"system-out,omitempty"`
}

type junitNote struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML: a suite for each check, with a case
// for each passed test and each finding, and a last suite for the verdict, so
// that a report that is not Verified never looks green.
func (r Report) WriteJUnit(w io.Writer) error {
	all := junitSuites{Name: "proofcage"}
	for _, layer := range r.Layers {
		for _, check := range layer.Checks {
			all.add(layer.Name+": "+check.title(), check.Millis, check.junitCases(layer.Name))
		}
	}
	verdict := junitCase{Name: string(r.Outcome), Class: "verdict", Output: strings.Join(append([]string{r.Summary}, r.Notes...), "\n")}
	if r.Outcome == Unverified {
		verdict.Error = &junitNote{Message: r.Summary}
	}
	all.add("verdict", 0, []junitCase{verdict})
	all.Seconds = float64(r.Millis) / 1000
	encoded, err := xml.MarshalIndent(all, "", "  ")
	if err == nil {
		_, err = io.WriteString(w, xml.Header+string(encoded)+"\n")
	}
	return err
}

func (s *junitSuites) add(name string, millis int64, cases []junitCase) {
	suite := junitSuite{Name: name, Cases: cases}
	suite.Seconds = float64(millis) / 1000
	for _, counts := range []*junitCounts{&suite.junitCounts, &s.junitCounts} {
		for _, c := range cases {
			counts.Tests++
			switch {
			case c.Failure != nil:
				counts.Failures++
			case c.Error != nil:
				counts.Errors++
			case c.Skipped != nil:
				counts.Skipped++
			}
		}
	}
	s.Suites = append(s.Suites, suite)
}

func (c Check) junitCases(layer string) (cases []junitCase) {
	class := layer + "." + c.title()
	for _, f := range c.Findings {
		first, _, _ := strings.Cut(f.Message, "\n")
		one := junitCase{Name: f.Name, Class: class, File: f.File, Line: f.Line}
		if f.Name == "" {
			one.Name = strings.TrimSpace(f.heading() + " " + first)
		}
		switch {
		case f.Blocking:
			one.Failure = &junitNote{Message: first, Text: f.Message}
		case f.Kind == KindFlaky:
			one.Output = "flaky: " + f.Message
		default:
			one.Skipped = &junitNote{Message: f.Kind + ": " + first}
		}
		cases = append(cases, one)
	}
	for _, test := range c.others {
		one := junitCase{Name: test.name, Class: class}
		if test.skipped {
			one.Skipped = &junitNote{}
		}
		cases = append(cases, one)
	}
	whole, note := junitCase{Name: c.title(), Class: class}, &junitNote{Message: c.Detail, Text: c.Output}
	switch {
	case c.Status == StatusFailed && (len(c.Findings) == 0 || !c.Findings[0].Blocking):
		whole.Failure = note
	case c.Status == StatusUnverified:
		whole.Error = note
	case c.Status == StatusSkipped:
		whole.Skipped = note
	case len(cases) > 0:
		return cases
	}
	return append(cases, whole)
}
