package query

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// span is [start, end). Lists of them are in order and do not overlap.
type span struct{ start, end market.Time }

func spanOf(b market.Bar) span { return span{start: b.Start, end: b.End} }

func (s span) covers(t span) bool { return s.start <= t.start && t.end <= s.end }

// coveredBy reports whether one span of list covers s.
func (s span) coveredBy(list []span) bool {
	from, to := overlapping(list, s.start, s.end)
	return from < to && list[from].covers(s)
}

// intervalsIn returns the intervals of trading that lie within whole.
func intervalsIn(s *calendar.Schedule, tf market.Timeframe, whole span) []span {
	return lastIntervals(s, tf, whole, math.MaxInt)
}

// sessionIntervals returns the last n intervals of trading that end by until.
func sessionIntervals(s *calendar.Schedule, tf market.Timeframe, until market.Time, n int) []span {
	return lastIntervals(s, tf, span{start: 0, end: until}, n)
}

func lastIntervals(s *calendar.Schedule, tf market.Timeframe, within span, n int) (list []span) {
	var day calendar.Day
	for t := within.end - 1; len(list) < n && t > within.start; {
		if !day.Holds(t) {
			day = s.Day(t)
		}
		start, end := day.Interval(tf, t)
		if day.NextOpen(start) >= end {
			t = lastClose(day, start) - 1
			continue
		}
		if interval := (span{start: start, end: end}); within.covers(interval) {
			list = append(list, interval)
		}
		t = start - 1
	}
	slices.Reverse(list)
	return list
}

// lastClose returns the end of the day's last session that opens before t, or the
// day's start if there is none.
func lastClose(day calendar.Day, t market.Time) market.Time {
	closing := day.Start
	for day.NextOpen(closing) < t {
		closing = day.SessionEnd(day.NextOpen(closing))
	}
	return closing
}

// union returns list with those of more that overlap none of it.
func union(list, more []span) []span {
	all := slices.Clone(list)
	for _, s := range more {
		if from, to := overlapping(list, s.start, s.end); from == to {
			all = append(all, s)
		}
	}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return all
}

// overlapping returns the range of list that shares some time with [start, end).
func overlapping(list []span, start, end market.Time) (from, to int) {
	from = sort.Search(len(list), func(i int) bool { return list[i].end > start })
	to = sort.Search(len(list), func(i int) bool { return list[i].start >= end })
	return from, max(from, to)
}

// missing returns the intervals of window that were not seen whole, given some of
// a series and the span in which that accounts for everything. One that was
// watched and had no trade is not missing.
func missing(window []span, recorded []series.Entry, watched span) (holes []span) {
	const (
		unseen = iota
		quiet
		whole
	)
	seen := make([]byte, len(window))
	for i, w := range window {
		if watched.covers(w) {
			seen[i] = quiet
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
