package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

// coverMax is how long bars wait for a poll to cover them. After that they
// close as partial, and their trades go into a gap.
const coverMax = 5 * time.Minute

// Trade is an execution at a venue whose stamps are exact and whose ids rise.
type Trade struct {
	Symbol      market.Symbol
	Time        market.Time
	ID          uint64
	Price, Size market.Decimal
	Polled      bool // from a poll that began at the symbol's Cursor
}

// tradeIDs are the highest ids at each stage. The last two are 0 after a span
// whose trades were skipped, since a poll cannot carry on from before it.
type tradeIDs struct{ seen, counted, published uint64 }

// Trade takes in a trade, and reports whether it is new. A symbol's trades come
// oldest first. A streamed one that follows a break implies Resume.
func (b *Builder) Trade(now Instant, t *Trade) bool {
	b.Advance(now)
	s := b.held(t.Symbol)
	if s == nil || t.ID <= s.ids.seen {
		return false
	}
	s.ids.seen = t.ID
	if t.Polled {
		b.stopWaiting(t.Symbol)
		// A stream whose last words were delayed leaves the clock behind, and
		// only polls can bring it on. The local clock vouches for their stamps.
		if t.Time > b.unstamped(now).Add(aheadMax) && t.Time <= now.Wall.Add(aheadMax) && !b.opts.LocalClock {
			b.clock.set(t.Time, now.Mono)
		}
		b.placePolled(s, t, b.unstamped(now))
	} else if at, believed := b.hear(now, t.Time); believed {
		b.placeTrade(s, t, at)
	} else {
		b.doubt.symbol, b.doubt.trade = t.Symbol, *t
	}
	return true
}

// Cursor says where a poll for the symbol must begin: after the trade id or, if
// that is 0, at the time.
func (b *Builder) Cursor(now Instant, name market.Symbol) (id uint64, since market.Time) {
	s := b.symbols[name]
	if s == nil || s.link == unseen {
		return 0, b.Clock(now)
	}
	return s.ids.counted, floor(s.settled)
}

// Covered reports that a poll which was sent at asked has delivered the
// symbol's every trade up to then. After Down, its bars close only this way.
func (b *Builder) Covered(now Instant, name market.Symbol, asked Instant) {
	b.Advance(now)
	if s := b.held(name); s != nil {
		b.stopWaiting(name)
		b.unstamped(now)
		b.cover(s, b.clock.at(asked.Mono).Add(-b.opts.Grace))
	}
}

// Resume reports that the symbol's trades are being streamed. If complete, polls
// have delivered all trades from before the stream began. If not, the time since
// the break or the last poll becomes a gap of unknown volume.
func (b *Builder) Resume(now Instant, name market.Symbol, complete bool) {
	b.Advance(now)
	s := b.held(name)
	switch {
	case s == nil || s.link == streamed:
	case complete && b.clock.known && s.link != unseen:
		b.cover(s, s.closed)
		s.carryOn(streamed, b.clock.now())
		s.sampled, s.covered = s.covered, 0 // the stream may be dead already
		b.catchUp(s)
	default:
		b.skipTrades(s)
		b.catchUp(s)
	}
}

// skipTrades gives up on the trades that the symbol's stream did not bring.
func (b *Builder) skipTrades(s *symbol) {
	b.lose(s, s.covered, market.GapUpstream)
	s.outage.missed, s.outage.uncounted = true, true
	s.back = comeback{waiting: true, via: streamed, mono: b.clock.present.Mono}
}

func (b *Builder) placeTrade(s *symbol, t *Trade, at market.Time) {
	if s.link != streamed {
		if !s.back.waiting {
			b.skipTrades(s)
		}
		b.resume(s, min(at, b.comebackTime(s)))
	}
	b.catchUp(s)
	b.count(s, t, at)
}

func (b *Builder) placePolled(s *symbol, t *Trade, now market.Time) {
	b.catchUp(s)
	if s.link == unseen {
		b.cover(s, now)
	}
	switch {
	case s.ids.counted == 0 && t.Time < floor(s.settled):
		// From before the symbol was watched, or inside a gap.
	case s.link == lost && t.Time < s.closed:
		s.outage.missed, s.outage.volume = true, s.outage.volume.Add(t.Size)
		s.ids.counted = t.ID
	default:
		at := min(t.Time, now.Add(aheadMax))
		b.cover(s, at)
		b.count(s, t, at)
	}
}

func (b *Builder) count(s *symbol, t *Trade, at market.Time) {
	if n := len(s.open); n > 0 {
		at = max(at, s.open[n-1].start) // so that ids are published in order
	}
	b.trade(s, at, t.Price, t.Size, t.Polled).tradeID = t.ID
	s.ids.counted = t.ID
}

// cover notes that polls have delivered every trade before the given time.
func (b *Builder) cover(s *symbol, to market.Time) {
	b.catchUp(s)
	if s.link == streamed {
		return
	}
	if s.link != polled {
		at := s.closed
		if s.link == unseen {
			at = b.clock.now()
		}
		s.back = comeback{via: polled}
		b.resume(s, at)
	}
	s.covered = max(s.covered, s.closed, floor(to))
	b.catchUp(s)
}
