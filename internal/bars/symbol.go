package bars

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// flatMax is how long after a price change quiet seconds get flat bars.
const flatMax = 120 * time.Second

// symbol is all that is kept about one symbol.
type symbol struct {
	due      market.Time // the horizon at which it next needs a visit
	covered  market.Time // if not 0, later bars wait for a poll
	forgetAt market.Time // set while it is released
	name     market.Symbol
	hours    *hours
	moved    bool // it owes a mark

	// The series.
	ends      series.Ends  // the gate: every entry ends later than the one before
	closed    market.Time  // seconds that start before it are closed for good
	settled   market.Time  // the end of the last trade's second or gap; no gap starts earlier
	open      []openSecond // oldest first
	longer    intervals
	longerDue market.Time // the earliest end in longer

	// Flat bars.
	lastTraded, lastClose    market.Decimal
	flatUntil                market.Time
	streamedFrom, streamedTo market.Time

	// What was seen.
	link     link
	seenFrom market.Time // bars that start earlier are partial
	missed   market.Time // the start of the latest day whose session was not seen whole
	sampled  market.Time // when it last had a tick of its own
	outage   outage
	back     comeback

	// The venue's state.
	observed     bool // there is a state to compare the next tick with
	last         quoted
	total        total
	undated      market.Optional // a polled total that may be of an earlier day
	openInterest market.Optional
	ids          tradeIDs
}

// openSecond is a 1-second bar that can still change.
type openSecond struct {
	candle
	priceMoved bool
	tradeID    uint64 // the highest in it
}

// trade adds a trade at the given time to its second, or to the first one that
// is still open, and returns that.
func (b *Builder) trade(s *symbol, at market.Time, price, volume market.Decimal, polled bool) *openSecond {
	start, flags := floor(at), market.Flags(0)
	if start < s.closed {
		start, flags = s.closed, market.Late
		b.late++
	}
	if polled {
		flags |= market.Polled
	}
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
	bar := &s.open[i]
	bar.stretch(price)
	bar.close, bar.volume, bar.openInterest = price, bar.volume.Add(volume), s.openInterest
	bar.flags |= flags
	bar.priceMoved, s.lastTraded = bar.priceMoved || price != s.lastTraded, price
	return bar
}

// nextSecond returns the start of the next 1-second bar as things stand.
func (s *symbol) nextSecond() market.Time {
	next := never
	if len(s.open) > 0 {
		next = s.open[0].start
	}
	from, until := max(s.closed, s.streamedFrom), min(next, s.flatUntil, s.streamedTo)
	if from < until {
		day := s.hours.dayOf(from)
		if from = max(from, day.Open); from < until && day.InSession(from) {
			return from
		}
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
		for tf := market.Second5; tf < series.Timeframes; tf++ {
			s.longerDue = min(s.longerDue, s.longer.add(tf, day, &bar))
		}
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
		flat.flags, flat.openInterest = market.Flat, s.openInterest
		return flat
	}
	bar := s.open[0]
	s.open = slices.Delete(s.open, 0, 1)
	if bar.priceMoved || s.flatUntil == 0 {
		s.flatUntil = start.Add(flatMax)
	}
	s.lastClose, s.ids.published = bar.close, max(s.ids.published, bar.tradeID)
	return bar.candle
}

func (b *Builder) closeLonger(s *symbol, to market.Time) {
	if to < s.longerDue {
		return
	}
	s.longerDue = never
	for tf := market.Second5; tf < series.Timeframes; tf++ {
		switch bar := s.longer.of(tf); {
		case bar.end == 0:
		case bar.end <= to:
			b.publish(s, tf, bar)
			bar.end = 0
		default:
			s.longerDue = min(s.longerDue, bar.end)
		}
	}
}

func (b *Builder) publish(s *symbol, tf market.Timeframe, c *candle) {
	if s.partial(tf, c) {
		c.flags |= market.Partial
	}
	b.entries = append(b.entries, series.Entry{Bar: market.Bar{
		Symbol: s.name, Timeframe: tf, Flags: c.flags, Start: c.start, End: c.end,
		Open: c.open, High: c.high, Low: c.low, Close: c.close, Volume: c.volume, OpenInterest: c.openInterest,
	}})
	s.ends[tf] = c.end
	b.noteMoved(s)
}

// partial reports whether some of a bar went unseen. Of a trading day, only the
// session counts: few gateways watch an exchange all night.
func (s *symbol) partial(tf market.Timeframe, c *candle) bool {
	unseen, end := c.start < s.seenFrom, c.end
	if tf == market.Day1 {
		if day := s.hours.schedule.Day(c.start); !day.Closed {
			unseen, end = s.missed == day.Start, day.Close
		}
	}
	return unseen || s.link == lost && end > s.outage.lostAt
}

// see notes that the symbol is watched from the given time, and was not since lostAt.
func (s *symbol) see(lostAt, from market.Time) {
	s.seenFrom = from
	if day := s.hours.schedule.Day(from); lostAt < day.Close && day.Open < from {
		s.missed = day.Start
	}
}

func (b *Builder) noteMoved(s *symbol) {
	if !s.moved {
		s.moved, b.moved = true, append(b.moved, s)
	}
}
