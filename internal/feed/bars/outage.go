package bars

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// feedState is how a symbol's ticks are reaching us.
type feedState uint8

const (
	unseen feedState = iota // none has come yet, and there is no past
	streamed
	polled
	lost
)

func (d delivery) feed() feedState {
	if d == poll {
		return polled
	}
	return streamed
}

// outage is the span for which a symbol has been lost.
type outage struct {
	lostAt    market.Time // bars that end later are partial
	start     market.Time // of its gap
	reason    market.GapReason
	missed    bool // something traded
	volume    market.Decimal
	uncounted bool // the volume is not known

	// unitInDoubt is set if the next stream may count the volume in another unit.
	unitInDoubt bool

	// retracted is volume in the bar at start that has proved false.
	retracted market.Decimal

	// In these timeframes the open bar could not be rebuilt whole, so the gap
	// cannot say how much volume the series lacks.
	lacking [series.Timeframes]bool

	powerCut *powerCut // nil unless one began it
}

// pendingResume is the moment at which a symbol was seen again. It waits while
// the clock cannot say when that was, since a gap that ends too late would make
// every tick late.
type pendingResume struct {
	waiting bool
	feed    feedState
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
	b.clock.source = unset
	b.Advance(now)
}

// Lose is Down for some symbols only.
func (b *Builder) Lose(now Instant, names ...market.Symbol) {
	b.clock.present = now
	for _, name := range names {
		b.keepOrder(name)
		if s := b.held(name); s != nil {
			b.interrupt(s, never)
		}
	}
	b.Advance(now)
}

func (b *Builder) down() {
	b.endStampWait()
	b.stamps = stampGuard{}                     // a paused machine misses time on both of its clocks
	for _, s := range slices.Clone(b.ordered) { // a clock that is set on the way may forget some
		b.interrupt(s, never)
	}
}

// interrupt loses a symbol from its last sign of life, or from latest if that is earlier.
func (b *Builder) interrupt(s *symbol, latest market.Time) {
	if s.comparison != nil {
		s.comparison.forget(feederSide)
	}
	b.stopWaitingForJump(s)
	b.catchUp(s)
	s.front.interrupt(b, s)
	b.lose(s, min(b.lastSeen(s), latest), market.GapUpstream)
	b.schedule(s)
}

// lastSeen returns the time up to which the symbol is known to have been watched.
func (b *Builder) lastSeen(s *symbol) market.Time {
	if s.feed == polled {
		return max(s.sampled, s.covered)
	}
	return max(s.sampled, b.streams[s.stream].heard)
}

// lose begins an outage at the given time, unless one is under way.
func (b *Builder) lose(s *symbol, at market.Time, reason market.GapReason) {
	s.resuming.waiting = false
	if s.feed != streamed && s.feed != polled {
		return
	}
	at = max(at, s.seenFrom)
	s.feed = lost
	s.outage = outage{lostAt: at, start: max(s.settled, floor(at)), reason: reason}
	s.streamedTo = min(s.streamedTo, floor(at))
}

// stop gives a symbol up on purpose, and publishes its open seconds.
func (b *Builder) stop(s *symbol, reason market.GapReason) {
	b.stopWaitingForJump(s)
	if s.resuming.waiting && b.clock.known() {
		b.resume(s, b.resumeTime(s))
	}
	// The stream may have stalled unnoticed, so the gap to come starts at its last
	// sign of life, unless the market has been shut ever since.
	at := b.lastSeen(s)
	if s.feed == streamed && b.clock.now() < s.hours.schedule.NextOpen(at) {
		at = b.clock.now()
	}
	b.lose(s, at, reason)
	s.covered = 0
	if s.feed == lost {
		b.closeTo(s, floor(s.outage.start))
		b.noteMoved(s)
	}
	b.schedule(s)
}

// tryResume ends a pending resume if the clock can now place it.
func (b *Builder) tryResume(s *symbol) {
	if s.resuming.waiting && b.clock.known() && s.resuming.stamp <= b.clock.now().Add(aheadMax) {
		b.resume(s, b.resumeTime(s))
	}
}

func (b *Builder) resumeTime(s *symbol) market.Time {
	at := b.clock.at(s.resuming.mono)
	if s.resuming.stamp <= b.clock.now().Add(aheadMax) {
		at = max(at, s.resuming.stamp)
	}
	return at
}

// resume ends a symbol's outage at the given time.
func (b *Builder) resume(s *symbol, at market.Time) {
	s.covered = 0
	o := &s.outage
	switch {
	case s.feed == unseen && o.volume.IsZero():
		s.closed = max(s.closed, b.through)
		s.settled = floor(at)
		s.see(0, floor(at)+1)
	case o.missed || o.reason != market.GapUpstream:
		if s.feed == unseen {
			o.start = floor(min(o.start, at))
		}
		b.publishGap(s, at)
	}
	s.outage = outage{}
	s.carryOn(s.resuming.feed, at)
	s.resuming.waiting = false
	b.noteMoved(s)
}

func (s *symbol) carryOn(feed feedState, at market.Time) {
	s.feed = feed
	s.sampled = at
	if feed == streamed {
		s.streamedFrom = floor(at)
		s.streamedTo = never
	}
}

// publishGap ends the outage with a gap in every timeframe, after the bars that
// end before it.
func (b *Builder) publishGap(s *symbol, at market.Time) {
	o := &s.outage
	b.closeTo(s, max(floor(at), floor(o.start), floor(b.through), s.openUntil()))
	gap := market.Gap{Symbol: s.name, Start: o.start, End: max(s.closed, o.start+1, b.through+1), Reason: o.reason}
	if !o.uncounted {
		gap.Volume = market.Some(o.volume)
	}
	if o.reason == market.GapRestart {
		// A power cut may have kept this second's bar from the recording after it was
		// sent, and a client that has that bar would drop a gap that ties with it.
		gap.End = max(gap.End, s.closed+1)
	}
	s.front.shapeGap(s, &gap, at)
	first := len(b.entries)
	for tf := range series.Timeframes {
		own := gap
		own.Timeframe = tf
		own.End = max(gap.End, s.ends[tf]+1)
		if o.lacking[tf] {
			own.Volume = market.Optional{}
		}
		if !o.retracted.IsZero() {
			own.Start = s.retract(tf)
		}
		o.powerCut.supersede(&own)
		b.entries = append(b.entries, series.OfGap(own))
		s.ends[tf] = own.End
	}
	slices.SortStableFunc(b.entries[first:], func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
	s.gapEnd = s.ends[market.Second1]
	s.settled = b.entries[len(b.entries)-1].End // so that the next gap overlaps this one in no timeframe
	s.flatUntil = 0
	s.see(min(o.lostAt, s.closed), s.closed+1) // the break may begin and end within one second
}

// retract takes the outage's false volume out of a timeframe, and returns where
// its gap starts. A bar that has gone out with that volume is superseded.
func (s *symbol) retract(tf market.Timeframe) market.Time {
	o := &s.outage
	switch {
	case tf > market.Second5 && s.longer.of(market.Second5).holds(o.start):
		return o.start // it has not been passed up
	case tf > market.Second1 && s.longer.of(tf).holds(o.start):
		bar := s.longer.of(tf)
		bar.volume = greater(bar.volume.Sub(o.retracted), market.Decimal{})
		return o.start
	}
	start, _ := s.hours.schedule.Interval(tf, o.start)
	return min(o.start, max(start, s.gapEnd))
}
