package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// flatMax is how long after a price change quiet seconds get flat bars.
const flatMax = 120 * time.Second

// symbol is all that is kept about one symbol. The large fields that most ticks
// leave alone come last, which spares the cache.
type symbol struct {
	due        market.Time  // the horizon at which it next needs a visit
	covered    market.Time  // if not 0, later bars wait for a poll
	pending    *pendingJump // if not nil, its bars wait for the next reading
	comparison *comparison  // nil unless there are several streams
	forgetAt   market.Time  // set while it is released
	swept      market.Time  // it was called complete to here, so new hours give it no earlier flat bar

	// The series.
	closed      market.Time  // seconds that start before it are closed for good
	longerDue   market.Time  // the earliest end in longer
	settled     market.Time  // the end of the last trade's second or gap; no gap starts earlier
	open        []openSecond // oldest first
	publishedID uint64       // of the last trade in a published bar or gap
	moved       bool         // it owes a mark

	forgotten bool // the Builder no longer has it
	name      market.Symbol
	hours     *hours
	front     frontEnd

	// Closing early.
	tradedTo market.Time // how far its own trades show its bars to be over
	earlyTo  market.Time // how far they may close ahead of the horizon

	// Flat bars.
	lastTraded, lastClose    market.Decimal
	flatUntil                market.Time
	streamedFrom, streamedTo market.Time

	// What was seen.
	feed     feedState
	stream   Stream      // that feeds it
	unproved *jump       // the last, if its wait ended with no evidence
	seenFrom market.Time // bars that start earlier are partial
	sampled  market.Time // when it last had a tick of its own
	resuming pendingResume

	unconfirmed unconfirmedJumps

	// What the venue says of the day.
	openInterest market.Optional
	ranges       dayRanges
	markedRange  *series.DayRange // in the last mark that had one

	missed     market.Time   // the start of the latest day whose session was not seen whole
	gapEnd     market.Time   // of the last gap
	quietUntil time.Duration // monotonic; it has had a warning
	presence   presence
	outage     outage
	ends       series.Ends // every entry ends later than the one before
	longer     *intervals
}

// openSecond is a 1-second bar that can still change.
type openSecond struct {
	candle
	priceMoved bool
	opensDay   bool   // its open is the day's
	tradeID    uint64 // the last in it

	confirmsFrom market.Time // as in reading

	// The running totals of the ticks that gave its open and its close.
	firstTotal, lastTotal market.Optional
}

func (bar *openSecond) noteTotal(total market.Decimal) {
	bar.lastTotal = market.Some(total)
	if !bar.firstTotal.Known() {
		bar.firstTotal = bar.lastTotal
	}
}

// addTrade adds a trade at the given time to its second, or to the first one
// that is still open, and returns that.
func (b *Builder) addTrade(s *symbol, at market.Time, price, volume market.Decimal, flags market.Flags) *openSecond {
	start := floor(at)
	if start < s.closed {
		start = s.closed
		flags |= market.Late
		b.counts[s.stream].late++
	}
	bar := b.openSecond(s, start, price)
	bar.stretch(price)
	bar.close = price
	bar.volume = bar.volume.Add(volume)
	bar.openInterest = s.openInterest
	bar.flags |= flags
	bar.priceMoved = bar.priceMoved || price != s.lastTraded
	s.lastTraded = price
	return bar
}

// openSecond returns the open bar with the given start, which it begins at price
// if there is none.
func (b *Builder) openSecond(s *symbol, start market.Time, price market.Decimal) *openSecond {
	i := len(s.open)
	for i > 0 && s.open[i-1].start >= start {
		i--
	}
	if i == len(s.open) || s.open[i].start != start {
		b.checkCalendar(s.hours, start)
		s.open = slices.Insert(s.open, i, openSecond{candle: newCandle(start, price)})
		s.settled = max(s.settled, start+second)
		b.schedule(s)
	}
	return &s.open[i]
}

// addOvertaken puts a tick that came after a later one where its total places
// it, so that the bars are as if it had come in turn. It is too late for that
// once the bar that took its volume has closed.
func (b *Builder) addOvertaken(s *symbol, at market.Time, price, total market.Decimal, flags market.Flags) {
	i := slices.IndexFunc(s.open, func(bar openSecond) bool { return total.Less(bar.lastTotal.OrZero()) })
	if i < 0 {
		return
	}
	later := &s.open[i]
	volume := total.Sub(later.lastTotal.OrZero().Sub(later.volume))
	comesFirst := total.Less(later.firstTotal.OrZero())
	switch start := floor(at); {
	case volume.Sign() <= 0:
	case comesFirst && s.closed <= start && start < later.start:
		later.volume = later.volume.Sub(volume)
		lastTraded := s.lastTraded
		b.addTrade(s, at, price, volume, flags).noteTotal(total)
		s.lastTraded = lastTraded
	case comesFirst && !later.opensDay:
		later.open = price
		later.firstTotal = market.Some(total)
		fallthrough
	default:
		later.stretch(price)
		later.flags |= flags
	}
}

// openAt returns the latest open bar, if it is not of a second before the given time's.
func (s *symbol) openAt(at market.Time) *openSecond {
	if s.openUntil() <= floor(at) {
		return nil
	}
	return &s.open[len(s.open)-1]
}

