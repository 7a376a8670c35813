package store

import (
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/market"
)

// tie is how far a gap's end is moved on so as not to equal a bar's.
const tie market.Time = 1

// span is the time from one moment up to another. It may be empty.
type span struct{ from, to market.Time }

func spanOf(e *series.Entry) span { return span{from: e.Start, to: e.End} }

func (s span) empty() bool { return s.to <= s.from }

func (s span) holds(t span) bool { return s.from <= t.from && t.to <= s.to }

func (s span) within(t span) span { return span{from: max(s.from, t.from), to: min(s.to, t.to)} }

// overlaps reports whether s and t share more than a tie.
func (s span) overlaps(t span) bool {
	shared := s.within(t)
	return shared.from < shared.to-tie
}

// join returns the least span that holds both.
func (s span) join(t span) span {
	switch {
	case s.empty():
		return t
	case t.empty():
		return s
	}
	return span{from: min(s.from, t.from), to: max(s.to, t.to)}
}

// interval is what the first provider has between two of its bars.
type interval struct {
	room span // between the bars; from 0 before its first, and to Forever after its last
	gaps []series.Entry
}

// filling is an interval in which the other providers have bars to add.
type filling struct {
	*merging
	interval
	gapped span // from the first of the gaps to the last
	unseen span // the part of the room that the first provider did not watch
}

// fill yields what belongs in an interval, as far as the bounds need it, and
// reports whether yield wants more.
func (g *merging) fill(in interval, after, until market.Time, yield func(series.Entry) bool) bool {
	f := filling{merging: g, interval: in, unseen: g.unrecorded(in)}
	for i := range in.gaps {
		f.gapped = f.gapped.join(spanOf(&in.gaps[i]))
	}
	f.unseen = f.unseen.join(f.gapped).within(in.room)
	if !f.hasBars() {
		for _, gap := range in.gaps {
			if !yield(gap) {
				return false
			}
		}
		return true
	}
	for e := range f.parts(after, until) {
		if e.VolumeUnknown && after < e.End && e.End <= until && f.sharesVolume(&e) {
			volume := f.leftOver()
			e.Volume = volume.OrZero()
			e.VolumeUnknown = !volume.Known()
		}
		if !yield(e) {
			return false
		}
	}
	return true
}

// unrecorded returns the time in an interval that the first provider says nothing
// of: before it begins, after it ends, and whole days with no entry. Any other
// time without a bar or a gap was watched, and nothing traded.
func (g *merging) unrecorded(in interval) (unseen span) {
	between := func(s span) span {
		switch {
		case s.from == 0 || s.to == Forever:
			return s
		case s.to-s.from < dayMillis:
			return span{}
		}
		return span{from: g.dayOf(s.from + dayMillis - 1), to: g.dayOf(s.to)}
	}
	from := in.room.from
	for _, gap := range in.gaps {
		unseen = unseen.join(between(span{from: from, to: gap.Start}))
		from = gap.End
	}
	return unseen.join(between(span{from: from, to: in.room.to}))
}

// fits reports whether a bar of the other providers is used.
func (f *filling) fits(bar *series.Entry) bool {
	return f.room.holds(spanOf(bar)) && f.unseen.overlaps(spanOf(bar))
}

func (f *filling) hasBars() bool {
	if f.unseen.empty() {
		return false
	}
	from, to := f.rest.Span(f.id.Symbol)
	if !f.unseen.overlaps(span{from: from, to: to}) {
		return false
	}
	for e := range f.readOn(f.rest, f.unseen.from, f.unseen.from) {
		if !e.IsGap() && (f.fits(&e) || e.End >= f.unseen.to) {
			return f.fits(&e)
		}
	}
	return false
}

