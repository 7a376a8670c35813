package store

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// scanEntries are taken from a merged series at a time.
const scanEntries = 64

// Scan is Read of many series at once, in order of end, timeframe and symbol. Its
// memory does not grow with the span. An entry lasts until the next.
func (m Merged) Scan(
	ctx context.Context, symbols []market.Symbol, timeframes []market.Timeframe, after, until market.Time,
) iter.Seq2[*series.Entry, error] {
	return func(yield func(*series.Entry, error) bool) {
		for _, r := range m {
			defer r.scans.share()()
		}
		var lanes []*lane
		for _, tf := range sortedSet(timeframes) {
			for _, symbol := range sortedSet(symbols) {
				l := &lane{}
				var stop func()
				l.pull, stop = iter.Pull2(m.runs(ctx, seriesID{Timeframe: tf, Symbol: symbol}, after, until))
				defer stop()
				lanes = append(lanes, l)
			}
		}
		if err := scanLanes(lanes, yield); err != nil {
			yield(nil, err)
		}
	}
}

// runs is Reader.runs of the merged series. One that a single gateway's provider has needs no merging, or copying.
func (m Merged) runs(ctx context.Context, id seriesID, after, until market.Time) iter.Seq2[[]series.Entry, error] {
	if readers := m.knowing(id.Symbol); len(readers) == 1 && readers[0].folder.is(Live) {
		return readers[0].runs(ctx, id, after, until)
	}
	return inChunks(m.Read(ctx, id.Symbol, id.Timeframe, after, until))
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// lane is one series of a scan.
type lane struct {
	pull func() ([]series.Entry, error, bool)
	next []series.Entry
}

// scanLanes makes one pass over the lanes for each end, since most series share theirs.
func scanLanes(lanes []*lane, yield func(*series.Entry, error) bool) (damage error) {
	for end := -Forever; end != Forever; {
		nextEnd := Forever
		for _, l := range lanes {
			if len(l.next) > 0 && l.next[0].End == end {
				if !yield(&l.next[0], nil) {
					return nil
				}
				l.next = l.next[1:]
			}
			if len(l.next) == 0 {
				var err error
				l.next, err, _ = l.pull()
				if unlessDamage(err) != nil {
					return err
				}
				damage = cmp.Or(damage, err)
			}
			if len(l.next) > 0 {
				nextEnd = min(nextEnd, l.next[0].End)
			}
		}
		end = nextEnd
	}
	return damage
}

// inChunks yields a read's entries several at a time. Its error comes with the last.
func inChunks(entries iter.Seq2[series.Entry, error]) iter.Seq2[[]series.Entry, error] {
	return func(yield func([]series.Entry, error) bool) {
		var chunk []series.Entry
		for e, err := range entries {
			if err != nil {
				yield(chunk, err)
				return
			}
			chunk = append(chunk, e)
			if len(chunk) == scanEntries {
				if !yield(chunk, nil) {
					return
				}
				chunk = chunk[:0]
			}
		}
		yield(chunk, nil)
	}
}
