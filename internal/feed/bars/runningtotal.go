package bars

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// opening is how long after the open the day's first tick may still come.
	opening = time.Minute

	// unseenMax is how much of a session a symbol with no total may miss with no gap,
	// if it comes back at the same price.
	unseenMax = 3 * time.Second
)

// runningTotal is the front end of a symbol whose ticks sample its last price
// and the day's total. What traded is the difference between two ticks.
type runningTotal struct {
	seen  bool // there is a state to compare the next tick with
	last  lastTrade
	total total

	provisionalUntil time.Duration   // monotonic; until then, the total rests on one reading
	undated          market.Optional // a polled total that may be of an earlier day
}

// lastTrade is what the latest tick said of it, as sent.
type lastTrade struct {
	price, total market.Optional
	time         market.Time
}

// differsFrom reports whether a tick shows another last trade.
func (t *lastTrade) differsFrom(r *reading) bool {
	return r.total.Known() && r.total != t.total || r.price.Known() && r.price != t.price ||
		t.time != 0 && r.tradeTime != 0 && r.tradeTime != t.time
}

// timeOf returns when the venue had the state that a tick shows.
func (b *Builder) timeOf(r *reading) market.Time {
	if r.by != snapshot {
		return r.at
	}
	return b.timeOfSnapshot(r)
}

// timeOfSnapshot returns the middle one of three times, any of which may be wrong.
func (b *Builder) timeOfSnapshot(r *reading) market.Time {
	now := b.Clock(r.arrived)
	stamp := now
	if r.stamp > 0 {
		stamp = r.stamp
	}
	if b.ClockIsSure() {
		return min(median(stamp, r.tradeTime, now), now.Add(aheadMax))
	}
	return median(stamp, r.tradeTime, now)
}

// isStale reports whether a tick of the given day still shows an earlier day's total.
func (f *runningTotal) isStale(r *reading, day market.Time) bool {
	tradeTime := r.tradeTime
	if tradeTime == 0 && !r.total.OrZero().IsZero() && r.total == f.last.total {
		tradeTime = f.last.time // a REST sample of the same total is as old
	}
	if tradeTime != 0 {
		return tradeTime <= day
	}
	return day > f.total.day && !r.total.OrZero().IsZero() && r.total == f.total.value
}

// isState reports whether a tick follows a break, so that it makes no bar.
func isState(s *symbol, r *reading) bool { return r.by == snapshot || s.feed != r.by.feed() }

func (f *runningTotal) jump(b *Builder, s *symbol, r *reading) *jump {
	day := s.hours.dayOf(b.timeOf(r)).Start
	stale := f.isStale(r, day)
	if r.total.Known() && !stale {
		if j := f.totalJump(s, r, day); j != nil {
			return j
		}
	}
	if !r.day.sound() { // a sound range is better evidence of the price than the next tick
		return priceJump(f.last.price, r.price)
	}
	today, _ := s.ranges.of(day)
	if r.day == today.dayRange || stale || isState(s, r) || !s.ranges.isFresh(&r.day) || !r.price.Known() {
		return nil
	}
	return r.day.jumpFrom(today.dayRange, r.price.OrZero())
}

func (f *runningTotal) totalJump(s *symbol, r *reading, day market.Time) *jump {
	sent := r.total.OrZero()
	j := f.total.jump(sent, day)
	switch {
	case j != nil && r.explains(j.to.Sub(j.from)):
		return nil
	case !isState(s, r) || j != nil && j.size == absurd:
		return j
	case f.total.halves(sent, day):
		return &jump{field: totalField, from: f.total.value.OrZero(), to: sent}
	case j != nil && j.size == large: // which is nothing unusual after a break
		j.size = modest
		return j
	}
	return nil
}

// skip leaves out a tick with a wild total, whose volume comes with the next
// one. Any other wild value is left out of its tick.
func (f *runningTotal) skip(b *Builder, s *symbol, r *reading, j *jump) {
	switch j.field {
	case totalField:
		if isState(s, r) {
			b.lose(s, b.lastSeen(s), market.GapUpstream)
		}
		return
	case priceField:
		r.price = market.Optional{}
	case highField:
		r.day.high = j.from
	case lowField:
		r.day.low = j.from
	}
	f.add(b, s, r)
}

