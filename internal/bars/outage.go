package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// link is how a symbol's ticks are reaching us.
type link uint8

const (
	unseen link = iota // none has come yet, and there is no past
	streamed
	polled
	lost
)

// outage is the span for which a symbol has been lost.
type outage struct {
	lostAt    market.Time // bars that end later are partial
	start     market.Time // of its gap
	reason    market.GapReason
	missed    bool // something traded
	volume    market.Decimal
	uncounted bool // the volume is not known

	// In these timeframes the open bar could not be rebuilt whole, so the gap
	// cannot say how much volume the series lacks.
	lacking [series.Timeframes]bool
}

// comeback is the moment at which a symbol was seen again. It waits while the
// clock cannot say when that was, since a gap that ends too late would make
// every tick late.
type comeback struct {
	waiting bool
	via     link
	stamp   market.Time
	mono    time.Duration
}

// Down reports that the stream or the polling has stopped. Every symbol is lost
// from the last sign of life until its next tick.
func (b *Builder) Down(now Instant) {
	b.clock.present = now
	b.down()
	b.Advance(now)
}

// Suspend is Down for a machine that has slept. Monotonic time may have stood
// still, so the venue's clock is unknown until its next update.
func (b *Builder) Suspend(now Instant) {
	b.down()
	b.clock.known = false
	b.Advance(now)
}

func (b *Builder) down() {
	b.dismissDoubt()
	if b.opts.ByTrade && slices.ContainsFunc(b.ordered, func(s *symbol) bool { return s.back.waiting }) {
		b.unstamped(b.clock.present) // no trade has set the clock, yet polls must know where to begin
	}
	b.witness = witness{} // a paused machine misses time on both of its clocks
	for _, s := range b.ordered {
		b.catchUp(s)
		if b.opts.ByTrade && s.link == streamed {
			s.covered = max(s.closed, floor(b.clock.heard))
		}
		b.lose(s, b.lastSeen(s), market.GapUpstream)
		b.schedule(s)
	}
}

// lastSeen returns the time up to which the symbol is known to have been watched.
func (b *Builder) lastSeen(s *symbol) market.Time {
	if s.link == polled {
		return max(s.sampled, s.covered)
	}
	return max(s.sampled, b.clock.heard)
}

// lose begins an outage at the given time, unless one is under way.
func (b *Builder) lose(s *symbol, at market.Time, reason market.GapReason) {
	s.back.waiting = false
	if s.link == streamed || s.link == polled {
		at = max(at, s.seenFrom)
		s.link, s.outage = lost, outage{lostAt: at, start: max(s.settled, floor(at)), reason: reason}
		s.streamedTo = min(s.streamedTo, floor(at))
	}
}

// stop gives a symbol up on purpose, and publishes its open seconds.
func (b *Builder) stop(s *symbol, reason market.GapReason) {
	if s.back.waiting && b.clock.known {
		b.resume(s, b.comebackTime(s))
	}
	// The stream may have stalled unnoticed, so the gap to come starts at its last
	// sign of life, unless the market has been shut ever since.
	at := b.lastSeen(s)
	if s.link == streamed && b.clock.now() < s.hours.schedule.NextOpen(at) {
		at = b.clock.now()
	}
	b.lose(s, at, reason)
	s.covered = 0
	if s.link == lost {
		b.closeTo(s, floor(s.outage.start))
		b.noteMoved(s)
	}
	b.schedule(s)
}

