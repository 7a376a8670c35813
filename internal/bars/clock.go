package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// aheadMax is how far ahead of the clock a stamp is believed on its own.
	aheadMax = 5 * time.Second

	// doubtMax is how long a tick stamped further ahead waits for the next one.
	doubtMax = 2 * time.Second
)

// Instant is one reading of the machine's two clocks.
type Instant struct {
	Wall market.Time   // may be wrong, and may step
	Mono time.Duration // since any fixed moment; never goes back
}

// clock is the venue's time, carried on from its newest stamp by monotonic time.
type clock struct {
	known    bool
	borrowed bool // from the local clock or a snapshot, until a stamp is believed
	base     market.Time
	since    time.Duration // the monotonic time of base
	newest   market.Time   // the latest stamp believed
	heard    market.Time   // when the stream last showed life
	present  Instant
}

func (c *clock) set(t market.Time, mono time.Duration) { c.known, c.base, c.since = true, t, mono }

func (c *clock) at(mono time.Duration) market.Time { return c.base.Add(mono - c.since) }

func (c *clock) now() market.Time { return c.at(c.present.Mono) }

func (c *clock) believe(stamp market.Time, mono time.Duration) {
	if stamp > c.newest || !c.known || c.borrowed {
		c.newest, c.borrowed = stamp, false
		c.set(stamp, mono)
	}
}

// doubt is the latest update, if it was stamped too far ahead.
type doubt struct {
	stamp   market.Time
	arrived time.Duration

	// The update itself, while it waits.
	symbol market.Symbol
	tick   Tick
	trade  Trade
}

// Clock returns the venue's time, or the local one while that is not known.
func (b *Builder) Clock(now Instant) market.Time {
	if !b.clock.known || b.opts.LocalClock {
		return now.Wall
	}
	return b.clock.at(now.Mono)
}

// hear sets the clock by the stamp of a streamed update, and returns where to
// place the update. If it returns false, the caller leaves it in b.doubt.
func (b *Builder) hear(now Instant, stamp market.Time) (at market.Time, believed bool) {
	if stamp <= 0 || b.opts.LocalClock {
		at = b.unstamped(now)
		b.clock.heard = at
		return at, true
	}
	wild := b.witness.refutes(now, stamp)
	if d := &b.doubt; !wild && d.stamp != 0 && stamp >= d.stamp.Add(-aheadMax) {
		b.clock.believe(d.stamp, d.arrived)
		b.clock.heard = d.stamp
		b.placeDoubted(d.stamp)
	}
	b.dismissDoubt()
	if wild && !b.clock.known {
		b.borrow(b.witness.stamp, b.witness.arrived)
	}
	if wild || b.clock.known && !b.clock.borrowed && stamp > b.clock.now().Add(aheadMax) {
		b.doubt.stamp, b.doubt.arrived = stamp, now.Mono
		return 0, false
	}
	b.clock.believe(stamp, now.Mono)
	b.clock.heard = b.clock.now()
	b.sweep()
	return stamp, true
}

// unstamped returns the time of something that has no stamp of its own.
func (b *Builder) unstamped(now Instant) market.Time {
	if !b.clock.known {
		b.borrow(now.Wall, now.Mono)
	}
	return b.clock.now()
}

func (b *Builder) borrow(t market.Time, mono time.Duration) {
	b.clock.set(t, mono)
	b.clock.borrowed = true
	b.sweep()
}

// stopWaiting places the symbol's doubted update, if it has one, at the clock.
// The next update can still confirm the stamp.
func (b *Builder) stopWaiting(name market.Symbol) {
	if name != "" && name == b.doubt.symbol {
		b.placeDoubted(b.clock.at(b.doubt.arrived))
	}
}

// dismissDoubt settles a doubt that nothing confirmed.
func (b *Builder) dismissDoubt() {
	b.stopWaiting(b.doubt.symbol)
	b.doubt.stamp = 0
}

func (b *Builder) placeDoubted(at market.Time) {
	d := &b.doubt
	s := b.held(d.symbol)
	d.symbol = ""
	switch {
	case s == nil:
	case b.opts.ByTrade:
		b.placeTrade(s, &d.trade, at)
	default:
		d.tick.Time = at
		b.placeTick(s, &d.tick, at)
	}
}
