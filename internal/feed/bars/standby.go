package bars

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// backlogMax is far more ticks than a symbol has in leadMax. A standby that is
	// this far ahead takes over at once.
	backlogMax = 64

	// reviewEvery keeps the reviews of thousands of symbols together.
	reviewEvery = 100 * time.Millisecond

	// disputeShown is how long a dispute lasts before it is reported.
	disputeShown = 5 * time.Second
)

// Stall is a symbol that has traded on one of its streams, and not on this one.
type Stall struct {
	Symbol market.Symbol
	Stream Stream
}

// Standby takes in a tick of a stream that stands by for the symbol's feeder. It
// makes no bar, but it is kept for as long as the feeder has not got as far.
func (b *Builder) Standby(now Instant, t *Tick) {
	b.Advance(now)
	r := b.read(now, t)
	s := b.held(t.Symbol)
	if s == nil {
		return
	}
	if b.clock.known() && !t.Snapshot {
		b.streams[t.Stream].heard = b.clock.now()
	}
	c := s.compared()
	if c.stream != t.Stream {
		c.forget(standbySide)
		c.stream = t.Stream
		c.agreement = untested
	}
	next, isNew := b.sample(s, r, standbySide)
	if !isNew {
		return
	}
	c.note(standbySide, next)
	c.trimBacklog(func(kept *sample) bool { return c.order(kept, &next) > 0 }) // it has taken them back
	if c.agreement != disputed && c.hasBoth() && c.order(&next, &c.latest[feederSide]) > 0 {
		r.stamp = cmp.Or(r.stamp, next.time)
		b.catchUp(s) // a quiet symbol's seconds that a marker has passed must not stay open for it
		c.backlog = append(c.backlog, *r)
	}
	if len(c.backlog) == backlogMax {
		b.stalled = append(b.stalled, Stall{Symbol: s.name, Stream: s.stream})
	}
	b.scheduleReview(c)
}

// EndStandby reports that the symbol's standby no longer delivers.
func (b *Builder) EndStandby(name market.Symbol) {
	if s := b.held(name); s != nil && s.comparison != nil {
		s.comparison.forget(standbySide)
	}
}

func (s *symbol) compared() *comparison {
	if s.comparison == nil {
		s.comparison = &comparison{stream: s.stream}
	}
	return s.comparison
}

// compareFeeder is the first stage of a streamed tick, where there are several streams.
func (b *Builder) compareFeeder(r *reading) Outcome {
	s := b.held(r.symbol)
	if s == nil {
		return NoBreak
	}
	c := s.compared()
	if next, isNew := b.sample(s, r, feederSide); isNew {
		c.note(feederSide, next)
		c.trimBacklog(func(kept *sample) bool {
			if kept.total == next.total {
				c.shared = next.total
			}
			return c.order(kept, &next) <= 0
		})
		b.scheduleReview(c)
	}
	if c.reached.time != 0 && r.arrived.Mono-c.reached.arrived < leadMax && c.order(&c.latest[feederSide], &c.reached) < 0 {
		return Outdated
	}
	c.reached = sample{}
	return NoBreak
}

func (c *comparison) trimBacklog(done func(*sample) bool) {
	for i := len(c.backlog) - 1; i >= 0; i-- {
		kept := sample{time: c.backlog[i].tradedAt(), total: c.backlog[i].total}
		if done(&kept) {
			c.backlog = slices.Delete(c.backlog, i, i+1)
		}
	}
}

// sample returns the last trade that a reading shows, and whether that is news
// of its stream. A total of an earlier day counts as 0, on either stream.
func (b *Builder) sample(s *symbol, r *reading, from side) (next sample, isNew bool) {
	now := b.Clock(r.arrived)
	day := s.hours.dayOf(now)
	next = sample{time: cmp.Or(r.tradedAt(), floor(now)), total: r.total, price: r.price.OrZero(), arrived: r.arrived.Mono}
	if next.time > now.Add(aheadMax) && b.ClockIsSure() {
		next.time = floor(now)
	}
	c := s.comparison
	if day.Start > c.day || c.day.Sub(now) > futureMax { // a stream that lags may turn the clock back over midnight
		c.day = day.Start
	}
	last, other := &c.latest[from], &c.latest[from.other()]
	for _, shown := range [...]*sample{&next, last, other} {
		if shown.time <= c.day && shown.total.Known() {
			shown.total = market.Some(market.Decimal{})
		}
	}
	switch {
	case last.time == 0:
		return next, true
	case !next.total.Known() && last.total.Known():
		return next, false
	case !next.total.Known(): // an index is stamped on after the close by some brokers only
		return next, next.price != last.price || next.time != last.time && day.InSession(now)
	case next.total == last.total:
		next.time = last.time
		next.priceFirst = true
	}
	return next, next.total != last.total || next.price != last.price
}

func (b *Builder) scheduleReview(c *comparison) {
	if at := c.reviewAt(); at < b.leadDue {
		b.leadDue = min(b.leadDue, (at + reviewEvery - 1).Truncate(reviewEvery))
	}
}

