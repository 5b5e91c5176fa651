package tools

import (
	"fmt"
	"strings"
)

// nearest shows the lines of a text that are most like wanted, judged by the
// pairs of neighbouring characters that they share. It takes linear time.
func nearest(text, wanted string) string {
	wanted = strings.Trim(wanted, "\n")
	lines, height := strings.Split(text, "\n"), strings.Count(wanted, "\n")+1
	want, have := make([]int32, 1<<16), make([]int32, 1<<16)
	wantSize, haveSize, shared := 0, 0, 0
	eachPair(wanted, func(pair uint16) { want[pair]++; wantSize++ })

	best, bestScore := 0, 0.0
	for i, line := range lines {
		eachPair(line, func(pair uint16) {
			if have[pair]++; have[pair] <= want[pair] {
				shared++
			}
			haveSize++
		})
		if i >= height {
			eachPair(lines[i-height], func(pair uint16) {
				if have[pair]--; have[pair] < want[pair] {
					shared--
				}
				haveSize--
			})
		}
		// Extra text counts for little, since wanted may be part of a line.
		score := float64(shared) / (0.8*float64(wantSize) + 0.2*float64(haveSize) + 1)
		if score > bestScore && i >= min(height, len(lines))-1 {
			best, bestScore = max(i-height+1, 0), score
		}
	}
	if bestScore < 0.3 {
		return "Nothing in the file is like it: read the file again."
	}
	note := ""
	if window := strings.Join(lines[best:min(best+height, len(lines))], ""); strings.Contains(squeeze(window), squeeze(wanted)) {
		note = ", which differs only in white space"
	}
	shown, _ := numbered(text, 1, best+1, min(height, 40))
	return fmt.Sprintf("The nearest match%s:\n%s", note, shown)
}

// eachPair visits the pairs within each line, white space aside.
func eachPair(text string, visit func(uint16)) {
	var pair uint16
	for i := range len(text) {
		if c := text[i]; c == '\n' {
			pair = 0
		} else if c > ' ' {
			pair = pair<<8 | uint16(c)
			visit(pair)
		}
	}
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }
