package geminitest

import (
	"slices"

	"github.com/tickmux/tickmux/market"
)

// ladder is one side of a book, best first.
type ladder struct {
	side   market.Side
	levels []market.Level
}

type book struct{ bids, asks ladder }

func newBook() book { return book{ladder{side: market.Buy}, ladder{side: market.Sell}} }

func (b *book) ladder(side market.Side) *ladder {
	if side == market.Buy {
		return &b.bids
	}
	return &b.asks
}

func (b book) clone() book {
	b.bids.levels = slices.Clone(b.bids.levels)
	b.asks.levels = slices.Clone(b.asks.levels)
	return b
}

// rank is negative if a is the better price for a side to show, and positive if b is.
func rank(side market.Side, a, b market.Decimal) int {
	if side == market.Buy {
		return b.Cmp(a)
	}
	return a.Cmp(b)
}

func opposite(side market.Side) market.Side {
	if side == market.Buy {
		return market.Sell
	}
	return market.Buy
}

func (l *ladder) search(price market.Decimal) (int, bool) {
	return slices.BinarySearchFunc(l.levels, price, func(level market.Level, price market.Decimal) int {
		return rank(l.side, level.Price, price)
	})
}

func (l *ladder) size(price market.Decimal) market.Decimal {
	if i, found := l.search(price); found {
		return l.levels[i].Size
	}
	return market.Decimal{}
}

// set gives a price a new size, and removes it if that is 0.
func (l *ladder) set(price, size market.Decimal) {
	switch i, found := l.search(price); {
	case found && size.IsZero():
		l.levels = slices.Delete(l.levels, i, i+1)
	case found:
		l.levels[i].Size = size
	case !size.IsZero():
		l.levels = slices.Insert(l.levels, i, market.Level{Price: price, Size: size})
	}
}

func (l *ladder) add(price, size market.Decimal) { l.set(price, l.size(price).Add(size)) }

// best returns the zero Level if the side is empty.
func (l *ladder) best() market.Level {
	if len(l.levels) == 0 {
		return market.Level{}
	}
	return l.levels[0]
}

// top returns the best n levels, or all if n is negative.
func (l *ladder) top(n int) []market.Level {
	if n < 0 {
		return l.levels
	}
	return l.levels[:min(n, len(l.levels))]
}

// changesSince returns the levels that turn old into l. Deletions come last, so
// the result is unsorted, as the venue's diffs are.
func (l *ladder) changesSince(old *ladder) []market.Level {
	var changes []market.Level
	for _, level := range l.levels {
		if old.size(level.Price) != level.Size {
			changes = append(changes, level)
		}
	}
	for _, level := range old.levels {
		if _, found := l.search(level.Price); !found {
			changes = append(changes, market.Level{Price: level.Price})
		}
	}
	return changes
}
