package chain

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/market"
)

// freshTrade is how long a last trade can stand in for a mid.
const freshTrade = time.Minute

var half = market.NewDecimal(5, 1)

// Quote is an instrument's latest quote.
type Quote struct {
	market.Quote
	Traded market.Time // when its last trade was made; 0 if that is not known
}

// Quotes are by symbol.
type Quotes map[market.Symbol]*Quote

// Add takes in a symbol's next quote. A quote does not say when its last trade was
// made, so that is known only once the day's volume has been seen to rise.
func (q Quotes) Add(next market.Quote) {
	held := q[next.Symbol]
	if held == nil {
		q[next.Symbol] = &Quote{Quote: next}
		return
	}
	before, known := held.Volume.Get()
	if known && before.Less(next.Volume.OrZero()) {
		held.Traded = next.Time
	}
	held.Quote = next
}

// Newest returns the latest stamp among the symbols' quotes, or 0 if there is none.
func (q Quotes) Newest(symbols []market.Symbol) market.Time {
	var newest market.Time
	for _, symbol := range symbols {
		newest = max(newest, q.of(symbol).Time)
	}
	return newest
}

var noQuote Quote

// of returns an empty quote for a symbol that has none.
func (q Quotes) of(symbol market.Symbol) *Quote { return cmp.Or(q[symbol], &noQuote) }

// Source is the price that a figure was worked out from.
type Source string

// The sources. Mid is the usual one, so it is left out of the JSON.
const (
	Mid       Source = ""
	LastTrade Source = "last"
)

// doubled is twice a price. A mid is kept so, because adding decimals is far cheaper
// than dividing them.
type doubled struct{ twice market.Decimal }

func (d doubled) decimal() market.Decimal {
	price, _ := d.twice.Mul(half) // smaller, and so in range
	return price
}

func (d doubled) float() float64 { return d.twice.Float64() / 2 }

// mid needs both sides, uncrossed.
func (q *Quote) mid() (doubled, bool) {
	bid := q.Bid.OrZero()
	ask := q.Ask.OrZero()
	return doubled{bid.Add(ask)}, bid.Sign() > 0 && !ask.Less(bid)
}

// price returns the mid, or else a fresh last trade.
func (q *Quote) price(now market.Time) (price doubled, source Source, ok bool) {
	if mid, ok := q.mid(); ok {
		return mid, Mid, true
	}
	last := q.Last.OrZero()
	return doubled{last.Add(last)}, LastTrade, last.Sign() > 0 && q.Traded != 0 && now.Sub(q.Traded) < freshTrade
}
