package fuzzy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/market"
)

const (
	separators  = " \t.:/-_"
	indexSeries = "INDEX"
)

// Query is what a person typed into a search.
type Query struct {
	Exchange string // "" for any

	words  []string
	joined string
}

// ParseQuery reads words in any letter case. One of the given exchanges may lead
// them, as in "NSE:SBIN", and then narrows the search.
func ParseQuery(text string, exchanges ...string) Query {
	var q Query
	text = strings.ToUpper(strings.TrimSpace(text))
	if cut := strings.IndexAny(text, ".:/ "); cut > 0 && slices.Contains(exchanges, text[:cut]) {
		q.Exchange = text[:cut]
		text = text[cut:]
	}
	q.words = wordsOf(text)
	q.joined = strings.Join(q.words, "")
	return q
}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// Matches reports whether every word is part of the symbol's name or description.
func (q Query) Matches(symbol market.Symbol, description string) bool {
	if q.Exchange != "" && q.Exchange != symbol.Exchange() {
		return false
	}
	return HasWords(symbol.Name(), description, q.words)
}

// Best returns up to limit of the matches, best first, and whether there were more.
// It reads only symbols and descriptions, so the results of several searches can be
// merged with it. To learn whether any of those was cut short, ask each for limit+1.
func Best[T any](q Query, matches []T, limit int, describe func(T) (symbol market.Symbol, description string)) (best []T, more bool) {
	type ranked struct {
		index, closeness, series, length int
		stem                             string
	}
	ranks := make([]ranked, len(matches))
	for i, match := range matches {
		symbol, description := describe(match)
		stem, series := SplitSeries(symbol.Name())
		ranks[i] = ranked{index: i, closeness: q.closeness(symbol.Name(), description), series: SeriesRank(symbol), length: len(stem)}
		if series != "" { // contracts keep their order, since the alphabet would shuffle the months
			ranks[i].stem = stem
		}
	}
	slices.SortFunc(ranks, func(a, b ranked) int {
		return cmp.Or(a.closeness-b.closeness, a.series-b.series, a.length-b.length, strings.Compare(a.stem, b.stem), a.index-b.index)
	})
	for _, r := range ranks[:max(0, min(limit, len(ranks)))] {
		best = append(best, matches[r.index])
	}
	return best, len(best) < len(matches)
}

// Names reports whether the query is what traders call an instrument, as SBIN is
// NSE.SBIN-EQ and BANKNIFTY is NSE.NIFTYBANK-INDEX, rather than only a part of it.
func (q Query) Names(symbol market.Symbol, description string) bool {
	return q.Matches(symbol, description) && q.closeness(symbol.Name(), description) <= usualName
}

// How close a name is to a query, closest first.
const (
	wholeName = iota
	usualName // what traders call it: SBIN, BANKNIFTY, or BTC for BTCUSD
	startOfName
	elsewhere
)

func (q Query) closeness(name, description string) int {
	stem, series := SplitSeries(name)
	stem = strings.Join(wordsOf(stem), "")
	switch {
	case stem+series == q.joined:
		return wholeName
	case stem == q.joined, stem == q.joined+"USD":
		return usualName
	case series == indexSeries && strings.HasSuffix(description, WithAlias("", q.joined)):
		return usualName
	case strings.HasPrefix(stem+series, q.joined):
		return startOfName
	}
	return elsewhere
}

// WithAlias returns the description of an index that a search for alias should find
// first, as BANKNIFTY should NIFTYBANK-INDEX.
func WithAlias(description, alias string) string { return description + " (" + alias + ")" }

// SplitSeries cuts SBIN-EQ into SBIN and EQ. A contract or a currency pair has no series.
func SplitSeries(name string) (stem, series string) {
	cut := strings.LastIndexByte(name, '-')
	if cut < 0 || len(name[cut+1:]) > len(indexSeries) {
		return name, ""
	}
	return name[:cut], name[cut+1:]
}

// SeriesRank is lowest for an index, which comes before the funds named after it.
// Then come ordinary shares, other series, and contracts.
func SeriesRank(symbol market.Symbol) int {
	switch _, series := SplitSeries(symbol.Name()); series {
	case indexSeries:
		return 0
	case "EQ":
		return 1
	case "":
		return 3
	}
	return 2
}
