package config

import (
	"fmt"
	"slices"
	"strings"
)

// keysUnder lists the names that the table called section may hold.
func keysUnder(section string) []string {
	var names []string
	for _, s := range settings() {
		if rest, ok := strings.CutPrefix(s.key, join(section, "")); ok {
			if name, _, _ := strings.Cut(rest, "."); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func firstKeyOf(section string) string {
	if names := keysUnder(section); len(names) > 0 && names[0] != "NAME" {
		return ", with keys such as " + names[0]
	}
	return ""
}

// suggestKey says what an unknown key may have been meant to be.
func suggestKey(section, name string) string {
	if section == "model" && strings.HasSuffix(name, "key") {
		return ` (keys stay out of files: name the variable that holds it in "key_env")`
	}
	known := keysUnder(section)
	if near := nearest(name, known); near != "" {
		return fmt.Sprintf(" (did you mean %q?)", near)
	}
	for _, s := range settings() {
		if s.key == name {
			return " (it belongs at the top of the file, before any table)"
		}
		if table, ok := strings.CutSuffix(s.key, "."+name); ok {
			return fmt.Sprintf(" (it belongs under [%s])", table)
		}
	}
	return " (known here: " + strings.Join(known, ", ") + ")"
}

// nearest returns the candidate that word is a slip for, if there is one.
func nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, limit := "", min(len(word)/3+1, 3)
	for _, candidate := range candidates {
		if d := editDistance(word, candidate); d <= limit {
			best, limit = candidate, d-1
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