func (b *Builder) reviewComparisons() {
	b.leadDue = noDeadline
	now := b.clock.present.Mono
	for _, s := range b.ordered {
		c := s.comparison
		if c == nil {
			continue
		}
		if c.reviewAt() <= now {
			heardSince := b.streams[s.stream].heard > b.clock.at(c.lead.arrived)+second
			switch stalled := c.review(now, heardSince); {
			case stalled && c.leads(standbySide):
				b.stalled = append(b.stalled, Stall{Symbol: s.name, Stream: s.stream})
			case stalled && c.latest[feederSide].arrived >= c.latest[standbySide].arrived:
				// Otherwise the standby has spoken since, and merely lacks an old trade.
				b.stalled = append(b.stalled, Stall{Symbol: s.name, Stream: c.stream})
			}
		}
		b.scheduleReview(c)
	}
}

// Handover is how a symbol's series go on after a Switch.
type Handover uint8

// The handovers.
const (
	Seamless    Handover = iota // the standby carries on, with no gap
	FromLatest                  // there is a break, which the standby's latest tick ends if it is given as a snapshot
	FromNextOne                 // there is a break, which the new stream's next tick ends
)

// Switch makes a stream the symbol's feeder. If it is the standby, and known to
// have the same numbers, the bars go on from its ticks as if it had fed them all.
func (b *Builder) Switch(now Instant, name market.Symbol, to Stream) Handover {
	b.Advance(now)
	b.keepOrder(name)
	s := b.held(name)
	if s == nil || s.stream == to {
		return FromNextOne
	}
	c, from := s.compared(), s.stream
	if c.stream != to {
		c.forget(standbySide)
		c.agreement = untested
	}
	handover := c.handover(s)
	latest := c.latest[standbySide]
	if handover == Seamless {
		s.stream = to
		b.replay(c.backlog, func(r *reading) { b.takeTick(r) })
		c.reached = c.latest[feederSide]
		c.reached.arrived = now.Mono
	} else {
		b.breakOff(s, c)
		s.stream = to
	}
	c.stream = from
	c.forget(standbySide)
	c.latest[feederSide] = latest
	b.catchUp(s)
	return handover
}

func (c *comparison) handover(s *symbol) Handover {
	streaming := s.feed == streamed || s.resuming.waiting && s.resuming.feed == streamed
	missedSome := slices.ContainsFunc(c.backlog, func(r reading) bool { return r.by == snapshot })
	switch {
	case c.latest[standbySide].time == 0 || c.lagging:
		return FromNextOne
	case !streaming || !c.hasBoth() || missedSome || c.agreement == untested || c.differs():
		return FromLatest
	}
	return Seamless
}

// differs reports whether one stream's total or price cannot follow the other's.
func (c *comparison) differs() bool {
	suspect := c.agreement == untested || !within(c.latest[feederSide].price, c.latest[standbySide].price, 3)
	return c.agreement == disputed || c.prices == conflicting || c.prices == apart && suspect
}

// breakOff ends the feeder's part of the series. If the next stream's numbers may
// be other ones, it starts from no total and no price, so the gap has no volume.
func (b *Builder) breakOff(s *symbol, c *comparison) {
	differs := c.differs()
	lastSeen := never
	if c.leads(standbySide) { // the stream may live on while this symbol has stalled
		lastSeen = s.sampled
	}
	b.interrupt(s, lastSeen)
	if s.feed != lost {
		return
	}
	if c.agreement == untested && s.countsLots() {
		s.outage.unitInDoubt = true
	}
	if differs {
		s.outage.missed = true
		s.outage.uncounted = true
		s.front = &runningTotal{seen: true}
		s.ranges.today.dayRange = dayRange{}
	}
}

// countsLots reports whether the symbol's volume should be in lots, which no broker promises.
func (s *symbol) countsLots() bool {
	segment := s.hours.schedule.Market().Segment
	return segment == calendar.Commodity || segment == calendar.Currency
}

// StreamOf returns the stream that feeds a symbol, or last did.
func (b *Builder) StreamOf(name market.Symbol) Stream {
	if s := b.symbols[name]; s != nil {
		return s.stream
	}
	return 0
}

// Dispute is a symbol in session about whose price or total two streams lastingly disagree.
type Dispute struct {
	Symbol          market.Symbol
	Feeder, Standby Stream
}

// Disputes yields those that there are just now.
func (b *Builder) Disputes(now Instant) iter.Seq[Dispute] {
	return func(yield func(Dispute) bool) {
		clock := b.Clock(now)
		for _, s := range b.ordered {
			c := s.comparison
			if c == nil || c.agreement != disputed || !c.hasBoth() || now.Mono-c.disputedAt < disputeShown {
				continue
			}
			if s.hours.dayOf(clock).InSession(clock) && !yield(Dispute{Symbol: s.name, Feeder: s.stream, Standby: c.stream}) {
				return
			}
		}
	}
}
