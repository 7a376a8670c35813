package importer

import (
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// Stamps are whole seconds and an index has no total, so only a file's order says
// which of some ticks came last. Rank keeps that order. A file may begin in the
// middle of a symbol's second, so the ranks of that second are the file's own:
// Source marks them, and join fits them to those of the other files.

// tiesMax bounds the ticks that are joined at a time. No venue sends so many of
// one symbol in a second.
const tiesMax = 1000

// ranker ranks one symbol's ticks in one file, which it is given oldest first.
type ranker struct {
	source market.Time // when the file begins
	first  market.Time // the symbol's first stamp

	// Stamps run a few seconds out of order, so several seconds are counted at once.
	seconds [8]struct {
		stamp market.Time
		ticks int
	}
}

func (r *ranker) rank(t *store.Tick) {
	second := &r.seconds[int(t.Time.Sub(0)/time.Second)%len(r.seconds)]
	if second.stamp != t.Time {
		second.stamp = t.Time
		second.ticks = 0
	}
	t.Rank = second.ticks
	second.ticks++
	if t.Time == r.first {
		t.Source = r.source
	}
}

// joined yields the kept ticks without the repeats that overlapping files leave.
func joined(kept iter.Seq2[*store.Tick, error]) iter.Seq2[*store.Tick, error] {
	return func(yield func(*store.Tick, error) bool) {
		var ties []store.Tick
		flush := func() bool {
			ticks := join(ties)
			ties = ties[:0]
			for i := range ticks {
				if !yield(&ticks[i], nil) {
					return false
				}
			}
			return true
		}
		for t, err := range kept {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(ties) > 0 && (!tied(&ties[0], t) || len(ties) == tiesMax) {
				if wanted := flush(); !wanted {
					return
				}
			}
			ties = append(ties, *t)
		}
		flush()
	}
}

func tied(a, b *store.Tick) bool {
	return a.Time == b.Time && a.Symbol == b.Symbol && a.TradeTime == b.TradeTime && a.Total.OrZero() == b.Total.OrZero()
}

// join puts the runs of each Source end to end, less the ticks with which one
// ends and the next begins. It reuses the memory of ties.
func join(ties []store.Tick) []store.Tick {
	if len(ties) == 1 {
		return ties
	}
	same := func(a, b store.Tick) bool {
		a.Source = b.Source
		a.Rank = b.Rank
		return a == b
	}
	repeat := func(a, b store.Tick) bool { return same(a, b) && a.Size.OrZero().IsZero() } // equal trades are still two
	all := ties[:0]
	for len(ties) > 0 {
		n := 1
		for n < len(ties) && ties[n].Source == ties[0].Source {
			n++
		}
		run := slices.CompactFunc(ties[:n], repeat)
		ties = ties[n:]
		shared := min(len(all), len(run))
		for !slices.EqualFunc(all[len(all)-shared:], run[:shared], same) {
			shared--
		}
		all = append(all, run[shared:]...)
	}
	return all
}
