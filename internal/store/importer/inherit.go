package importer

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// A day may have bars whose ticks were not kept. They stay wherever the kept ticks
// do not show the same trades, and the longer bars are then rolled up from the
// seconds of both.

const (
	// nearby is how close the ticks on both sides of a second must be to show all of it.
	nearby = 30 * time.Second

	secondsPerDay = 24 * 60 * 60
)

// heir is a symbol that has both ticks and inherited entries on a day.
type heir struct {
	day     market.Time
	seconds [secondsPerDay / 8]byte // a bit for each second with a tick
	hasOpen bool                    // the ticks carry the day's open
}

func (h *heir) note(t *tick) {
	second := t.time.Sub(h.day) / time.Second
	h.seconds[second/8] |= 1 << (second % 8)
	h.hasOpen = h.hasOpen || !t.open.OrZero().IsZero()
}

// stamps returns the distinct stamps of the ticks, in order.
func (h *heir) stamps() (stamps []market.Time) {
	for second := range secondsPerDay {
		if h.seconds[second/8]&(1<<(second%8)) != 0 {
			stamps = append(stamps, h.day.Add(time.Duration(second)*time.Second))
		}
	}
	return stamps
}

func (p *player) openInheritance(ctx context.Context) (err error) {
	p.inheritance, err = p.tx.Inherited(ctx, p.day)
	if p.inheritance != nil && err == nil {
		p.draft, err = p.tx.Draft()
	}
	return err
}

func (p *player) addHeir(symbol market.Symbol) error {
	if p.inheritance == nil {
		return nil
	}
	inherited, err := p.inheritance.Of(symbol)
	if len(inherited) > 0 {
		p.heirs[symbol] = &heir{day: p.day}
	}
	return err
}

// settleHeirs stores the entries that wait in the draft, one symbol at a time.
func (p *player) settleHeirs(ctx context.Context) error {
	if len(p.heirs) == 0 {
		return nil
	}
	draft, err := p.draft.Reader(ctx)
	if err != nil {
		return err
	}
	for symbol, h := range p.heirs {
		inherited, err := p.inheritance.Of(symbol)
		if err != nil {
			return err
		}
		var built [series.Timeframes][]series.Entry
		for tf := range series.Timeframes {
			built[tf], err = readDay(ctx, draft, symbol, tf, p.day)
			if err != nil {
				return err
			}
		}
		s := splice{seconds: built[market.Second1], stamps: h.stamps()}
		if s.keep(inherited) {
			fromTicks := built[market.Day1]
			built = rollUp(s.seconds, p.Calendar.For(symbol).Day(p.day))
			takeDayRange(built[market.Day1], fromTicks, h.hasOpen)
		}
		if err := p.store(ctx, slices.Concat(built[:]...)); err != nil {
			return err
		}
	}
	return nil
}

// splice puts inherited entries among the seconds that were built from ticks.
type splice struct {
	seconds []series.Entry
	stamps  []market.Time // of the ticks
}

// keep splices in each stretch of inherited entries that the ticks do not account
// for, and reports whether there was any.
func (s *splice) keep(inherited []series.Entry) bool {
	if len(s.stamps) == 0 {
		s.seconds = inherited
		return true
	}
	inherited = slices.DeleteFunc(inherited, s.refutes)
	var stretches [][]series.Entry
	start := 0
	for i := range len(inherited) + 1 {
		if i < len(inherited) && (!traded(&inherited[i]) || !s.accountsFor(&inherited[i])) {
			continue
		}
		stretch := inherited[start:i]
		if slices.ContainsFunc(stretch, func(e series.Entry) bool { return !s.accountsFor(&e) }) {
			stretches = append(stretches, stretch)
		}
		start = i + 1
	}
	for _, stretch := range stretches {
		from, to := stretch[0].Start, stretch[len(stretch)-1].End
		s.put(from, to, stretch...)
		// The ticks' totals cannot be set against those of the inherited bars, so what
		// traded between the two is not known.
		if stretch[0] == inherited[0] {
			s.bridgeTo(stretch[0].Symbol, from)
		}
		if to == inherited[len(inherited)-1].End {
			s.bridgeFrom(stretch[0].Symbol, to)
		}
	}
	return len(stretches) > 0
}

// refutes reports whether e is a gap that has ticks in it, and no volume of this
// day's to lose: one left by damage, or one that began on an earlier day.
func (s *splice) refutes(e series.Entry) bool {
	first, last := s.stamps[0], s.stamps[len(s.stamps)-1]
	hasTicks := e.IsGap() && e.Start <= last && e.End > first.Add(time.Second)
	return hasTicks && (e.Reason == market.GapStore || e.Start < tickfile.DayOf(first))
}

// accountsFor reports whether the ticks show all that an inherited entry does.
func (s *splice) accountsFor(e *series.Entry) bool {
	if e.IsGap() {
		return s.stamps[0] <= e.Start && e.End <= s.stamps[len(s.stamps)-1].Add(time.Second)
	}
	if !traded(e) {
		return true
	}
	before, _ := slices.BinarySearch(s.stamps, e.Start)
	after, _ := slices.BinarySearch(s.stamps, e.End)
	if before > 0 && after < len(s.stamps) && s.stamps[after].Sub(s.stamps[before-1]) <= nearby {
		return true
	}
	if before == after {
		return false
	}
	// The ticks begin or end in this second, and may hold only part of it. Their
	// trades may lie a second or two earlier, at their own times.
	var volume market.Decimal
	for _, built := range s.seconds[s.firstAfter(e.Start.Add(-2*time.Second)):s.firstAfter(e.End)] {
		if !built.IsGap() {
			volume = volume.Add(built.Volume)
		}
	}
	return !volume.Less(e.Volume)
}

// firstAfter returns the index of the first second that ends after t.
func (s *splice) firstAfter(t market.Time) int {
	return sort.Search(len(s.seconds), func(i int) bool { return s.seconds[i].End > t })
}

// put adds entries in place of those that overlap [from, to). The millisecond by
// which a gap reaches into the next bar is no overlap.
func (s *splice) put(from, to market.Time, entries ...series.Entry) {
	s.seconds = slices.DeleteFunc(s.seconds, func(e series.Entry) bool { return e.Start+1 < to && e.End-1 > from })
	s.seconds = append(s.seconds, entries...)
	slices.SortFunc(s.seconds, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
}

// bridgeTo puts a gap between the last tick before t, if any, and t.
func (s *splice) bridgeTo(symbol market.Symbol, t market.Time) {
	if before, _ := slices.BinarySearch(s.stamps, t); before > 0 {
		s.bridge(symbol, min(s.stamps[before-1].Add(time.Second), t), t)
	}
}

// bridgeFrom puts a gap between t and the first tick after it, if any.
func (s *splice) bridgeFrom(symbol market.Symbol, t market.Time) {
	next, _ := slices.BinarySearch(s.stamps, t)
	switch {
	case next == len(s.stamps):
	case next > 0 && t.Sub(s.stamps[next-1]) <= time.Second:
		s.bridge(symbol, t, t)
	case next > 0:
		s.bridge(symbol, t, s.stamps[next].Add(time.Second)) // its rise includes the inherited trades
	default:
		s.bridge(symbol, t, s.stamps[next])
	}
}

func (s *splice) bridge(symbol market.Symbol, from, to market.Time) {
	s.put(from, to, series.OfGap(market.Gap{Symbol: symbol, Timeframe: market.Second1, Start: from, End: to + 1, Reason: market.GapRestart}))
}
