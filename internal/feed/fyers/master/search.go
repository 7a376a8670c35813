package master

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// maxEdits is how far a suggestion may be from what was typed.
const maxEdits = 3

// Search returns up to limit instruments that have every word of the query in
// their symbol or description, best first. It opens no more masters once it has
// enough, so shares and indices come before the options on them.
func (c *Catalog) Search(ctx context.Context, query string, limit int) ([]Instrument, error) {
	query = strings.ToUpper(strings.TrimSpace(query))
	exchange := ""
	if len(query) > 3 && strings.Contains(".: ", query[3:4]) && slices.Contains([]string{"NSE", "BSE", "MCX"}, query[:3]) {
		exchange, query = query[:3], query[4:]
	}
	words := strings.Fields(query)
	joined := strings.Join(words, "")

	type match struct {
		row
		table        *table
		rank, master int
	}
	var matches []match
	var failure error
	for i, name := range masters {
		if isCash := name == nseCash || name == bseCash; !strings.HasPrefix(name, exchange) || !isCash && len(matches) >= limit {
			continue
		}
		t, err := c.files[name].get(ctx, wholeDay)
		if err != nil {
			if failure == nil && !errors.Is(err, errNotPublished) {
				failure = err
			}
			continue
		}
		for r := range t.from("") {
			if r.has(words) {
				matches = append(matches, match{r, t, rank(r.symbol.Name(), joined), i})
			}
		}
	}
	if len(matches) == 0 {
		return nil, failure
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(a.rank-b.rank, a.master-b.master, len(a.symbol)-len(b.symbol))
	})
	var found []Instrument
	for _, m := range matches[:max(0, min(limit, len(matches)))] {
		found = append(found, m.table.instrument(m.row))
	}
	return found, nil
}

func (r row) has(words []string) bool {
	name, description := r.symbol.Name(), strings.ToUpper(r.description)
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.Contains(name, word) && !strings.Contains(description, word)
	})
}

// rank is lower for a better match.
func rank(name, query string) int {
	switch {
	case name == query || stem(name) == query:
		return 0
	case strings.HasPrefix(name, query):
		return 1
	default:
		return 2
	}
}

// stem returns a name without its series, which follows the last hyphen.
func stem(name string) string {
	if cut := strings.LastIndexByte(name, '-'); cut >= 0 {
		return name[:cut]
	}
	return name
}

// nearest returns the listed symbol that takes the fewest edits to reach, with or
// without its series. Among equals, an ordinary share wins.
func nearest(symbol market.Symbol, tables []*table) market.Symbol {
	typed := symbol.Name()
	var best market.Symbol
	fewest := min(maxEdits, len(typed)/3)
	for _, t := range tables {
		for r := range t.from("") {
			name := r.symbol.Name()
			n := edits(typed, name, fewest)
			if short := stem(name); short != name {
				n = min(n, edits(typed, short, fewest))
			}
			if n < fewest || n == fewest && (best == "" || isShare(r.symbol) && !isShare(best)) {
				best, fewest = r.symbol, n
			}
		}
	}
	return best
}

func isShare(symbol market.Symbol) bool { return strings.HasSuffix(string(symbol), "-EQ") }

// edits counts the insertions, deletions, changes and swaps of neighbours that
// turn a into b. Past limit it gives up and returns limit+1.
func edits(a, b string, limit int) int {
	const longest = 127
	if max(len(a)-len(b), len(b)-len(a)) > limit || len(b) > longest {
		return limit + 1
	}
	var rows [3][longest + 1]uint8
	older, above, row := &rows[0], &rows[1], &rows[2]
	for j := range len(b) + 1 {
		row[j] = uint8(j)
	}
	for i := 1; i <= len(a); i++ {
		older, above, row = above, row, older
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
			row[j], least = n, min(least, n)
		}
		if int(least) > limit {
			return limit + 1
		}
	}
	return min(int(row[len(b)]), limit+1)
}
