package query

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// pageLength is a span of candles that one call brings from any broker, and that
// is small enough to hold in memory.
func pageLength(tf market.Timeframe) time.Duration {
	const day = 24 * time.Hour
	if tf == market.Day1 {
		return 360 * day
	}
	return min(max(80_000*tf.Duration(), day), 55*day)
}

// longerSeries are the timeframes of a warm-up that are made from one fetch of its
// shortest, and how far back that must reach for them.
type longerSeries struct {
	timeframes []market.Timeframe
	from       market.Time
}

// longer returns those of the timeframes asked for beside the warm-up's that one
// page of its candles can serve. A day is never among them: only the venue's own
// daily candle has the official close.
func (w *warmUp) longer() (longer longerSeries) {
	longer.from = w.settled
	for _, tf := range w.Also {
		if tf <= w.Timeframe || tf == market.Day1 || tf.Duration()%w.Timeframe.Duration() != 0 {
			continue
		}
		window := sessionIntervals(w.schedule, tf, w.settled, reaches[0]*w.Bars)
		if len(window) == 0 {
			continue
		}
		// A candle from the session before shows that the venue's reach back far enough.
		before := sessionIntervals(w.schedule, tf, w.schedule.Day(window[0].start).Start, 1)
		from := w.schedule.Day(append(before, window[0])[0].start).Start
		if w.settled.Sub(from) <= pageLength(w.Timeframe) {
			longer.timeframes = append(longer.timeframes, tf)
			longer.from = min(longer.from, from)
		}
	}
	return longer
}

// rollUp returns the candles of tf that a reply of shorter ones makes, and the span
// for which they are the whole answer. That is empty if any of the shorter is bad.
func rollUp(schedule *calendar.Schedule, tf market.Timeframe, shorter []series.Entry, asked span, now market.Time) (entries []series.Entry, whole span) {
	if len(shorter) == 0 || slices.ContainsFunc(shorter, func(e series.Entry) bool { return e.IsGap() }) {
		return nil, span{}
	}
	// The venue may keep nothing before its first candle, and be slow to show its last.
	shown := min(asked.end, max(shorter[len(shorter)-1].End, now.Add(-freshFor)))
	_, whole.start = schedule.Interval(tf, shorter[0].Start-1)
	whole.end, _ = schedule.Interval(tf, shown)

	var bar *market.Bar
	for _, e := range shorter {
		if e.Start < whole.start || e.Start >= whole.end {
			continue
		}
		if bar == nil || e.Start >= bar.End {
			entries = append(entries, e)
			bar = &entries[len(entries)-1].Bar
			bar.Timeframe = tf
			bar.Start, bar.End = schedule.Interval(tf, e.Start)
		} else {
			extend(bar, e.Bar)
		}
		if e.End > bar.End { // the two grids do not nest on this day
			return nil, span{}
		}
	}
	return entries, whole
}

func extend(bar *market.Bar, next market.Bar) {
	if bar.High.Less(next.High) {
		bar.High = next.High
	}
	if next.Low.Less(bar.Low) {
		bar.Low = next.Low
	}
	bar.Close = next.Close
	bar.Volume = bar.Volume.Add(next.Volume)
	bar.Flags |= next.Flags
	if next.OpenInterest.Known() {
		bar.OpenInterest = next.OpenInterest
	}
}
