package importer

import (
	"errors"
	"fmt"
	"iter"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// ErrMixedVolumes reports ticks that cannot be added up to one series.
var ErrMixedVolumes = errors.New("has ticks with running totals and ticks with sizes: import one kind, with --replace if the other is stored")

// sizesFrom is where a total made of sizes begins. The day's volume before the
// first tick is unknown, and the builder doubts a total that leaps up from nothing.
var sizesFrom = market.Int(1_000_000_000)

// withTotals gives each tick that has a size the running total that the builder takes.
// Such a tick is a trade even if it is its symbol's first, so a snapshot goes before that one.
func withTotals(ticks iter.Seq2[*tick, error]) iter.Seq2[*tick, error] {
	return func(yield func(*tick, error) bool) {
		totals := map[market.Symbol]market.Decimal{}
		var totalled tick
		for t, err := range ticks {
			if err != nil || !t.size.Known() {
				if !yield(t, err) {
					return
				}
				continue
			}
			totalled = *t
			total, begun := totals[t.symbol]
			if !begun {
				total = sizesFrom
				totalled.total = market.Some(total)
				if !yield(&totalled, nil) {
					return
				}
			}
			total = total.Add(t.size.OrZero())
			totals[t.symbol] = total
			totalled.total = market.Some(total)
			if !yield(&totalled, nil) {
				return
			}
		}
	}
}

// volumeKinds is what a day's symbols have: true for sizes, and false for totals.
type volumeKinds map[market.Symbol]bool

func (k volumeKinds) check(t *tick) error {
	if !t.size.Known() && !t.total.Known() {
		return nil
	}
	sized, seen := k[t.symbol]
	if !seen {
		k[t.symbol] = t.size.Known()
	} else if sized != t.size.Known() {
		return fmt.Errorf("%s %w", symbolDay{symbol: t.symbol, day: tickfile.DayOf(t.time)}, ErrMixedVolumes)
	}
	return nil
}
