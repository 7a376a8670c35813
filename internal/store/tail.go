package store

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// seriesID names one series.
type seriesID struct {
	Timeframe market.Timeframe `json:"timeframe"`
	Symbol    market.Symbol    `json:"symbol"`
}

func idOf(e *series.Entry) seriesID { return seriesID{Timeframe: e.Timeframe, Symbol: e.Symbol} }

func (a seriesID) compare(b seriesID) int {
	return cmp.Or(cmp.Compare(a.Timeframe, b.Timeframe), cmp.Compare(a.Symbol, b.Symbol))
}

// tail holds, in memory, what is not yet sealed: the bodies of records, end to
// end. They are only ever added to, so a copy of a slice is a snapshot.
type tail struct {
	entries map[seriesID][]byte
	events  map[stream][]byte
	bytes   int
}

func newTail() *tail {
	return &tail{entries: map[seriesID][]byte{}, events: map[stream][]byte{}}
}

func (t *tail) addEntry(id seriesID, body []byte) {
	t.entries[id] = append(t.entries[id], body...)
	t.bytes += len(body)
}

func (t *tail) addEvent(s stream, packed []byte) {
	t.events[s] = append(t.events[s], packed...)
	t.bytes += len(packed)
}

// unpack yields the entries among bodies in the order that they were added.
func unpack(symbol market.Symbol, bodies []byte) iter.Seq[series.Entry] {
	return func(yield func(series.Entry) bool) {
		for d := (decoder{rest: bodies}); len(d.rest) > 0; {
			if !yield(d.entry(symbol)) {
				return
			}
		}
	}
}

// inOrder sorts the entries of one series and keeps the first of each End.
func inOrder(entries []series.Entry) []series.Entry {
	for i := 1; i < len(entries); i++ {
		if entries[i].End <= entries[i-1].End { // which is rare
			slices.SortStableFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
			return slices.CompactFunc(entries, func(a, b series.Entry) bool { return a.End == b.End })
		}
	}
	return entries
}
