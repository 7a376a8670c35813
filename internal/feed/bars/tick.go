package bars

import (
	"cmp"

	"github.com/tickmux/tickmux/market"
)

const (
	// firstTradeTime is the start of 2000. Venues write "no trade yet" as the
	// start of their epoch, which is in 1970 or 1980.
	firstTradeTime market.Time = 946_684_800_000
)

// Tick is the whole state of a symbol at a venue that sends a running total.
// Of the Quote, bars use Symbol, Time (the venue's stamp, or 0), Last, Volume
// (the total as sent), Open, High, Low and OpenInterest.
type Tick struct {
	market.Quote
	TradeTime market.Time    // of the last trade; 0 if unknown
	LastSize  market.Decimal // of the same; 0 if unknown

	Handle   Handle // optional
	Stream   Stream
	Snapshot bool // the first of a subscription
	Polled   bool // a REST sample, whose Time is ignored
}

// KnownTradeTime returns a last-trade time, or 0 if it stands for none.
func KnownTradeTime(t market.Time) market.Time {
	if t < firstTradeTime {
		return 0
	}
	return t
}

// Outcome is what a tick showed about a break in its symbol's feed.
type Outcome uint8

// The outcomes.
const (
	NoBreak       Outcome = iota // it is the symbol's first tick, or follows another
	NothingMissed                // nothing traded during the break
	Missed                       // something did, or may have
	Outdated                     // the stream that fed the symbol before had got further
)

// Tick takes in a tick. The first one after Down, a snapshot, and the first
// after a change between polled and streamed ones are state: they make no bar,
// and what the total rose by goes into a gap. Of a symbol that was not added,
// only the stamp counts.
func (b *Builder) Tick(now Instant, t *Tick) Outcome {
	b.Advance(now)
	r := b.read(now, t)
	if total := t.Volume.OrZero(); total.Sign() < 0 {
		b.setAside(b.held(t.Symbol), "total", total)
	}
	if len(b.streams) > 1 && r.by != poll && b.compareFeeder(r) == Outdated {
		return Outdated
	}
	return b.takeTick(r)
}

// read returns a tick as a reading, without the values that stand for none.
func (b *Builder) read(now Instant, t *Tick) *reading {
	if t.Handle.symbol != nil {
		b.lastFound = t.Handle.symbol
	}
	r := &b.reading
	*r = reading{}
	r.symbol = t.Symbol
	r.stream = t.Stream
	r.arrived = now
	r.stamp = t.Time
	r.lastSize = t.LastSize
	r.openInterest = t.OpenInterest
	r.day.open = t.Open.OrZero()
	r.day.high = t.High.OrZero()
	r.day.low = t.Low.OrZero()
	r.tradeTime = KnownTradeTime(t.TradeTime)
	if t.Volume.OrZero().Sign() >= 0 {
		r.total = t.Volume
		if !t.Last.OrZero().IsZero() {
			r.price = t.Last
		}
	}
	switch {
	case t.Polled:
		r.by = poll
		r.flags = market.Polled
		r.stamp = 0
	case t.Snapshot:
		r.by = snapshot
	}
	return r
}

// takeTick passes a tick of the symbol's feeder through the stages.
func (b *Builder) takeTick(r *reading) Outcome {
	switch r.by {
	case poll:
		b.keepOrder(r.symbol)
		r.at = b.unstamped()
	case snapshot:
		b.keepOrder(r.symbol)
		b.NoteStamp(r.arrived, cmp.Or(r.stamp, r.tradeTime))
		if r.stamp == 0 && r.tradeTime > b.Clock(r.arrived) {
			r.stamp = r.tradeTime // a state is no older than its last trade
		}
	case update:
		if r.stamp == 0 && b.isNewTrade(r) {
			r.stamp = r.tradeTime // some venues have no other stamp
		}
		return b.judgeStamp(r)
	}
	return b.judgeJump(r)
}

func (b *Builder) isNewTrade(r *reading) bool {
	s := b.held(r.symbol)
	if s == nil || !s.totals().seen {
		return false
	}
	last := &s.totals().last
	return r.tradeTime != last.time || r.total != last.total
}

func (s *symbol) totals() *runningTotal { return s.front.(*runningTotal) }

// Total returns the symbol's running total for the day, cleared of the wraps,
// falls and stale values that the venue sends.
func (b *Builder) Total(name market.Symbol) market.Optional {
	s := b.find(name)
	if s == nil {
		return market.Optional{}
	}
	if p := s.pending; p != nil && p.field == totalField && p.size != absurd {
		return market.Some(p.to) // it is believed unless the next says otherwise
	}
	if front, ok := s.front.(*runningTotal); ok {
		return front.total.value
	}
	return market.Optional{}
}
