// Package fuzzy compares what a person typed with the names that a venue lists.
package fuzzy

import (
	"slices"
	"strings"
)

const maxEdits = 3

// HasWords reports whether each word, given in upper case, is part of an
// instrument's name or description.
func HasWords(name, description string, words []string) bool {
	description = strings.ToUpper(description)
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(name, word) && !strings.Contains(description, word)
	})
}

// Tolerance returns how many edits a suggestion may be from what was typed.
func Tolerance(typed string) int { return min(maxEdits, len(typed)/3) }

// Edits counts the insertions, deletions, changes and swaps of neighbours that
// turn a into b. Past limit it gives up and returns limit+1.
func Edits(a, b string, limit int) int {
	const longest = 127
	if max(len(a)-len(b), len(b)-len(a)) > limit || len(b) > longest {
		return limit + 1
	}
	var rows [3][longest + 1]uint8 // the latest of the usual table, in rotation
	for j := range len(b) + 1 {
		rows[0][j] = uint8(j)
	}
	for i := 1; i <= len(a); i++ {
		row := &rows[i%3]
		above := &rows[(i+2)%3]
		older := &rows[(i+1)%3]
		row[0] = uint8(i)
		least := row[0]
		for j := 1; j <= len(b); j++ {
			n := above[j-1]
			if a[i-1] != b[j-1] {
				n = min(n, above[j], row[j-1]) + 1
			}
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				n = min(n, older[j-2]+1)
			}
			row[j] = n
			least = min(least, n)
		}
		if int(least) > limit {
			return limit + 1
		}
	}
	return min(int(rows[len(a)%3][len(b)]), limit+1)
}