// makeGap loses the symbol until a tick shows what did trade.
func (f *runningTotal) makeGap(b *Builder, s *symbol, r *reading) {
	b.lose(s, cmp.Or(r.at, s.sampled), market.GapUpstream)
	s.outage.missed = true
}

func (f *runningTotal) add(b *Builder, s *symbol, r *reading) Outcome {
	now := b.timeOf(r)
	day := s.hours.dayOf(now).Start
	if r.by == update && f.total.day > now.Add(futureMax) {
		f.redate(s, day)
	}
	if isState(s, r) || s.closed < max(b.horizon, s.earlyTo) {
		if s.resuming.waiting && r.at != 0 {
			b.resume(s, min(r.at, b.resumeTime(s)))
		}
		b.catchUp(s)
	}
	if r.tradeTime > now.Add(aheadMax) && (r.by != snapshot || b.ClockIsSure() || r.tradeTime > r.stamp.Add(aheadMax)) {
		b.setAside(s, "last-trade time", r.tradeTime)
		r.tradeTime = 0
	}
	if r.openInterest.Known() {
		s.openInterest = r.openInterest
	}
	if f.cannotDate(s, r, day) {
		return NoBreak
	}
	if f.isStale(r, day) || day < f.total.day {
		return f.addStale(b, s, r, day)
	}
	s.ranges.turnTo(day)
	if price, known := r.price.Get(); known && s.ranges.isFresh(&r.day) && r.day.excludes(price) {
		b.setAside(s, "price", price)
		r.price = market.Optional{}
	}
	if f.judgeTotal(b, s, r, day) == overtaken {
		return NoBreak
	}
	outcome := f.addFresh(b, s, r, day)
	b.closeByStamp(s, r)
	return outcome
}

// addStale takes in a tick that shows no trade today.
func (f *runningTotal) addStale(b *Builder, s *symbol, r *reading, day market.Time) Outcome {
	if day <= f.total.day && !f.total.value.OrZero().IsZero() && r.tradeTime != 0 || day < f.total.day && r.by == snapshot {
		b.setAside(s, "last-trade time", cmp.Or(r.tradeTime, r.stamp))
		f.skip(b, s, r, &jump{field: totalField})
		return NoBreak
	}
	dated := r.tradeTime != 0 || f.last.time != 0
	f.remember(r)
	s.ranges.turnTo(max(day, f.total.day))
	s.ranges.markStale(r.day, s.hours.schedule.Day(min(f.last.time, day-1)).Start)
	if dated && f.last.total.Known() {
		f.total.raise(market.Decimal{}, day, r.at)
	}
	if isState(s, r) {
		return f.rebase(b, s, r, market.Decimal{}, false)
	}
	s.sampled = r.at
	return NoBreak
}

// remember keeps what a tick says of the last trade.
func (f *runningTotal) remember(r *reading) {
	if r.price.Known() {
		f.last.price = r.price
	}
	if r.total.Known() {
		f.last.total = r.total
	}
	if r.tradeTime != 0 {
		f.last.time = r.tradeTime
	}
}

