// Package tally adds up a stretch of a series so that no volume counts twice, and makes
// the one gap that stands for entries which had to be dropped.
package tally

import (
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Tally adds up the volume of a stretch of one series. A gap's volume includes
// that of the bars and gaps wholly inside it, so it takes their place.
type Tally struct {
	shares []share // of the entries that stand, leaving out those with no volume
}

// share is the volume of one entry, or of several that a trim has joined.
type share struct {
	firstStart, lastStart market.Time
	volume                market.Optional
}

// Add counts the next entry of the series.
func (t *Tally) Add(e *series.Entry) {
	added := share{firstStart: e.Start, lastStart: e.Start, volume: e.Gap().Volume}
	if e.IsGap() {
		t.shares = slices.DeleteFunc(t.shares, func(s share) bool { return s.firstStart >= e.Start })
		if slices.ContainsFunc(t.shares, func(s share) bool { return s.lastStart >= e.Start }) {
			added.volume = market.Optional{} // it supersedes an unknown part of a joined share
		}
	}
	if added.volume != market.Some(market.Decimal{}) {
		t.shares = append(t.shares, added)
	}
}

// Volume returns the sum, which is unknown if any part of it is.
func (t *Tally) Volume() market.Optional {
	sum := market.Some(market.Decimal{})
	for _, s := range t.shares {
		sum = plus(sum, s.volume)
	}
	return sum
}

// Since returns the sum of the entries that start at or after start.
func (t *Tally) Since(start market.Time) market.Optional {
	sum := market.Some(market.Decimal{})
	for _, s := range t.shares {
		if s.firstStart >= start {
			sum = plus(sum, s.volume)
		} else if s.lastStart >= start {
			return market.Optional{} // an unknown part of a joined share
		}
	}
	return sum
}

// KnownVolume returns the sum of the parts that are known.
func (t *Tally) KnownVolume() (sum market.Decimal) {
	for _, s := range t.shares {
		sum = sum.Add(s.volume.OrZero())
	}
	return sum
}

// trim bounds the memory that t takes, by joining all but its latest shares.
func (t *Tally) trim(shares int) {
	for len(t.shares) > shares {
		a, b := t.shares[0], t.shares[1]
		t.shares[1] = share{firstStart: min(a.firstStart, b.firstStart), lastStart: max(a.lastStart, b.lastStart), volume: plus(a.volume, b.volume)}
		t.shares = t.shares[1:]
	}
}

func plus(a, b market.Optional) market.Optional {
	if !a.Known() || !b.Known() {
		return market.Optional{}
	}
	return market.Some(a.OrZero().Add(b.OrZero()))
}
