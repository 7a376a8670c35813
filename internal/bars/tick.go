package bars

import (
	"cmp"

	"github.com/tickmux/tickmux/market"
)

// Tick is the whole state of a symbol at a venue that sends a running total.
// Of the Quote, bars use Symbol, Time (the venue's stamp, or 0), Last, Volume
// (the total as sent), High, Low and OpenInterest.
type Tick struct {
	market.Quote
	TradeTime market.Time // of the last trade; 0 if unknown

	Snapshot bool // the first of a subscription
	Polled   bool // a REST sample, whose Time is ignored
}

// Outcome is what a tick showed about a break in its symbol's feed.
type Outcome uint8

// The outcomes.
const (
	NoBreak       Outcome = iota // it is the symbol's first tick, or follows another
	NothingMissed                // nothing traded during the break
	Missed                       // something did, and a gap will carry it
)

// Tick takes in a tick. The first one after Down, a snapshot, and the first
// after a change between polled and streamed ones are state: they make no bar,
// and what the total rose by goes into a gap. Symbols not added are ignored.
func (b *Builder) Tick(now Instant, t *Tick) Outcome {
	b.Advance(now)
	s := b.held(t.Symbol)
	if b.opts.ByTrade {
		if t.Time > 0 && !t.Snapshot && !t.Polled {
			b.hear(now, t.Time)
		}
		return NoBreak
	}
	var at market.Time
	believed := true
	switch {
	case t.Polled:
		b.stopWaiting(t.Symbol)
		at = b.unstamped(now)
	case t.Snapshot:
		b.witness.refutes(now, t.Time)
		b.stopWaiting(t.Symbol)
	default:
		at, believed = b.hear(now, t.Time)
	}
	if !believed {
		b.doubt.symbol, b.doubt.tick = t.Symbol, *t
	}
	if s == nil || !believed {
		return NoBreak
	}
	return b.placeTick(s, t, at)
}

// Total returns the symbol's running total for the day, cleared of the wraps,
// falls and stale values that the venue sends.
func (b *Builder) Total(name market.Symbol) market.Optional {
	if s := b.symbols[name]; s != nil {
		return s.total.value
	}
	return market.Optional{}
}

// placeTick applies a tick at the given time, which is 0 for a snapshot.
func (b *Builder) placeTick(s *symbol, t *Tick, at market.Time) Outcome {
	if s.back.waiting && at != 0 {
		b.resume(s, min(at, b.comebackTime(s)))
	}
	b.catchUp(s)
	stamp := t.Time
	if t.Polled || stamp <= 0 {
		stamp = cmp.Or(at, b.Clock(b.clock.present))
	}
	if at != 0 && s.total.day > at.Add(keepReleased) {
		s.total = total{} // it came with a snapshot whose stamp was nonsense
	}
	before, day := s.last, s.hours.dayOf(stamp).Start
	if s.cannotDate(t, day) {
		return NoBreak
	}
	change := s.observe(t, day)

	via := streamed
	if t.Polled {
		via = polled
	}
	if at == 0 || s.link != via {
		return b.rebase(s, change, comeback{true, via, stamp, b.clock.present.Mono}, at)
	}
	s.sampled = at
	if price, priced := s.last.price.Get(); change.traded && priced {
		stretchToDay(&b.trade(s, at, price, change.rise, t.Polled).candle, &before, &s.last)
	} else if n := len(s.open); n > 0 && s.open[n-1].start == floor(at) {
		s.open[n-1].openInterest = s.openInterest
		stretchToDay(&s.open[n-1].candle, &before, &s.last)
	}
	return NoBreak
}

// stretchToDay gives a bar the new high or low of the day that was set between
// two ticks, at a price which the sampled feed may never have shown.
func stretchToDay(bar *candle, before, after *quoted) {
	if !before.high.IsZero() && !after.high.IsZero() && before.high.Less(after.high) && before.day == after.day {
		bar.stretch(after.high)
	}
	if !before.low.IsZero() && !after.low.IsZero() && after.low.Less(before.low) && before.day == after.day {
		bar.stretch(after.low)
	}
}
