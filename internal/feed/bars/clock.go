package bars

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// aheadMax is how far ahead of the clock a stamp is believed on its own, and
	// how near two clocks must be to agree.
	aheadMax = 5 * time.Second

	// behindMax is how far behind the clock a stamp is taken for a delayed one.
	// The worst delay in recordings of FYERS is a minute.
	behindMax = 90 * time.Second

	// A stream that is slower than the others delays the horizon by up to
	// streamLagMax, for streamLagKept after its last new stamp.
	streamLagMax  = 3 * time.Second
	streamLagKept = 5 * time.Second
)

// Instant is one reading of the machine's two clocks.
type Instant struct {
	Wall market.Time   // may be wrong, and may step
	Mono time.Duration // since any fixed moment; never goes back
}

// clockSource is what the clock was last set by.
type clockSource uint8

const (
	unset    clockSource = iota
	borrowed             // the local clock, or a stamp that nothing has confirmed
	stamped              // a stamp that is believed
)

// clock is the venue's time, carried on from its newest stamp by monotonic time.
type clock struct {
	source  clockSource
	base    market.Time
	since   time.Duration // the monotonic time of base
	lag     time.Duration // how much later base came than the quickest stamp did
	leap    sighting      // the last stamp, if it was well ahead of the clock
	leaper  market.Symbol // whose it was
	present Instant
}

func (c *clock) known() bool { return c.source != unset }

func (c *clock) at(mono time.Duration) market.Time { return c.base.Add(mono - c.since) }

func (c *clock) now() market.Time { return c.at(c.present.Mono) }

func (c *clock) set(t market.Time, mono time.Duration, source clockSource) {
	c.source = source
	c.base = t
	c.since = mono
	c.lag = 0
	c.leap = sighting{}
}

// fits reports whether a stamp that arrives now is one that the clock expects.
// A stream that has lagged may catch up at any moment.
func (c *clock) fits(stamp market.Time) bool {
	now := c.now()
	latest := now.Add(c.lag)
	if c.leap.stamp != 0 {
		latest = max(latest, c.leap.at(c.present.Mono))
	}
	return c.known() && now.Add(-behindMax) <= stamp && stamp <= latest.Add(aheadMax)
}

// follow takes in a stamp that fits. The newest sets the clock, even if that
// turns it back, so that bars wait for a stream that lags. A stamp that is more
// than stepMax ahead would close other symbols' bars too soon, so it takes two.
func (c *clock) follow(r *reading, stepMax time.Duration) {
	if c.source != stamped {
		c.set(r.stamp, c.present.Mono, stamped)
		return
	}
	if r.stamp <= c.base {
		return
	}
	lag := c.lag + c.now().Sub(r.stamp)
	leaps := lag < -stepMax
	seconded := c.leap.stamp != 0 && (r.stamp != c.leap.stamp || r.symbol != c.leaper)
	if !leaps || seconded {
		c.set(r.stamp, c.present.Mono, stamped)
		c.lag = min(max(lag, 0), behindMax)
	}
	if leaps {
		c.leap = sighting{stamp: r.stamp, mono: c.present.Mono}
		c.leaper = r.symbol
	}
}

// Stream numbers a source of ticks, from 0.
type Stream uint8

// streamClock is one stream's own evidence of the time.
type streamClock struct {
	heard  market.Time // when it last showed life
	newest sighting    // of the stamps that it has fed
}

// slowestLag returns how far the slowest stream that feeds bars is behind the clock.
func (b *Builder) slowestLag() (lag time.Duration) {
	if len(b.streams) == 1 || b.opts.LocalClock {
		return 0
	}
	now := b.clock.present.Mono
	for _, stream := range b.streams {
		if stream.newest.stamp != 0 && now-stream.newest.mono < streamLagKept {
			lag = max(lag, b.clock.now().Sub(stream.newest.at(now)))
		}
	}
	return min(lag, streamLagMax)
}

func agree(a, b market.Time) bool { return b.Add(-aheadMax) <= a && a <= b.Add(aheadMax) }

// Clock returns the venue's time, or the local one while that is not known.
func (b *Builder) Clock(now Instant) market.Time {
	if !b.clock.known() || b.opts.LocalClock {
		return now.Wall
	}
	return b.clock.at(now.Mono)
}

// ClockIsSure reports whether Clock rests on more than one reading.
func (b *Builder) ClockIsSure() bool { return b.clock.source == stamped || b.stamps.vouched }

// Future returns a time that the venue and the local clock both say is still to
// come, or false if the venue has said nothing. The less they agree, the later it is.
func (b *Builder) Future(now Instant) (market.Time, bool) {
	clock, noted := b.Clock(now), b.stamps.noted
	switch {
	case b.ClockIsSure() && agree(clock, now.Wall):
		return now.Wall.Add(2 * aheadMax), true
	case b.ClockIsSure():
		return max(clock, now.Wall).Add(futureMax), true
	}
	return max(noted.at(now.Mono), now.Wall).Add(keepReleased), noted.stamp != 0
}

// unstamped returns the time of something that has no stamp of its own.
func (b *Builder) unstamped() market.Time {
	if !b.clock.known() {
		b.clock.set(b.clock.present.Wall, b.clock.present.Mono, borrowed)
		b.sweep()
	}
	return b.clock.now()
}
