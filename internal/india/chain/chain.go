// Package chain works out an option chain from quotes, instruments and a time. It has
// no clock, lock or I/O, so the same quotes give the same chains live and in a replay.
// docs/reference/options.md gives the rules.
package chain

import (
	"time"

	"github.com/tickmux/tickmux/internal/india/black"
	"github.com/tickmux/tickmux/market"
)

const year = black.DaysAYear * 24 * time.Hour

// Chain is the options of one expiry around the money. What is unknown is left out of
// its JSON.
type Chain struct {
	Symbol  market.Symbol   `json:"s"`
	Time    market.Time     `json:"ts"`
	Expiry  market.Time     `json:"expiry"`
	Spot    market.Optional `json:"spot,omitzero"`
	Forward market.Optional `json:"forward,omitzero"`
	ATM     market.Optional `json:"atm,omitzero"` // the listed strike nearest the forward
	Rows    []Row           `json:"rows"`         // by strike

	// Stale says that the feed is down, and this is the last chain from before that.
	Stale bool `json:"stale,omitzero"`
}

// Row is one strike. A leg that is not listed is zero.
type Row struct {
	Strike market.Decimal `json:"strike"`
	Call   Leg            `json:"call,omitzero"`
	Put    Leg            `json:"put,omitzero"`
}

// Leg is one option.
type Leg struct {
	Symbol       market.Symbol   `json:"s"`
	Bid          market.Optional `json:"bid,omitzero"`
	Ask          market.Optional `json:"ask,omitzero"`
	Last         market.Optional `json:"last,omitzero"`
	Volume       market.Optional `json:"volume,omitzero"`
	OpenInterest market.Optional `json:"oi,omitzero"`

	// The model's figures, in the units of black.Greeks. If IV is 0 there are none.
	IV     float64 `json:"iv,omitzero"` // per cent
	IVFrom Source  `json:"iv_from,omitzero"`
	Delta  float64 `json:"delta,omitzero"`
	Gamma  float64 `json:"gamma,omitzero"`
	Theta  float64 `json:"theta,omitzero"`
	Vega   float64 `json:"vega,omitzero"`
}

// Chain returns the window's chain at now, by the venue's clock. It changes nothing.
func (w *Window) Chain(quotes Quotes, now market.Time) Chain {
	strikes := w.held()
	c := Chain{
		Symbol: w.Request.Symbol, Time: now, Expiry: w.Expiry,
		Spot: quotes.of(w.spot).Last, Forward: w.forward(quotes, now), Rows: make([]Row, len(strikes)),
	}
	for i, s := range strikes {
		c.Rows[i].Strike = s.price
		c.Rows[i].Call.setPrices(s.call, quotes)
		c.Rows[i].Put.setPrices(s.put, quotes)
	}
	forward, ok := c.Forward.Get()
	if !ok {
		return c
	}
	c.ATM = market.Some(w.strikes[w.nearest(forward)].price)
	option := black.Option{Forward: forward.Float64(), Years: w.Expiry.Sub(now).Seconds() / year.Seconds()}
	for i, s := range strikes {
		option.Strike = s.float
		c.Rows[i].setFigures(option, quotes, now)
	}
	return c
}

func (l *Leg) setPrices(symbol market.Symbol, quotes Quotes) {
	q := quotes.of(symbol)
	l.Symbol = symbol
	l.Bid = q.Bid
	l.Ask = q.Ask
	l.Last = q.Last
	l.Volume = q.Volume
	l.OpenInterest = q.OpenInterest
}

// setFigures takes the strike's IV from a leg that is not in the money. The other
// leg's price is mostly intrinsic value, and its spread swamps the rest.
func (r *Row) setFigures(option black.Option, quotes Quotes, now market.Time) {
	for _, right := range rights {
		option.Right = right
		if option.Intrinsic() > 0 {
			continue
		}
		price, source, priced := quotes.of(r.leg(right).Symbol).price(now)
		if !priced {
			continue
		}
		if volatility, ok := option.ImpliedVolatility(price.float()); ok {
			r.setGreeks(option, volatility, source)
			return
		}
	}
}

func (r *Row) setGreeks(option black.Option, volatility float64, source Source) {
	for _, right := range rights {
		leg := r.leg(right)
		if leg.Symbol == "" {
			continue
		}
		option.Right = right
		greeks := option.Greeks(volatility)
		leg.IV = 100 * volatility
		leg.IVFrom = source
		leg.Delta = greeks.Delta
		leg.Gamma = greeks.Gamma
		leg.Theta = greeks.Theta
		leg.Vega = greeks.Vega
	}
}

var rights = [...]black.Right{black.Call, black.Put}

func (r *Row) leg(right black.Right) *Leg {
	if right == black.Call {
		return &r.Call
	}
	return &r.Put
}