// addFresh takes in a tick of the given day's trading.
func (f *runningTotal) addFresh(b *Builder, s *symbol, r *reading, day market.Time) Outcome {
	traded := f.last.differsFrom(r)
	f.remember(r)
	price, priced := f.last.price.Get()
	sent, counted := f.last.total.Get()
	opensDay := counted && (day > f.total.day || f.total.value.OrZero().IsZero())

	var rise market.Decimal
	if counted && r.total.Known() && (priced || sent.IsZero() || !f.total.value.Known()) {
		rise = f.total.raise(sent, day, r.at)
	}
	traded = traded || !rise.IsZero()

	var change rangeChange
	if s.ranges.isFresh(&r.day) {
		if !counted && r.day.open != s.ranges.today.open && b.timeOf(r) < s.hours.dayOf(day).Open.Add(opening) {
			s.ranges.today.dayRange = dayRange{} // an index has no trade time to show that it was yesterday's
		}
		var refuted dayRange
		change, refuted = s.ranges.take(&r.day, f.last)
		switch today := &s.ranges.today; {
		case isState(s, r):
			today.lone = today.lone || change != rangeChange{}
		case today.lone && traded:
			today.lone = r.day != today.dayRange
		}
		if counted && refuted.known() {
			b.setAside(s, "day's range up to a high", refuted.high)
		}
	}
	if isState(s, r) {
		return f.rebase(b, s, r, rise, traded)
	}
	s.sampled = r.at

	if !counted { // an index has no trades, so each tick of the session is one
		hours := s.hours.dayOf(r.at)
		traded = traded || r.by == update && f.last.time == 0 && hours.InSession(r.at)
		opensDay = change.began && r.at < hours.Open.Add(opening)
	}
	var bar *openSecond
	if traded && priced {
		bar = b.addTrade(s, placeTrade(b, s, r), price, rise, r.flags)
		bar.noteTotal(f.total.value.OrZero())
	} else {
		bar = s.openAt(r.at)
	}
	if traded || r.tradeTime != 0 {
		b.noteLaterTrade(s, r)
	}
	if bar == nil {
		return NoBreak
	}
	bar.flags |= r.flags & market.Unconfirmed
	bar.confirmsFrom = cmp.Or(r.confirmsFrom, bar.confirmsFrom)
	if !rise.IsZero() {
		f.total.raisedAt = bar.start
		f.total.raisedBy = rise
		f.provisionalUntil = 0
	}
	bar.openInterest = s.openInterest
	if today := &s.ranges.today.dayRange; opensDay && today.known() && !tenfold(today.high, today.low) {
		bar.takeRange(today)
	}
	if !change.high.IsZero() {
		bar.stretch(change.high)
	}
	if !change.low.IsZero() {
		bar.stretch(change.low)
	}
	return NoBreak
}

// placeTrade returns the time of a tick's trade if that second is still open, or
// else the last second of its minute if that is. Otherwise it is the time of the tick.
func placeTrade(b *Builder, s *symbol, r *reading) market.Time {
	if r.by != update || b.opts.LocalClock || r.tradeTime < r.at.Add(-aheadMax) {
		return r.at
	}
	openFrom := max(s.closed, s.streamedFrom)
	if r.tradeTime >= openFrom {
		return r.tradeTime
	}
	if _, end := s.hours.dayOf(r.tradeTime).Interval(market.Minute1, r.tradeTime); openFrom < end {
		return min(r.at, end-second)
	}
	return r.at
}

func (f *runningTotal) interrupt(*Builder, *symbol) {}

func (f *runningTotal) shapeGap(_ *symbol, gap *market.Gap, _ market.Time) {
	if !f.total.value.Known() {
		gap.Volume = market.Optional{}
	}
}

// save leaves out of the total what is not yet published.
func (f *runningTotal) save(s *symbol, m *series.Mark) {
	m.Day = f.total.day
	sum, known := f.total.value.Get()
	if stale := f.last.total; known && sum.IsZero() && !stale.OrZero().IsZero() {
		// The venue still sends an earlier day's total. A REST sample has no time
		// to show that, so the next run must be able to recognise the number.
		m.Total = stale
		m.Day = s.hours.schedule.Day(f.total.day - 1).Start
		return
	}
	if !known || s.outage.uncounted && s.outage.missed {
		return
	}
	sum = sum.Sub(s.outage.volume)
	for i := range s.open {
		if s.open[i].start >= f.total.day {
			sum = sum.Sub(s.open[i].volume)
		}
	}
	m.Total = market.Some(greater(sum, market.Decimal{})) // some of it may have traded the day before
}

func (f *runningTotal) restore(m *series.Mark) {
	f.total = total{value: m.Total, day: m.Day}
	f.seen = m.Total.Known()
}
