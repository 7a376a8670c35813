package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/venue/fuzzy"
	"github.com/tickmux/tickmux/market"
)

// Exchanges returns the exchanges that have masters.
func Exchanges() []string { return []string{"NSE", "BSE", "MCX"} }

type match struct {
	edition *edition
	row     daily.Row
	expiry  market.Time
	strike  market.Decimal
}

func (m match) describe() (market.Symbol, string) { return symbolOf(m.row), descriptionOf(m.row) }

// Search returns up to limit instruments that have every word of the query in
// their symbol or description, best first. It opens no more masters once it has
// enough, so shares and indices come before the options on them.
func (c *Catalog) Search(ctx context.Context, text string, limit int) ([]Instrument, error) {
	query := fuzzy.ParseQuery(text, Exchanges()...)
	var matches []match
	var failure error
	for _, m := range c.masters {
		otherExchange := query.Exchange != "" && query.Exchange != m.exchange
		if otherExchange || m.class != calendar.Cash && len(matches) >= limit {
			continue
		}
		e, err := m.get(ctx, daily.Today)
		switch {
		case err == nil:
			matches = append(matches, e.matches(query)...)
		case !errors.Is(err, daily.ErrNotPublished):
			failure = cmp.Or(failure, err)
		}
	}
	if len(matches) == 0 {
		return nil, failure
	}
	best, _ := fuzzy.Best(query, matches, limit, match.describe)
	var found []Instrument
	for _, m := range best {
		found = append(found, m.edition.instrument(ctx, m.row))
	}
	return found, nil
}

// matches has each symbol once, though a master can list one twice. Contracts are in
// order of expiry and strike.
func (e *edition) matches(query fuzzy.Query) (matches []match) {
	seen := map[market.Symbol]bool{}
	for row := range e.Rows("") {
		m := match{edition: e, row: row}
		if query.Matches(m.describe()) && !seen[symbolOf(row)] {
			seen[symbolOf(row)] = true
			m.expiry = expiryOf(row)
			m.strike, _ = market.ParseDecimal(row.Field(fieldStrike)) // zero unless it is an option
			matches = append(matches, m)
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Or(cmp.Compare(a.expiry, b.expiry), a.strike.Cmp(b.strike)) })
	return matches
}

// nearest returns the listed symbol that takes the fewest edits to reach, with or
// without its series. Among equals, the series decides.
func nearest(symbol market.Symbol, editions []*edition) market.Symbol {
	typed := symbol.Name()
	prefix := ""
	if calendar.GuessSegment(symbol) != calendar.Cash && typed != "" {
		// A stale option chain is hundreds of misses, too many to hold each against
		// every contract.
		prefix = symbol.Exchange() + "." + typed[:1]
	}
	var best market.Symbol
	fewest := fuzzy.Tolerance(typed)
	for _, e := range editions {
		for row := range e.Rows(prefix) {
			listed := symbolOf(row)
			if IsIndex(listed) && row.Field(fieldRoot) == typed { // NSE.NIFTY, NSE.BANKNIFTY
				return market.Symbol(strings.Clone(string(listed)))
			}
			edits := fuzzy.Edits(typed, listed.Name(), fewest)
			if stem, series := fuzzy.SplitSeries(listed.Name()); series != "" {
				edits = min(edits, fuzzy.Edits(typed, stem, fewest))
			}
			if edits < fewest || edits == fewest && (best == "" || fuzzy.SeriesRank(listed) < fuzzy.SeriesRank(best)) {
				best = listed
				fewest = edits
			}
		}
	}
	return market.Symbol(strings.Clone(string(best)))
}
