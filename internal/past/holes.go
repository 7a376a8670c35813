package past

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/calendar"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// span is [start, end). Lists of them are in order and do not overlap.
type span struct{ start, end market.Time }

// sessionIntervals returns the last n intervals of trading that end by until.
func sessionIntervals(s *calendar.Schedule, tf market.Timeframe, until market.Time, n int) (list []span) {
	var day calendar.Day
	for t := until - 1; len(list) < n && t > 0; {
		if !day.Holds(t) {
			day = s.Day(t)
		}
		if day.Closed || t < day.Open {
			t = day.Start - 1
			continue
		}
		start, end := day.Interval(tf, min(t, day.Close-1))
		if t = start - 1; end <= until {
			list = append(list, span{start, end})
		}
	}
	slices.Reverse(list)
	return list
}

// overlapping returns the range of list that shares some time with [start, end).
func overlapping(list []span, start, end market.Time) (from, to int) {
	from, _ = slices.BinarySearchFunc(list, start+1, func(s span, t market.Time) int { return cmp.Compare(s.end, t) })
	to, _ = slices.BinarySearchFunc(list, end, func(s span, t market.Time) int { return cmp.Compare(s.start, t) })
	return from, max(from, to)
}

// missing returns the intervals of window that were not seen whole, given the
// end of a series and the moment up to which it accounts for everything. One
// that was watched and had no trade is not missing.
func missing(window []span, recorded []series.Entry, through market.Time) (holes []span) {
	const (
		unseen = iota
		quiet
		whole
	)
	seen := make([]byte, len(window))
	if len(recorded) > 0 {
		first, last := recorded[0].Start, max(through, recorded[len(recorded)-1].End)
		for i, w := range window {
			if first <= w.start && w.end <= last {
				seen[i] = quiet
			}
		}
	}
	for _, e := range recorded {
		from, to := overlapping(window, e.Start, e.End)
		for i := from; i < to; i++ {
			superseded := e.Start <= window[i].start && window[i].end <= e.End
			if !e.IsGap() && !e.Flags.Has(market.Partial) {
				seen[i] = whole
			} else if seen[i] != whole || superseded {
				seen[i] = unseen
			}
		}
	}
	for i, w := range window {
		if seen[i] == unseen {
			holes = append(holes, w)
		}
	}
	return holes
}

// patch puts candles in the holes of a series, and cuts its gaps down to what is
// still unknown.
func patch(s *calendar.Schedule, recorded []series.Entry, holes []span, known answer) (patched []series.Entry) {
	var mended []span
	for _, h := range holes {
		candle, ok := known.candles[h.start]
		if ok {
			patched = append(patched, series.Entry{Bar: candle})
		}
		if ok || known.quiet[h.start] {
			mended = append(mended, h)
		}
	}
	if len(patched) > 0 { // no recorded gap marks what is missing before the recording
		first, end := patched[0], holes[len(holes)-1].end
		if len(recorded) > 0 {
			end = recorded[0].Start
		}
		if first.End < end {
			unheld := market.Gap{Symbol: first.Symbol, Timeframe: first.Timeframe, Start: first.Start, End: end, Reason: market.GapUnsubscribed}
			patched = append(patched, remains(s, series.OfGap(unheld), mended)...)
		}
	}
	for _, e := range recorded {
		if e.IsGap() {
			patched = append(patched, remains(s, e, mended)...)
		} else if _, replaced := known.candles[e.Start]; !replaced {
			patched = append(patched, e)
		}
	}
	slices.SortStableFunc(patched, func(a, b series.Entry) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Reason, b.Reason)) })
	for i := 1; i < len(patched); i++ {
		patched[i].End = max(patched[i].End, patched[i-1].End+1) // a gap that ties with a bar
	}
	return patched
}

// remains returns the parts of a gap that hold trading hours and are not
// mended. How the gap's volume is shared between its parts is not known.
func remains(s *calendar.Schedule, gap series.Entry, mended []span) (parts []series.Entry) {
	from, to := overlapping(mended, gap.Start, gap.End)
	if from == to {
		return []series.Entry{gap}
	}
	start := gap.Start
	for _, m := range append(mended[from:to:to], span{gap.End, gap.End}) {
		if start+1 < m.start && s.NextOpen(start) < m.start { // a single millisecond is only a tie
			parts = append(parts, series.OfGap(market.Gap{Symbol: gap.Symbol, Timeframe: gap.Timeframe, Start: start, End: m.start, Reason: gap.Reason}))
		}
		start = m.end
	}
	return parts
}
