package importer

import (
	"errors"
	"fmt"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// ErrMixedVolumes reports ticks that cannot be added up to one series.
var ErrMixedVolumes = errors.New("has ticks with running totals and ticks with sizes: import one kind, with --replace if the other is stored")

// sizesFrom is where a total made of sizes begins. The day's volume before the
// first tick is unknown, and the builder doubts a total that leaps up from nothing.
var sizesFrom = market.Int(1_000_000_000)

// sizeTotals is the running totals of the symbols whose ticks have sizes.
type sizeTotals map[market.Symbol]market.Decimal

// addUp sends a tick that has a size with the running total that the builder takes. It
// is a trade even if it is its symbol's first, so a snapshot goes before that one.
func (s sizeTotals) addUp(t tick, send func(*tick) error) error {
	// A wild time would have the builder take the made-up total for another day's.
	t.stamp = t.time
	if t.tradeTime != 0 && tickfile.DayOf(t.tradeTime) != tickfile.DayOf(t.time) {
		t.tradeTime = 0
	}
	total, begun := s[t.symbol]
	if !begun {
		total = sizesFrom
		t.total = market.Some(total)
		if err := send(&t); err != nil {
			return err
		}
	}
	s[t.symbol] = total.Add(t.size.OrZero())
	t.total = market.Some(s[t.symbol])
	return send(&t)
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
