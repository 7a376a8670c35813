package chain

import (
	"slices"

	"github.com/tickmux/tickmux/market"
)

// parityStrikes is how many strikes the forward is the median of, so that one bad
// quote cannot move it.
const parityStrikes = 3

// forward returns what the options say that the underlying will be worth at their
// expiry or, until they do, the price of the future.
func (w *Window) forward(quotes Quotes, now market.Time) market.Optional {
	if !w.onFuture {
		if forward, ok := parityForward(w.held(), quotes); ok {
			return market.Some(forward)
		}
	}
	if price, _, ok := quotes.of(w.future).price(now); ok {
		return market.Some(price.decimal())
	}
	return market.Optional{}
}

// parity is what one strike's two mids say.
type parity struct {
	forward doubled        // strike + call - put
	gap     market.Decimal // between the mids, which is least at the money
}

// parityForward returns the median over the two-sided strikes whose mids are closest.
func parityForward(strikes []strike, quotes Quotes) (market.Decimal, bool) {
	closest := make([]parity, 0, parityStrikes+1) // in order of gap
	for _, s := range strikes {
		call, hasCall := quotes.of(s.call).mid()
		put, hasPut := quotes.of(s.put).mid()
		if !hasCall || !hasPut {
			continue
		}
		difference := call.twice.Sub(put.twice)
		closest = append(closest, parity{forward: doubled{s.price.Add(s.price).Add(difference)}, gap: difference.Abs()})
		slices.SortStableFunc(closest, func(a, b parity) int { return a.gap.Cmp(b.gap) })
		closest = closest[:min(len(closest), parityStrikes)]
	}
	if len(closest) < parityStrikes {
		return market.Decimal{}, false
	}
	slices.SortFunc(closest, func(a, b parity) int { return a.forward.twice.Cmp(b.forward.twice) })
	median := closest[parityStrikes/2].forward.decimal()
	return median, median.Sign() > 0
}
