package evidence

import "strings"

// maxFindings is the number of findings that one check keeps.
const maxFindings = 100_000

// Finding is one complaint of a compiler or linter.
type Finding struct {
	File    string
	Line    int
	Message string
	// Fatal marks a syntax or compile error, after which a tool says little else.
	Fatal bool
}

var (
	// Each pattern yields file, line and message.
	findingLines = []func(string) []string{
		pattern(`^(?:vet: )?([^\s:]+(?: [^\s:]+)*?\.\w+):(\d+)(?::\d+)?:? +(\S.*)`), // Go, ruff, mypy, cargo, gcc
		pattern(`^(\S.*?\.\w+)\((\d+),\d+\): (.*)`),                                 // tsc
		pattern(`^\[ERROR\] (\S.*?\.\w+):\[(\d+)(?:,\d+)?\] (.*)`),                  // Maven
	}
	listedFile    = pattern(`^(/.*\.\w+|\s*[\w./-]+\.\w+)(?::\d+:\d+)?$`)
	listedFinding = pattern(`^\s+(\d+):\d+\s+(?:error|warning)\s+(.*)`)
	arrowHeading  = pattern(`^(?:(?:error|warning)(?:\[\w+\])?:|[A-Z]+\d+|invalid-syntax:) .*`)
	arrowPlace    = pattern(`^\s*--> (\S.*):(\d+):\d+$`)
	fatalMessage  = pattern(`\[syntax\]|SyntaxError|invalid-syntax|error TS1[01]\d\d:|Parsing error|error\[E\d+\]|\(typecheck\)|syntax error`)
)

// Findings reads the output of compilers and linters.
type Findings struct {
	List []Finding
	// Overflowed is set when findings were left out.
	Overflowed bool
	// file heads a list, as in ESLint; heading comes before a place, as in rustc.
	file, heading string
}

// Line reads one line.
func (f *Findings) Line(text string) {
	text = clip(text)
	heading := f.heading
	f.heading = ""
	if m := arrowPlace(text); m != nil {
		if heading != "" {
			f.add(m[1], m[2], heading, false)
		}
		return
	}
	for _, match := range findingLines {
		if m := match(text); m != nil {
			if !strings.HasPrefix(m[3], "note:") {
				f.add(m[1], m[2], m[3], strings.HasPrefix(text, "vet: "))
			}
			return
		}
	}
	if m := listedFinding(text); m != nil && f.file != "" {
		f.add(f.file, m[1], strings.Join(strings.Fields(m[2]), " "), false)
	} else if m := listedFile(text); m != nil {
		f.file = strings.TrimSpace(m[1])
	} else if arrowHeading(text) != nil {
		f.heading = text
	}
}

func (f *Findings) add(file, line, message string, fatal bool) {
	if len(f.List) >= maxFindings {
		f.Overflowed = true
		return
	}
	finding := Finding{File: file, Line: number(line), Message: message, Fatal: fatal || fatalMessage(message) != nil}
	// Maven repeats its errors in a summary, and cargo once for each target.
	for _, earlier := range f.List[max(0, len(f.List)-100):] {
		if earlier == finding {
			return
		}
	}
	f.List = append(f.List, finding)
}
