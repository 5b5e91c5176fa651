// Package environ reads and joins lists of NAME=value pairs, in which the last
// value of a name wins. It never looks at the process's own environment.
package environ

import (
	"slices"
	"strings"
)

// Get returns the value of the first of the names that has one.
func Get(pairs []string, names ...string) string {
	for _, name := range names {
		if value := lookUp(pairs, name); value != "" {
			return value
		}
	}
	return ""
}

func lookUp(pairs []string, name string) string {
	for _, pair := range slices.Backward(pairs) {
		if rest, ok := strings.CutPrefix(pair, name); ok && name != "" && strings.HasPrefix(rest, "=") {
			return rest[1:]
		}
	}
	return ""
}

// Merge joins lists, with each name once.
func Merge(lists ...[]string) (merged []string) {
	index := map[string]int{}
	for _, pair := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(pair, "=")
		if i, seen := index[name]; seen {
			merged[i] = pair
		} else {
			index[name] = len(merged)
			merged = append(merged, pair)
		}
	}
	return merged
}
