package bars

import "github.com/tickmux/tickmux/market"

// The venue's totals have 32 bits. A fall of more than half their range is a wrap.
var wrapSize, wrapFall = market.Int(1 << 32), market.Int(1 << 31)

// total is the volume of one day so far, which never falls.
type total struct {
	value market.Optional
	day   market.Time // its start
}

// raise takes in a total as sent on the given day, and returns the volume that
// it adds.
func (t *total) raise(sent market.Decimal, day market.Time) (rise market.Decimal) {
	stored, known := t.value.Get()
	switch {
	case !known:
		*t = total{market.Some(sent), day}
	case day > t.day:
		*t, rise = total{market.Some(sent), day}, sent
	case day == t.day:
		for wraps := 0; wraps < wrapsMax && wrapFall.Less(stored.Sub(sent)); wraps++ {
			sent = sent.Add(wrapSize)
		}
		if stored.Less(sent) {
			t.value, rise = market.Some(sent), sent.Sub(stored)
		}
	}
	return rise
}

// wrapsMax is far more than any day has, and bounds the work for a nonsense total.
const wrapsMax = 64

// quoted is what the latest tick said, as sent.
type quoted struct {
	price, volume market.Optional
	tradeTime     market.Time
	high, low     market.Decimal // of day; 0 if unknown
	day           market.Time
}

// change is how a tick differs from the one before.
type change struct {
	traded bool
	rise   market.Decimal // of the total
}

// cannotDate reports whether a REST sample that ends an outage on a new day may
// still show the last total of the day before, whose end was missed. Only a
// change proves that a total is today's, so the outage lasts until one comes.
func (s *symbol) cannotDate(t *Tick, day market.Time) bool {
	stored, known := s.total.value.Get()
	if !t.Polled || s.link != lost || !known || day <= s.total.day || !stored.Less(t.Volume.OrZero()) {
		s.undated = market.Optional{}
		return false
	}
	if !s.undated.Known() {
		s.undated = t.Volume
	}
	return s.undated == t.Volume
}

// observe updates the symbol's state from a tick of the given day.
func (s *symbol) observe(t *Tick, day market.Time) (c change) {
	if t.OpenInterest.Known() {
		s.openInterest = t.OpenInterest
	}
	before := s.last
	now := &s.last
	if !t.Last.OrZero().IsZero() {
		now.price = t.Last
	}
	if t.Volume.Known() && t.Volume.OrZero().Sign() >= 0 {
		now.volume = t.Volume
	}
	if t.TradeTime > 0 {
		now.tradeTime = t.TradeTime
	}
	differs := now.price != before.price || now.volume != before.volume

	sent, counted := now.volume.Get()
	tradeTime := t.TradeTime
	if tradeTime <= 0 && !sent.IsZero() && now.volume == before.volume {
		tradeTime = now.tradeTime // a REST sample of the same total is as old
	}
	switch {
	case tradeTime > 0 && tradeTime <= day:
		// The total is stale: nothing has traded today.
		if counted {
			s.total.raise(market.Decimal{}, day)
		}
		return c
	case tradeTime <= 0 && day > s.total.day && !sent.IsZero() && now.volume == s.total.value:
		// With no trade time to go by, an unchanged total is still yesterday's.
		return c
	case counted && (now.price.Known() || sent.IsZero() || !s.total.value.Known()):
		c.rise = s.total.raise(sent, day)
	}
	now.high, now.low, now.day = t.High.OrZero(), t.Low.OrZero(), day
	c.traded = differs || !c.rise.IsZero() || before.tradeTime != 0 && now.tradeTime != before.tradeTime
	return c
}
