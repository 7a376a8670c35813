package bars

import (
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// delivery is how a reading came.
type delivery uint8

const (
	update   delivery = iota // on the stream
	snapshot                 // first on the stream: the symbol's state, which may be old
	poll                     // by REST
)

// reading is a tick or a trade on its way through the stages.
type reading struct {
	symbol  market.Symbol
	by      delivery
	stream  Stream
	arrived Instant
	stamp   market.Time // the venue's; 0 if it gave none
	at      market.Time // its time, once the stamp is judged; 0 for a snapshot
	price   market.Optional
	flags   market.Flags // that its bar takes

	// If not 0, it shows that the open bars which start from then hold no unconfirmed jump.
	confirmsFrom market.Time

	// Of a tick.
	tradeTime    market.Time // 0 if unknown
	total        market.Optional
	lastSize     market.Decimal
	day          dayRange
	openInterest market.Optional

	// Of a trade.
	id   uint64 // 0 if it is in doubt
	size market.Decimal
}

// tradedAt returns the time of its last trade as the venue gave it, or else its stamp.
func (r *reading) tradedAt() market.Time {
	if r.tradeTime != 0 {
		return r.tradeTime
	}
	return r.stamp
}

// isBlank reports whether it has no price, volume or open interest.
func (r *reading) isBlank() bool {
	return !r.price.Known() && r.total.OrZero().IsZero() && !r.openInterest.Known()
}

// explains reports whether a tick's last trade is most of a rise in its total. Two
// fields then say that it was a block trade.
func (r *reading) explains(rise market.Decimal) bool {
	return r.lastSize.Sign() > 0 && !rise.Less(r.lastSize) && rise.Sub(r.lastSize).Less(r.lastSize)
}

// frontEnd turns one symbol's readings into trades for the bars. There is one
// for venues that send a running total, and one for those that send each trade.
type frontEnd interface {
	// jump returns how the reading would move the symbol's state far, or nil.
	jump(b *Builder, s *symbol, r *reading) *jump

	// add takes in a reading that is believed, skip one whose jump was contradicted,
	// and makeGap one whose jump nothing has confirmed or contradicted.
	add(b *Builder, s *symbol, r *reading) Outcome
	skip(b *Builder, s *symbol, r *reading, j *jump)
	makeGap(b *Builder, s *symbol, r *reading)

	// interrupt is told that the symbol's feed has broken.
	interrupt(b *Builder, s *symbol)

	// shapeGap adjusts the gap that ends the symbol's outage at the given time.
	shapeGap(s *symbol, gap *market.Gap, at market.Time)

	// save and restore carry its state from one run to the next.
	save(s *symbol, m *series.Mark)
	restore(m *series.Mark)
}