// parts yields the other providers' entries that are used, and gaps of unknown
// volume for what nobody saw. It yields all of those that end within the bounds.
func (f *filling) parts(after, until market.Time) iter.Seq[series.Entry] {
	return func(yield func(series.Entry) bool) {
		// A gap may reach into the bar on either side of the room. Those parts stay.
		begin := f.unseen.from
		if !f.gapped.empty() && f.gapped.from < f.room.from {
			begin = f.room.from + tie
			if !yield(f.gap(span{from: f.gapped.from, to: begin})) {
				return
			}
		}
		after = max(begin, min(after, f.unseen.to-1))
		previous := f.lastBy(f.rest, after)
		for e := range f.readOn(f.rest, after, min(until, f.unseen.to)) {
			if missed, ok := f.missed(&previous, e.Start); ok && !yield(missed) {
				return
			}
			if part, ok := f.partOf(e); ok && part.End > max(begin, previous.End) && !yield(part) {
				return
			}
			previous = e
			if e.End > until || e.End >= f.unseen.to && !e.IsGap() {
				break
			}
		}
		if missed, ok := f.missed(&previous, Forever); ok && previous.End <= until && !yield(missed) {
			return
		}
		if f.gapped.to-tie > f.room.to {
			yield(f.gap(span{from: f.room.to, to: f.gapped.to}))
		}
	}
}

// missed returns what is left of the gaps between an entry of the other providers
// and the start of their next. Within a day, they were watching.
func (f *filling) missed(previous *series.Entry, next market.Time) (gap series.Entry, ok bool) {
	between, gapped := span{from: previous.End, to: next}, f.gapped.within(f.room)
	if !between.overlaps(gapped) || next != Forever && f.dayOf(previous.End-1) == f.dayOf(next) {
		return gap, false
	}
	return f.gap(between.within(gapped)), true
}

// partOf returns an entry of the other providers if it fits, or else a gap for the
// part of it that the first provider did not see.
func (f *filling) partOf(e series.Entry) (part series.Entry, ok bool) {
	if !e.IsGap() && f.fits(&e) || e.IsGap() && f.unseen.holds(spanOf(&e)) {
		return e, true
	}
	return f.gap(f.unseen.within(spanOf(&e))), f.unseen.overlaps(spanOf(&e))
}

func (f *filling) gap(s span) series.Entry {
	reason := market.GapUnsubscribed
	for _, gap := range f.gaps {
		if !s.within(spanOf(&gap)).empty() {
			reason = gap.Reason
		}
	}
	return series.OfGap(market.Gap{Symbol: f.id.Symbol, Timeframe: f.id.Timeframe, Start: s.from, End: s.to, Reason: reason})
}

// sharesVolume reports whether e has some of the volume that the first provider's
// gaps give. That of a gap over several days is only its last day's.
func (f *filling) sharesVolume(e *series.Entry) bool {
	if f.gapped.empty() || e.End <= f.dayOf(f.gapped.to-1) {
		return false
	}
	return f.gapped.holds(spanOf(e)) || f.gapped.overlaps(spanOf(e))
}

// leftOver returns the gaps' volume less that of the entries that fill them, if
// there is just one gap left for it to belong to.
func (f *filling) leftOver() market.Optional {
	lastDay := f.dayOf(f.gapped.to - 1)
	var missed, filled tally.Tally
	for i, gap := range f.gaps {
		if gap.End > lastDay {
			missed.Add(&f.gaps[i])
		}
	}
	var unknown int
	for e := range f.parts(lastDay, f.gapped.to) {
		if !f.sharesVolume(&e) {
			continue
		}
		if !f.gapped.holds(span{from: e.Start + tie, to: e.End}) {
			return market.Optional{} // part of its volume lies outside the gaps
		}
		if e.VolumeUnknown {
			unknown++
		}
		filled.Add(&e)
	}
	total := missed.Volume()
	if unknown != 1 || !total.Known() || total.OrZero().Less(filled.KnownVolume()) {
		return market.Optional{}
	}
	return market.Some(total.OrZero().Sub(filled.KnownVolume()))
}
