package bars

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// firstTradeTime is the start of 2000. Venues write "no trade yet" as the
	// start of their epoch, which is in 1970 or 1980.
	firstTradeTime market.Time = 946_684_800_000

	// opening is how long after the open the day's first tick may still come.
	opening = time.Minute
)

// Tick is the whole state of a symbol at a venue that sends a running total.
// Of the Quote, bars use Symbol, Time (the venue's stamp, or 0), Last, Volume
// (the total as sent), Open, High, Low and OpenInterest.
type Tick struct {
	market.Quote
	TradeTime market.Time // of the last trade; 0 if unknown

	Snapshot bool // the first of a subscription
	Polled   bool // a REST sample, whose Time is ignored
}

// Outcome is what a tick showed about a break in its symbol's feed.
type Outcome uint8

// The outcomes.
const (
	NoBreak       Outcome = iota // it is the symbol's first tick, or follows another
	NothingMissed                // nothing traded during the break
	Missed                       // something did, or may have
)

// Tick takes in a tick. The first one after Down, a snapshot, and the first
// after a change between polled and streamed ones are state: they make no bar,
// and what the total rose by goes into a gap. Of a symbol that was not added,
// only the stamp counts.
func (b *Builder) Tick(now Instant, t *Tick) Outcome {
	b.Advance(now)
	r := &b.reading
	*r = reading{
		symbol: t.Symbol, arrived: now, stamp: t.Time, openInterest: t.OpenInterest,
		day: dayRange{open: t.Open.OrZero(), high: t.High.OrZero(), low: t.Low.OrZero()},
	}
	if !t.Last.OrZero().IsZero() {
		r.price = t.Last
	}
	if t.TradeTime >= firstTradeTime {
		r.tradeTime = t.TradeTime
	}
	if total := t.Volume.OrZero(); total.Sign() >= 0 {
		r.total = t.Volume
	} else {
		b.setAside(b.held(t.Symbol), "total", total)
		r.price = market.Optional{}
	}
	switch {
	case t.Polled:
		b.keepOrder(t.Symbol)
		r.by = poll
		r.stamp = 0
		r.at = b.unstamped()
	case t.Snapshot:
		b.keepOrder(t.Symbol)
		b.Witness(now, t.Time)
		r.by = snapshot
	default:
		return b.judgeStamp(r)
	}
	return b.judgeJump(r)
}

// Total returns the symbol's running total for the day, cleared of the wraps,
// falls and stale values that the venue sends.
func (b *Builder) Total(name market.Symbol) market.Optional {
	s := b.symbols[name]
	if s == nil {
		return market.Optional{}
	}
	if p := s.pending; p != nil && p.field == totalField && !p.absurd {
		return market.Some(p.to) // it is believed unless the next says otherwise
	}
	if front, ok := s.front.(*runningTotal); ok {
		return front.total.value
	}
	return market.Optional{}
}

// runningTotal is the front end of a symbol whose ticks sample its last price
// and the day's total. What traded is the difference between two ticks.
type runningTotal struct {
	seen  bool // there is a state to compare the next tick with
	last  lastTrade
	total total

	provisionalUntil time.Duration   // monotonic; until then, the total rests on one reading
	undated          market.Optional // a polled total that may be of an earlier day
	unconfirmed      jump            // an absurd total that was set aside for want of evidence
}

// lastTrade is what the latest tick said of it, as sent.
type lastTrade struct {
	price, total market.Optional
	time         market.Time
}

