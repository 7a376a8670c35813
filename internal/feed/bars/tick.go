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

	// unseenMax is how much of a session a symbol with no total may miss with no gap,
	// if it comes back at the same price.
	unseenMax = 3 * time.Second
)

// Tick is the whole state of a symbol at a venue that sends a running total.
// Of the Quote, bars use Symbol, Time (the venue's stamp, or 0), Last, Volume
// (the total as sent), Open, High, Low and OpenInterest.
type Tick struct {
	market.Quote
	TradeTime market.Time    // of the last trade; 0 if unknown
	LastSize  market.Decimal // of the same; 0 if unknown

	Stream   Stream
	Snapshot bool // the first of a subscription
	Polled   bool // a REST sample, whose Time is ignored
}

// KnownTradeTime returns a last-trade time, or 0 if it stands for none.
func KnownTradeTime(t market.Time) market.Time {
	if t < firstTradeTime {
		return 0
	}
	return t
}

// Outcome is what a tick showed about a break in its symbol's feed.
type Outcome uint8

// The outcomes.
const (
	NoBreak       Outcome = iota // it is the symbol's first tick, or follows another
	NothingMissed                // nothing traded during the break
	Missed                       // something did, or may have
	Outdated                     // the stream that fed the symbol before had got further
)

// Tick takes in a tick. The first one after Down, a snapshot, and the first
// after a change between polled and streamed ones are state: they make no bar,
// and what the total rose by goes into a gap. Of a symbol that was not added,
// only the stamp counts.
func (b *Builder) Tick(now Instant, t *Tick) Outcome {
	b.Advance(now)
	r := b.read(now, t)
	if total := t.Volume.OrZero(); total.Sign() < 0 {
		b.setAside(b.held(t.Symbol), "total", total)
	}
	if len(b.streams) > 1 && r.by != poll && b.compareFeeder(r) == Outdated {
		return Outdated
	}
	return b.takeTick(r)
}

// read returns a tick as a reading, without the values that stand for none.
func (b *Builder) read(now Instant, t *Tick) *reading {
	r := &b.reading
	*r = reading{
		symbol: t.Symbol, stream: t.Stream, arrived: now, stamp: t.Time, lastSize: t.LastSize, openInterest: t.OpenInterest,
		day: dayRange{open: t.Open.OrZero(), high: t.High.OrZero(), low: t.Low.OrZero()},
	}
	r.tradeTime = KnownTradeTime(t.TradeTime)
	if t.Volume.OrZero().Sign() >= 0 {
		r.total = t.Volume
		if !t.Last.OrZero().IsZero() {
			r.price = t.Last
		}
	}
	switch {
	case t.Polled:
		r.by = poll
		r.stamp = 0
	case t.Snapshot:
		r.by = snapshot
	}
	return r
}

// takeTick passes a tick of the symbol's feeder through the stages.
func (b *Builder) takeTick(r *reading) Outcome {
	switch r.by {
	case poll:
		b.keepOrder(r.symbol)
		r.at = b.unstamped()
	case snapshot:
		b.keepOrder(r.symbol)
		b.NoteStamp(r.arrived, cmp.Or(r.stamp, r.tradeTime))
		if r.stamp == 0 && r.tradeTime > b.Clock(r.arrived) {
			r.stamp = r.tradeTime // a state is no older than its last trade
		}
	case update:
		if r.stamp == 0 && b.hasNewTradeTime(r) {
			r.stamp = r.tradeTime // some venues have no other stamp
		}
		return b.judgeStamp(r)
	}
	return b.judgeJump(r)
}

func (b *Builder) hasNewTradeTime(r *reading) bool {
	s := b.held(r.symbol)
	return s != nil && r.tradeTime != s.totals().last.time
}

func (s *symbol) totals() *runningTotal { return s.front.(*runningTotal) }

// Total returns the symbol's running total for the day, cleared of the wraps,
// falls and stale values that the venue sends.
func (b *Builder) Total(name market.Symbol) market.Optional {
	s := b.symbols[name]
	if s == nil {
		return market.Optional{}
	}
	if p := s.pending; p != nil && p.field == totalField && p.size != absurd {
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
	stale := f.isStale(r, day)
	if r.total.Known() && !stale {
		if j, far := f.totalJump(s, r, day); far {
			return j, true
		}
	}
	if !r.day.sound() { // a sound range is better evidence of the price than the next tick
		return priceJump(f.last.price, r.price)
	}
	today, _ := s.ranges.of(day)
	if r.day == today || stale || isState(s, r) || !s.ranges.isFresh(&r.day) || !r.price.Known() {
		return jump{}, false
	}
	return r.day.jumpFrom(today, r.price.OrZero())
}

func (f *runningTotal) totalJump(s *symbol, r *reading, day market.Time) (jump, bool) {
	sent := r.total.OrZero()
	j, far := f.total.jump(sent, day)
	switch {
	case far && r.explains(j.to.Sub(j.from)):
		return jump{}, false
	case !isState(s, r) || j.size == absurd:
		return j, far
	case f.total.halves(sent, day):
		return jump{field: totalField, from: f.total.value.OrZero(), to: sent}, true
	case j.size == large: // which is nothing unusual after a break
		j.size = modest
		return j, true
	}
	return jump{}, false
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
	if f.last.time > day && f.total.value.OrZero().IsZero() {
		f.total.value = f.last.total // it only seemed to be an earlier day's
	}
	s.ranges = dayRanges{today: datedRange{dayRange: cmp.Or(s.ranges.today.dayRange, s.ranges.earlier.dayRange), start: day}}
	s.outage.uncounted = true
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
		bar = b.addTrade(s, placeTrade(b, s, r), price, rise, r.by)
		bar.noteTotal(f.total.value.OrZero())
	} else {
		bar = s.openAt(r.at)
	}
	if traded || r.tradeTime != 0 {
		b.noteLaterTrade(s, r)
	}
	b.noteLaterStamp(s, r)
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

// rebase takes a tick as the state of a symbol whose feed was broken.
func (f *runningTotal) rebase(b *Builder, s *symbol, r *reading, rise market.Decimal, traded bool) Outcome {
	b.lose(s, b.lastSeen(s), market.GapUpstream)
	o := &s.outage
	now := cmp.Or(r.at, b.Clock(r.arrived))
	stamp := r.stamp
	if r.by != snapshot || stamp <= 0 {
		stamp = now
	}
	counted := f.seen && !o.uncounted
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
	case s.feed == lost && !f.total.value.Known() && s.hours.schedule.NextOpen(o.lostAt).Add(unseenMax) < now:
		// With no total, the same price does not show that nothing traded.
		o.missed = true
	case !o.missed:
		outcome = NothingMissed
	}
	if s.feed == unseen && !f.seen {
		s.outage = outage{start: stamp, reason: market.GapUpstream}
	}
	f.seen = true
	f.beginBaseline(r, rise, counted)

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
