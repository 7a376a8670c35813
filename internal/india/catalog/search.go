package catalog

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

var exchangePrefix = regexp.MustCompile(`^(NSE|BSE|MCX)[.: ]`)

// Search returns up to limit instruments that have every word of the query in
// their symbol or description, best first. It opens no more masters once it has
// enough, so shares and indices come before the options on them.
func (c *Catalog) Search(ctx context.Context, query string, limit int) ([]Instrument, error) {
	query = strings.ToUpper(strings.TrimSpace(query))
	exchange := ""
	if prefix := exchangePrefix.FindString(query); prefix != "" {
		exchange = prefix[:len(prefix)-1]
		query = query[len(prefix):]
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
	seen := map[market.Symbol]bool{}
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
		for r := range t.rows("") {
			if fuzzy.HasWords(r.symbol.Name(), r.description, words) && !seen[r.symbol] {
				seen[r.symbol] = true
				matches = append(matches, match{r, t, rank(r.symbol.Name(), joined), i})
			}
		}
	}
	if len(matches) == 0 {
		return nil, failure
	}
	slices.SortStableFunc(matches, func(a, b match) int {
		return cmp.Or(a.rank-b.rank, a.master-b.master, seriesRank(a.symbol)-seriesRank(b.symbol), len(a.symbol)-len(b.symbol))
	})
	var found []Instrument
	for _, m := range matches[:max(0, min(limit, len(matches)))] {
		found = append(found, m.table.instrument(m.row))
	}
	return found, nil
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
// without its series. Among equals, seriesRank decides.
func nearest(symbol market.Symbol, tables []*table) market.Symbol {
	typed := symbol.Name()
	var best market.Symbol
	fewest, prefix := fuzzy.Tolerance(typed), ""
	if contract.MatchString(typed) {
		// A stale option chain is hundreds of misses, too many to hold each against
		// every contract.
		prefix = symbol.Exchange() + "." + typed[:1]
	}
	for _, t := range tables {
		for r := range t.rows(prefix) {
			name := r.symbol.Name()
			n := fuzzy.Edits(typed, name, fewest)
			if short := stem(name); short != name {
				n = min(n, fuzzy.Edits(typed, short, fewest))
			}
			if n < fewest || n == fewest && (best == "" || seriesRank(r.symbol) < seriesRank(best)) {
				best = r.symbol
				fewest = n
			}
		}
	}
	return best
}

// seriesRank puts an index before the funds named after it, and ordinary shares
// before the other series of one company.
func seriesRank(symbol market.Symbol) int {
	switch {
	case IsIndex(symbol):
		return 0
	case strings.HasSuffix(string(symbol), "-EQ"):
		return 1
	default:
		return 2
	}
}
