package faultsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// The oracle knows only the trades and the script. A series is right if no entry
// holds more than traded in it, and together they hold all that traded. Each
// allowance quotes the sentence of docs/reference/bars.md that grants it.

// clockDoubt is how far the gateway's idea of the venue's time may be off. That
// places polls and the edges of gaps, but never a streamed trade.
//
// "The venue's clock is the newest believed stamp of any update, plus the
// monotonic time since it came", and brokers stamp whole seconds. "A stream that
// lags turns it back." "From a start or a sleep until the venue's next stamp,
// polls at any venue have only the local clock."
func (s *script) clockDoubt() time.Duration { return time.Second + s.lag + s.skew }

// reach returns the span whose trades e may hold.
func (r recorded) reach(e *series.Entry) span {
	reach := spanOf(e)
	if e.IsGap() || e.Flags.Has(market.Polled) {
		reach = reach.widened(r.clockDoubt())
	}
	// A store gap has the volume of the bars that were lost, and the first of those may
	// have begun before the last gap ended: "A bar that only overlaps it stands".
	if e.Reason == market.GapStore {
		reach.start = reach.start.Add(-r.tf.Duration())
	}
	// "late: Holds a tick that came after its own bar had closed." A broker's poll is a
	// total with no time, so it "brings all that traded since the last".
	if e.Flags.Has(market.Late) || e.Flags.Has(market.Polled) && indian(r.symbol) {
		reach.start = 0
	}
	return reach
}

func (r recorded) checkEntries() *finding {
	lowest, highest := market.Int(basePrice(r.symbol)), market.Int(basePrice(r.symbol)+priceRange)
	for i := range r.entries {
		e := &r.entries[i]
		traded := r.trades.in(r.reach(e))
		if traded.volume().Less(e.Volume) {
			return found(e, "only %v traded then", traded.volume())
		}
		if e.IsGap() {
			continue
		}
		prices := [4]market.Decimal{e.Open, e.High, e.Low, e.Close}
		for _, price := range prices {
			if !slices.IsSortedFunc([]market.Decimal{lowest, e.Low, price, e.High, highest}, market.Decimal.Cmp) {
				return found(e, "its prices are %v", prices)
			}
		}
		whole := len(traded) > 0 && e.Volume == traded.volume() && !e.Flags.Has(market.Partial|market.Late|market.Polled)
		if whole && prices != traded.prices() {
			return found(e, "its prices are %v, but those of its trades %v", prices, traded.prices())
		}
	}
	return nil
}

// checkTotal is "the gaps, and the bars that they do not supersede, add up to the
// rise of the venue's total".
func (r recorded) checkTotal() *finding {
	var sum market.Decimal
	var unclaimed []span
	superseded := store.Forever
	for _, e := range slices.Backward(r.entries) {
		if e.IsGap() || e.Start < superseded {
			sum = sum.Add(e.Volume)
		}
		if !e.IsGap() {
			continue
		}
		superseded = min(superseded, e.Start)
		s, allowed := r.unclaimed(&e)
		if !allowed {
			return found(&e, "the broker's total gives its volume")
		}
		unclaimed = append(unclaimed, s)
	}
	least, most := r.trades.outside(unclaimed).volume(), r.trades.volume()
	if sum.Less(least) || most.Less(sum) {
		return &finding{r.firstOddBar(), fmt.Sprintf("%s %v: bars and gaps add up to %v, but from %v to %v traded", r.symbol, r.tf, sum, least, most)}
	}
	return nil
}

// unclaimed returns the part of a gap whose volume the series need not have. It
// is not allowed if the gap lacks a volume that could be known.
func (r recorded) unclaimed(gap *series.Entry) (s span, allowed bool) {
	reach := r.reach(gap)
	newDay := market.TimeOf(dayStart.Add(midnight))
	switch {
	case gap.VolumeUnknown && r.tf > market.Second1 && r.firstStoreGap < gap.End:
		// "Longer bars that are open at a shutdown are rebuilt from the recording. [...] If a store or
		// overflow gap took part of one, the restart gap of its timeframe has no volume."
		return span{reach.start.Add(-r.tf.Duration()), reach.end}, true
	case gap.VolumeUnknown:
		// The volume "is absent where it cannot be known, as for an index, [...] or for
		// Gemini trades that could not be fetched afterwards".
		return reach, !indian(r.symbol)
	case indian(r.symbol) && reach.start < newDay && newDay <= reach.end:
		// "A gap takes the rise or, if the day has changed, the whole total", which is the new day's.
		return span{reach.start, newDay}, true
	}
	return span{}, true
}

// firstOddBar guesses where a wrong total comes from.
func (r recorded) firstOddBar() market.Time {
	var from market.Time
	for _, e := range r.entries {
		if !e.IsGap() && !e.Flags.Has(market.Partial) && r.trades.in(span{min(from, e.Start), e.End}).volume() != e.Volume {
			return e.End
		}
		from = e.End
	}
	return 0
}
