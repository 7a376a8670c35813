package hub

import (
	"iter"
	"math"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const never = market.Time(math.MaxInt64)

// Hours are the trading days of some symbols, as a *calendar.Schedule gives them.
// Symbols with the same days should have equal Hours.
type Hours interface {
	// Day returns the day that holds t, at once.
	Day(t market.Time) calendar.Day

	// Market names these hours.
	Market() calendar.Market
}

// intervals works out which markers are due. An interval gets one if it lies in
// a session of any of the symbols, or if any of them has a bar for it.
type intervals struct {
	through     market.Time // every marker up to here has been sent
	sessionOnly bool
	timeframes  [series.Timeframes]intervalsOf
}

// intervalsOf is the part of intervals that is for one timeframe.
type intervalsOf struct {
	skipThrough market.Time   // the client was too late for bars up to here
	quietAfter  market.Time   // an interval with no bar gets a marker only after this
	barEnds     []market.Time // of the bars that await their marker, in order
}

// noteBar has the interval of a bar marked. It ignores a gap, whose ends are not an interval's.
func (in *intervals) noteBar(e *series.Entry) {
	if !e.IsGap() && (e.InSession() || !in.sessionOnly) {
		in.noteEnd(e.Timeframe, e.End)
	}
}

func (in *intervals) noteEnd(tf market.Timeframe, end market.Time) {
	of := &in.timeframes[tf]
	i, found := slices.BinarySearch(of.barEnds, end)
	if !found && end > max(in.through, of.skipThrough) {
		of.barEnds = slices.Insert(of.barEnds, i, end)
	}
}

// next returns the end of the first marker that is due by limit, or never.
func (in *intervals) next(w *watch, limit market.Time) (first market.Time) {
	first = never
	for t := range w.timeframes.all() {
		first = min(first, in.nextOf(market.Timeframe(t), w.hours, limit))
	}
	return first
}

func (in *intervals) nextOf(tf market.Timeframe, hours []Hours, limit market.Time) (first market.Time) {
	of := &in.timeframes[tf]
	first = never
	if len(of.barEnds) > 0 {
		first = of.barEnds[0]
	}
	for _, h := range hours {
		first = min(first, sessionEndAfter(h, tf, max(in.through, of.skipThrough, of.quietAfter), limit))
	}
	if first > limit {
		return never
	}
	return first
}

// closeThrough yields the markers that are due by limit, in order of end and
// then of timeframe, and counts them as sent.
func (in *intervals) closeThrough(w *watch, limit market.Time) iter.Seq2[market.Timeframe, market.Time] {
	return func(yield func(market.Timeframe, market.Time) bool) {
		for in.through < limit {
			end := min(in.next(w, limit), limit)
			for t := range w.timeframes.all() {
				tf := market.Timeframe(t)
				if in.nextOf(tf, w.hours, end) == end && !yield(tf, end) {
					return
				}
			}
			in.advanceTo(end)
		}
	}
}

func (in *intervals) advanceTo(t market.Time) {
	in.through = t
	for tf := range in.timeframes {
		of := &in.timeframes[tf]
		of.barEnds = slices.DeleteFunc(of.barEnds, func(end market.Time) bool { return end <= t })
	}
}

// rewindTo forgets times after t, which came from a wrong clock.
func (in *intervals) rewindTo(t market.Time) {
	in.through = min(in.through, t)
	for tf := range in.timeframes {
		of := &in.timeframes[tf]
		of.skipThrough = min(of.skipThrough, t)
		of.quietAfter = min(of.quietAfter, t)
	}
}

// sessionEndAfter returns the end of the first interval in session that ends
// after t, or never. It looks at no day that begins after limit.
func sessionEndAfter(hours Hours, tf market.Timeframe, t, limit market.Time) market.Time {
	for t < limit {
		day := hours.Day(t)
		if tf == market.Day1 && !day.Closed {
			return day.End
		}
		if open := day.NextOpen(t); open < day.End {
			_, end := day.Interval(tf, open)
			return end
		}
		t = day.End
	}
	return never
}
