package fyersim

import "github.com/tickmux/tickmux/market"

// Field is a value of a tick, for Garble.
type Field int

// The fields. Times are in Unix seconds, and prices in the instrument's own units.
const (
	Last      Field = last
	Volume    Field = volume
	TradeTime Field = tradeTime
	FeedTime  Field = feedTime
	High      Field = high
	Low       Field = low
)

// Garble sends one tick with a wrong value in it. The instrument's true state
// is untouched, so its next tick puts that right.
func (v *Venue) Garble(symbol market.Symbol, field Field, value int32) {
	v.mu.Lock()
	defer v.mu.Unlock()
	in := v.mustFind(symbol)
	truth := in.state
	in.state[feedTime] = int32(v.opts.Now().Unix())
	in.state[field] = value
	v.publish(in)
	in.state = truth
}
