// Package plural counts things in messages. It knows only nouns that add an s.
package plural

import "strconv"

// Count puts a number before a noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
