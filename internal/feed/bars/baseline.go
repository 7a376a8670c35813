package bars

// This file is about the total that a rise is measured from: where it starts after
// a break, and when it is given up.

import (
	"cmp"

	"github.com/tickmux/tickmux/market"
)

// standing is what a tick's total says of the tick.
type standing uint8

const (
	current   standing = iota
	overtaken          // a later tick has come before it
)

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

// judgeTotal compares a total of the given day with the stored one, and gives the
// stored one up if it was wrong. The volume since then is unknown, and a gap.
func (f *runningTotal) judgeTotal(b *Builder, s *symbol, r *reading, day market.Time) standing {
	sent, known := r.total.Get()
	if !known || !sent.Less(f.total.value.OrZero()) && r.arrived.Mono >= f.provisionalUntil {
		return current
	}
	switch rise := f.total.rise(sent, day); {
	case rise.Sign() < 0 && isState(s, r):
		if f.total.halves(sent, day) || r.by == snapshot && f.total.undoesJump(sent) {
			f.giveUp(b, s)
		}
	case rise.Sign() < 0 && f.total.contradict(r):
		f.giveUp(b, s)
	case rise.Sign() < 0:
		s.sampled = r.at
		if price, priced := r.price.Get(); priced {
			b.addOvertaken(s, placeTrade(b, s, r), price, f.total.unwrap(sent), r.flags)
		}
		return overtaken
	case rise.Sign() > 0 && r.arrived.Mono < f.provisionalUntil && !isState(s, r):
		f.judgeBaseline(b, s, r, rise)
	}
	return current
}

// judgeBaseline is for the first rise after a snapshot. If that would put most of
// the day's volume into one bar, the snapshot may have been blank, wild or misdated.
func (f *runningTotal) judgeBaseline(b *Builder, s *symbol, r *reading, rise market.Decimal) {
	sent, day := r.total.OrZero(), s.hours.dayOf(r.at)
	baseline := sent.Sub(rise)
	dwarfed := over(rise, 100, baseline) || modestRise.Less(rise) && over(rise, 8, baseline)
	if !dwarfed || r.explains(rise) || r.at < day.Open.Add(opening) {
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

// beginBaseline notes for how long the total of a tick that ends a break rests on
// that one reading. If counted, the total from before the break was known.
func (f *runningTotal) beginBaseline(r *reading, rise market.Decimal, counted bool) {
	switch total := f.total.value.OrZero(); {
	case total.IsZero():
		f.provisionalUntil = r.arrived.Mono + blankFor
	case !counted || rise == total:
		f.provisionalUntil = noDeadline
	}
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
	case o.unitInDoubt && f.total.wasDoubledBy(rise):
		b.setAside(s, "rise in the total", rise)
		o.missed = true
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

// redate brings back to the given day what a snapshot with wild times dated later.
func (f *runningTotal) redate(s *symbol, day market.Time) {
	f.total.day = day
	if f.last.time > day && f.total.value.OrZero().IsZero() {
		f.total.value = f.last.total // it only seemed to be an earlier day's
	}
	s.ranges = dayRanges{today: datedRange{dayRange: cmp.Or(s.ranges.today.dayRange, s.ranges.earlier.dayRange), start: day}}
	s.outage.uncounted = true
}
