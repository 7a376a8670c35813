package faultsim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// checkBars holds each bar against the venue's trades. The totals alone would
// not show what traded in an outage being put into the bar after it.
func (r recorded) checkBars() *finding {
	lowest, highest := market.Int(basePrice(r.symbol)), market.Int(basePrice(r.symbol)+priceRange)
	for i := range r.entries {
		e := &r.entries[i]
		switch {
		case e.IsGap():
		case !slices.IsSortedFunc([]market.Decimal{lowest, e.Low, e.Open, e.High, highest}, market.Decimal.Cmp),
			e.Close.Less(e.Low), e.High.Less(e.Close):
			return found(e, "its prices are %v %v %v %v", e.Open, e.High, e.Low, e.Close)
		case e.Volume.IsZero(), e.Flags.Has(market.Late | market.Polled): // these two say that they hold other seconds' volume
		case spanOf(e).overlapsAny(r.bursts):
		default:
			if traded := r.venues.traded(r.symbol, e.Start, e.End); traded.Less(e.Volume) {
				return found(e, "only %v traded then", traded)
			}
		}
	}
	return nil
}

// checkTotal adds up the gaps, and the bars that no gap supersedes. The sum must
// be exactly what traded, but for the spans whose volume the series does not claim.
func (r recorded) checkTotal() *finding {
	var sum, late market.Decimal
	var unknown, unsure []span
	superseded := store.Forever
	var next market.Bar
	for _, e := range slices.Backward(r.entries) {
		if !e.IsGap() {
			next = e.Bar
			if e.Start < superseded {
				sum = sum.Add(e.Volume)
			}
			continue
		}
		sum, superseded = sum.Add(e.Volume), min(superseded, e.Start)
		edge := time.Second + r.clockError // a gap starts after the last bar, whose second it cut short
		if (span{e.Start, e.Start + 1}).overlapsAny(r.bursts) {
			edge += lagMax // late ticks have moved that bar on
		}
		switch newDay := market.TimeOf(dayStart.Add(midnight)); {
		case e.VolumeUnknown && r.tf > market.Second1 && r.firstStoreGap < e.End:
			// The bar that was open at a restart is rebuilt from shorter ones, which were lost.
			unsure = append(unsure, span{e.Start.Add(-r.tf.Duration()), e.End}.widened(edge))
		case e.VolumeUnknown && atGemini(r.symbol):
			unsure, unknown = append(unsure, spanOf(&e).widened(edge)), append(unknown, spanOf(&e).widened(-edge))
			if next.Flags.Has(market.Late) {
				late = late.Add(next.Volume) // it may hold trades of the gap that were on their way
			}
		case e.VolumeUnknown:
			return found(&e, "FYERS's total gives the volume of every gap")
		case !atGemini(r.symbol) && e.Start < newDay && newDay <= e.End.Add(r.clockError):
			// Only the new day's total is there to go by.
			unsure = append(unsure, span{e.Start.Add(-edge), newDay})
		}
	}
	least, most := r.tradedOutside(unsure), r.tradedOutside(unknown).Add(late)
	if sum.Less(least) || most.Less(sum) {
		return &finding{r.firstOddBar(), fmt.Sprintf("%s %v: bars and gaps add up to %v, but the venue's total is from %v to %v", r.symbol, r.tf, sum, least, most)}
	}
	return nil
}

func (r recorded) tradedOutside(spans []span) (volume market.Decimal) {
	for _, t := range r.venues.trades[r.symbol] {
		if !(span{t.Time, t.Time + 1}).overlapsAny(spans) {
			volume = volume.Add(t.Size)
		}
	}
	return volume
}

// firstOddBar guesses where a wrong total comes from.
func (r recorded) firstOddBar() market.Time {
	var from market.Time
	for _, e := range r.entries {
		if !e.IsGap() && !e.Flags.Has(market.Partial) && r.venues.traded(r.symbol, min(from, e.Start), e.End) != e.Volume {
			return e.End
		}
		from = e.End
	}
	return 0
}