// openUntil returns the end of the latest open second, or 0.
func (s *symbol) openUntil() market.Time {
	if len(s.open) == 0 {
		return 0
	}
	return s.open[len(s.open)-1].end
}

// nextSecond returns the start of the next 1-second bar as things stand.
func (s *symbol) nextSecond() market.Time {
	next := never
	if len(s.open) > 0 {
		next = s.open[0].start
	}
	from, until := max(s.closed, s.swept, s.streamedFrom), min(next, s.flatUntil, s.streamedTo)
	if from >= until {
		return next
	}
	day := s.hours.dayOf(from)
	if flat := day.NextOpen(from); flat < min(until, day.End) {
		return flat
	}
	return next
}

// closeTo publishes the bars of every timeframe that end by the given second.
func (b *Builder) closeTo(s *symbol, to market.Time) {
	for start := s.nextSecond(); start < to; start = s.nextSecond() {
		b.closeLonger(s, start)
		bar := s.takeSecond(start)
		day := s.hours.dayOf(start)
		if !day.InSession(start) {
			bar.flags |= market.OffSession
		}
		b.publish(s, market.Second1, &bar)
		s.longerDue = min(s.longerDue, s.longer.add(market.Second5, day, &bar))
		s.closed = bar.end
	}
	b.closeLonger(s, to)
	s.closed = max(s.closed, to)
}

// takeSecond removes and returns the oldest open second if it has the given
// start, and otherwise makes a flat one.
func (s *symbol) takeSecond(start market.Time) candle {
	if len(s.open) == 0 || s.open[0].start != start {
		flat := newCandle(start, s.lastClose)
		flat.flags = market.Flat
		flat.openInterest = s.openInterest
		return flat
	}
	bar := s.open[0]
	s.open = slices.Delete(s.open, 0, 1)
	switch {
	case bar.flags.Has(market.Unconfirmed):
		s.flatUntil = 0 // a price in doubt is not repeated
	case bar.priceMoved || s.flatUntil == 0:
		s.flatUntil = start.Add(flatMax)
	}
	s.lastClose = bar.close
	if bar.confirmsFrom != 0 {
		s.longer.confirm(bar.confirmsFrom)
	}
	if bar.tradeID != 0 {
		s.publishedID = bar.tradeID
	}
	return bar.candle
}

// closeLonger publishes the longer bars that end by the given time, in order of
// their ends and then of their timeframes.
func (b *Builder) closeLonger(s *symbol, to market.Time) {
	for s.longerDue <= to {
		end := s.longerDue
		s.longerDue = never
		if part := s.longer.of(market.Second5); part.end == end {
			s.longer.passUp(s.hours.dayOf(part.start), part)
		}
		for tf := market.Second5; tf < series.Timeframes; tf++ {
			switch bar := s.longer.of(tf); bar.end {
			case 0:
			case end:
				b.publish(s, tf, bar)
				bar.end = 0
			default:
				s.longerDue = min(s.longerDue, bar.end)
			}
		}
	}
}

func (b *Builder) publish(s *symbol, tf market.Timeframe, c *candle) {
	if s.partial(tf, c) {
		c.flags |= market.Partial
	}
	if tf == market.Day1 {
		s.finishDay(c)
	}
	b.entries = append(b.entries, series.Entry{})
	c.fill(&b.entries[len(b.entries)-1].Bar, s.name, tf)
	s.outage.powerCut.noteBar(tf, c)
	s.ends[tf] = c.end
	b.noteMoved(s)
}

// finishDay gives a daily bar what its seconds may not show.
func (s *symbol) finishDay(c *candle) {
	if day, known := s.ranges.of(c.start); known {
		if day.lone && day.jumpFrom(dayRange{high: c.high, low: c.low}, c.close) != nil {
			c.flags |= market.Unconfirmed
		}
		c.becomeDay(&day.dayRange)
	}
	if c.holds(s.unconfirmed.latest) {
		c.flags |= market.Unconfirmed
	}
	if !s.hours.schedule.Day(c.start).Closed { // which may have been learnt after its first trades
		c.flags &^= market.OffSession
	}
}

// partial reports whether some of a bar went unseen. Of a trading day, only the
// session counts: few gateways watch an exchange all night.
func (s *symbol) partial(tf market.Timeframe, c *candle) bool {
	if tf == market.Day1 {
		if day := s.hours.schedule.Day(c.start); !day.Closed {
			return s.missed == day.Start || s.lostBefore(day.Close)
		}
	}
	// New hours move the grid, and the bar before may then have taken the start of this one.
	return c.start < max(s.seenFrom, s.ends[tf]) || s.lostBefore(c.end)
}

func (s *symbol) lostBefore(t market.Time) bool { return s.feed == lost && s.outage.lostAt < t }

// see notes that the symbol is watched from the given time, and was not since lostAt.
func (s *symbol) see(lostAt, from market.Time) {
	s.seenFrom = from
	day := s.hours.schedule.Day(from)
	if day.NextOpen(max(lostAt, day.Start)) < from {
		s.missed = day.Start
	}
}

func (b *Builder) noteMoved(s *symbol) {
	if !s.moved {
		s.moved = true
		b.moved = append(b.moved, s)
	}
}