// rebase takes a tick as the state of a symbol whose feed was broken. The tick
// was placed at the given time, or is a snapshot if that is 0.
func (b *Builder) rebase(s *symbol, c change, back comeback, at market.Time) Outcome {
	b.lose(s, b.lastSeen(s), market.GapUpstream)
	outcome := NothingMissed
	switch counted := s.total.value.Known(); {
	case !s.observed:
		outcome, s.outage.uncounted = NoBreak, true
	case !c.rise.IsZero() || c.traded && s.total.value.OrZero().IsZero(): // an index has only its price
		outcome, s.outage.missed = Missed, true
		s.outage.volume, s.outage.uncounted = s.outage.volume.Add(c.rise), s.outage.uncounted || !counted
	case s.link == lost && s.total.day > s.outage.lostAt && s.hours.schedule.NextOpen(s.outage.lostAt) < s.total.day:
		// Today's total says nothing of the session that was lost before today.
		outcome, s.outage.missed = Missed, true
	}
	if s.link == unseen && !s.observed {
		s.outage = outage{start: back.stamp, reason: market.GapUpstream}
	}
	if b.opts.LocalClock {
		back.stamp = 0
	}
	s.observed, s.back = true, back
	if at != 0 {
		b.resume(s, at)
	}
	b.catchUp(s)
	return outcome
}

// tryResume ends the wait of a comeback if the clock can now place it.
func (b *Builder) tryResume(s *symbol) {
	if s.back.waiting && b.clock.known && s.back.stamp <= b.clock.now().Add(aheadMax) {
		b.resume(s, b.comebackTime(s))
	}
}

func (b *Builder) comebackTime(s *symbol) market.Time {
	at := b.clock.at(s.back.mono)
	if s.back.stamp <= b.clock.now().Add(aheadMax) {
		at = max(at, s.back.stamp)
	}
	return at
}

// resume ends a symbol's outage at the given time.
func (b *Builder) resume(s *symbol, at market.Time) {
	s.covered = 0
	o := &s.outage
	switch {
	case s.link == unseen && o.volume.IsZero():
		s.closed = max(s.closed, b.through)
		s.settled = floor(at)
		s.see(0, floor(at)+1)
	case o.missed || o.reason != market.GapUpstream:
		if s.link == unseen {
			o.start = floor(min(o.start, at))
		}
		b.publishGap(s, at)
	}
	s.outage = outage{}
	s.carryOn(s.back.via, at)
	s.back.waiting = false
	b.noteMoved(s)
}

func (s *symbol) carryOn(via link, at market.Time) {
	s.link, s.sampled = via, at
	if via == streamed {
		s.streamedFrom, s.streamedTo = floor(at), never
	}
}

// publishGap ends the outage with the same gap in every timeframe, after the
// bars that end before it.
func (b *Builder) publishGap(s *symbol, at market.Time) {
	o := &s.outage
	b.closeTo(s, max(floor(at), floor(o.start), floor(b.through)))
	end := max(s.closed, o.start+1, b.through+1)
	if o.reason == market.GapRestart {
		// A run that crashed may have sent this second's bar without recording it,
		// and a client that has that bar would drop a gap that ties with it.
		end = max(end, s.closed+1)
	}
	if b.opts.ByTrade && o.uncounted {
		end = max(end, at) // the second's earlier trades were not seen either
	}
	start := o.start
	if b.opts.ByTrade && start == floor(o.lostAt)+second {
		// The gap may hold trades of the last bar's second, so it reaches into
		// that bar, but not so far as to supersede it.
		start = max(o.lostAt, floor(o.lostAt)+1)
	}
	for tf := range series.Timeframes {
		gap := series.Entry{Reason: o.reason, VolumeUnknown: o.uncounted || o.lacking[tf] || !b.opts.ByTrade && !s.total.value.Known()}
		gap.Symbol, gap.Timeframe, gap.Start, gap.End = s.name, tf, start, max(end, s.ends[tf]+1)
		if !gap.VolumeUnknown {
			gap.Volume = o.volume
		}
		b.entries, s.ends[tf] = append(b.entries, gap), gap.End
	}
	if o.uncounted {
		s.ids.counted = 0
	}
	s.ids.published = s.ids.counted
	s.settled, s.flatUntil = s.ends[market.Second1], 0
	s.see(o.lostAt, s.closed+1)
}