// timeOf returns when the venue had the state that a tick shows. For a snapshot,
// that is the middle one of three times, any of which may be wrong.
func (b *Builder) timeOf(r *reading) market.Time {
	if r.by != snapshot {
		return r.at
	}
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

func (f *runningTotal) jump(b *Builder, s *symbol, r *reading) (jump, bool) {
	day := s.hours.dayOf(b.timeOf(r)).Start
	if sent, known := r.total.Get(); known && !f.isStale(r, day) {
		if isState(s, r) && f.total.halves(sent, day) {
			return jump{field: totalField, from: f.total.value.OrZero(), to: sent}, true
		}
		confirmed := f.unconfirmed.absurd && sent != f.unconfirmed.to && f.unconfirmed.confirmedBy(sent)
		if j, far := f.total.jump(sent, day); far && !confirmed {
			return j, true
		}
	}
	if r.day.sound() { // it is better evidence than the next tick
		return jump{}, false
	}
	return priceJump(f.last.price, r.price)
}

// skip leaves out a tick with a wild total, whose volume comes with the next
// one. A tick with a wild price traded at the last price.
func (f *runningTotal) skip(b *Builder, s *symbol, r *reading, j *jump) {
	if j.field == priceField {
		r.price = market.Optional{}
		f.add(b, s, r)
		return
	}
	f.unconfirmed = *j
	if isState(s, r) {
		b.lose(s, b.lastSeen(s), market.GapUpstream)
	}
}

func (f *runningTotal) add(b *Builder, s *symbol, r *reading) Outcome {
	now := b.timeOf(r)
	day := s.hours.dayOf(now).Start
	if r.by == update && f.total.day > day.Add(keepReleased) {
		f.redate(s, day)
	}
	if s.resuming.waiting && r.at != 0 {
		b.resume(s, min(r.at, b.resumeTime(s)))
	}
	b.catchUp(s)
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
	return f.addFresh(b, s, r, day)
}

// redate brings back to the given day what a snapshot with wild times dated later.
func (f *runningTotal) redate(s *symbol, day market.Time) {
	f.total.day = day
	s.ranges = dayRanges{today: datedRange{dayRange: cmp.Or(s.ranges.today.dayRange, s.ranges.earlier.dayRange), start: day}}
	s.outage.uncounted = true
}

// cannotDate reports whether a REST sample that ends an outage on a new day may
// still show the last total of the day before, whose end was missed. Only a
// change proves that a total is today's, so the outage lasts until one comes.
func (f *runningTotal) cannotDate(s *symbol, r *reading, day market.Time) bool {
	stored, known := f.total.value.Get()
	if r.by != poll || s.feed != lost || !known || day <= f.total.day || !stored.Less(r.total.OrZero()) {
		f.undated = market.Optional{}
		return false
	}
	if !f.undated.Known() {
		f.undated = r.total
	}
	return f.undated == r.total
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
	f.last.time = cmp.Or(r.tradeTime, f.last.time)
}

// standing is what a tick's total says of the tick.
type standing uint8

const (
	current   standing = iota
	overtaken          // a later tick has come before it
)

// judgeTotal compares a total of the given day with the stored one, and gives the
// stored one up if it was wrong. The volume since then is unknown, and a gap.
func (f *runningTotal) judgeTotal(b *Builder, s *symbol, r *reading, day market.Time) standing {
	sent, known := r.total.Get()
	if !known {
		return current
	}
	switch rise := f.total.rise(sent, day); {
	case rise.Sign() < 0 && isState(s, r):
		if f.total.halves(sent, day) {
			f.giveUp(b, s)
		}
	case rise.Sign() < 0 && f.total.contradict(sent, cmp.Or(r.tradeTime, r.at)):
		f.giveUp(b, s)
	case rise.Sign() < 0:
		s.sampled = r.at
		if price, priced := r.price.Get(); priced {
			b.addOvertaken(s, tradedAt(b, s, r), price, f.total.unwrap(sent))
		}
		return overtaken
	case rise.Sign() > 0 && r.arrived.Mono < f.provisionalUntil && !isState(s, r):
		f.judgeBaseline(b, s, r, rise)
	}
	return current
}

// judgeBaseline is for the first rise after a snapshot. If that would put nearly
// the whole day's volume into one bar, the snapshot may have been blank or misdated.
func (f *runningTotal) judgeBaseline(b *Builder, s *symbol, r *reading, rise market.Decimal) {
	sent, day := r.total.OrZero(), s.hours.dayOf(r.at)
	if !over(rise, 100, sent.Sub(rise)) || r.at < day.Open.Add(opening) {
		return
	}
	earlier, before := &s.ranges.earlier, f.last.total.OrZero()
	switch {
	case earlier.known() && !earlier.open.IsZero() && earlier.open != r.day.open:
		// A new open shows a new day.
	case r.day.sound() && r.day.high == r.day.low:
		// One price shows the day's first trade.
	case earlier.known() && earlier.widens(&r.day, r.price.OrZero()) && !sent.Less(before):
		b.setAside(s, "last-trade time", f.last.time)
		f.total = total{value: f.last.total, day: day.Start, raisedAt: f.total.raisedAt}
		s.ranges = dayRanges{today: datedRange{dayRange: earlier.dayRange, start: day.Start}}
	case firstTotalMax.Less(rise):
		f.giveUp(b, s)
	}
}

// giveUp forgets the stored total. A gap supersedes the bar that it went into.
func (f *runningTotal) giveUp(b *Builder, s *symbol) {
	b.setAside(s, "total", f.total.value)
	b.lose(s, f.total.raisedAt, market.GapUpstream)
	s.outage.missed = true
	s.outage.uncounted = true
	if !f.total.raisedBy.IsZero() {
		s.outage.start = floor(f.total.raisedAt)
		s.outage.retracted = f.total.raisedBy
	}
	f.total = total{}
}

// addFresh takes in a tick of the given day's trading.
func (f *runningTotal) addFresh(b *Builder, s *symbol, r *reading, day market.Time) Outcome {
	before := f.last
	f.remember(r)
	price, priced := f.last.price.Get()
	sent, counted := f.last.total.Get()
	opensDay := counted && (day > f.total.day || f.total.value.OrZero().IsZero())

	var rise market.Decimal
	if counted && r.total.Known() && (priced || sent.IsZero() || !f.total.value.Known()) {
		rise = f.total.raise(sent, day, r.at)
	}
	traded := f.last.price != before.price || f.last.total != before.total || !rise.IsZero() ||
		before.time != 0 && f.last.time != before.time

	var change rangeChange
	if s.ranges.isFresh(&r.day) {
		if !counted && r.day.open != s.ranges.today.open && b.timeOf(r) < s.hours.dayOf(day).Open.Add(opening) {
			s.ranges.today.dayRange = dayRange{} // an index has no trade time to show that it was yesterday's
		}
		var believed bool
		change, believed = s.ranges.take(&r.day, f.last)
		if !believed && counted {
			b.setAside(s, "day's range up to a high", r.day.high)
		}
	}
	if isState(s, r) {
		return f.rebase(b, s, r, rise, traded)
	}
	s.sampled = r.at

	hours := s.hours.dayOf(r.at)
	if !counted { // an index has no trades, so each tick of the session is one
		traded = traded || r.by == update && f.last.time == 0 && hours.InSession(r.at)
		opensDay = change.began && r.at < hours.Open.Add(opening)
	}
	var bar *openSecond
	if traded && priced {
		bar = b.addTrade(s, tradedAt(b, s, r), price, rise, r.by)
		bar.noteTotal(f.total.value.OrZero())
	} else {
		bar = s.openAt(r.at)
	}
	if bar == nil {
		return NoBreak
	}
	if !rise.IsZero() {
		f.total.raisedAt = bar.start
		f.total.raisedBy = rise
		f.provisionalUntil = 0
	}
	bar.openInterest = s.openInterest
	if today := &s.ranges.today.dayRange; opensDay && today.known() && !tenfold(today.high, today.low) {
		bar.takeRange(today)
	}
	for _, extreme := range []market.Decimal{change.high, change.low} {
		if !extreme.IsZero() {
			bar.stretch(extreme)
		}
	}
	return NoBreak
}

// tradedAt returns the time of a tick's trade if that second is still open, or
// else the last second of its minute if that is. Otherwise it is the time of the tick.
func tradedAt(b *Builder, s *symbol, r *reading) market.Time {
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

// rebase takes a tick as the state of a symbol whose feed was broken.
func (f *runningTotal) rebase(b *Builder, s *symbol, r *reading, rise market.Decimal, traded bool) Outcome {
	b.lose(s, b.lastSeen(s), market.GapUpstream)
	o := &s.outage
	outcome := Missed
	switch {
	case !f.seen:
		outcome = NoBreak
		o.uncounted = true
	case !rise.IsZero() || traded && f.total.value.OrZero().IsZero(): // an index has only its price
		o.missed = true
		o.volume = o.volume.Add(rise)
	case s.feed == lost && f.total.day > o.lostAt && s.hours.schedule.NextOpen(o.lostAt) < f.total.day:
		// Today's total says nothing of the session that was lost before today.
		o.missed = true
	case !o.missed:
		outcome = NothingMissed
	}
	stamp := r.stamp
	if r.by != snapshot || stamp <= 0 {
		stamp = cmp.Or(r.at, b.Clock(r.arrived))
	}
	if s.feed == unseen && !f.seen {
		s.outage = outage{start: stamp, reason: market.GapUpstream}
	}
	f.seen = true
	f.provisionalUntil = r.arrived.Mono + provisionalFor

	s.resuming = pendingResume{waiting: true, feed: r.by.feed(), stamp: stamp, mono: r.arrived.Mono}
	if b.opts.LocalClock {
		s.resuming.stamp = 0
	}
	if r.at != 0 {
		b.resume(s, r.at)
	}
	b.catchUp(s)
	return outcome
}

func (f *runningTotal) interrupt(*Builder, *symbol) {}

func (f *runningTotal) shapeGap(_ *symbol, gap *market.Gap, _ market.Time) {
	if !f.total.value.Known() {
		gap.Volume = market.Optional{}
	}
}

// save leaves out of the total what is not yet published.
func (f *runningTotal) save(s *symbol, m series.Mark) series.Mark {
	m.Day = f.total.day
	sum, known := f.total.value.Get()
	if stale := f.last.total; known && sum.IsZero() && !stale.OrZero().IsZero() {
		// The venue still sends an earlier day's total. A REST sample has no time
		// to show that, so the next run must be able to recognise the number.
		m.Total = stale
		m.Day = s.hours.schedule.Day(f.total.day - 1).Start
		return m
	}
	if !known || s.outage.uncounted && s.outage.missed {
		return m
	}
	sum = sum.Sub(s.outage.volume)
	for i := range s.open {
		if s.open[i].start >= f.total.day {
			sum = sum.Sub(s.open[i].volume)
		}
	}
	m.Total = market.Some(greater(sum, market.Decimal{})) // some of it may have traded the day before
	return m
}

func (f *runningTotal) restore(m *series.Mark) {
	f.total = total{value: m.Total, day: m.Day}
	f.seen = m.Total.Known()
}
