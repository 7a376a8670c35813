package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// coverage says where the lack of a stored entry means that nothing traded: on a day
// that has entries, between the symbol's first and last.
type coverage struct {
	Period
	schedule *calendar.Schedule
	stored   span

	// edges are the exception: the day's time before a gateway first watched the
	// symbol, and after one last did, unless an import has that day.
	edges []span
}

func coverageOf(ctx context.Context, stored store.Merged, p Period, schedule *calendar.Schedule) coverage {
	mark, _ := stored.State(p.Symbol)
	spanIn := func(providers store.Merged) span {
		first, last := providers.Span(p.Symbol)
		// A symbol that has only just been watched has a mark, and no entry yet.
		return span{start: cmp.Or(first, mark.Through), end: max(last, mark.Through)}
	}
	c := coverage{Period: p, schedule: schedule, stored: spanIn(stored)}
	watched := spanIn(stored.Only(store.Live))
	if watched.start == 0 {
		return c
	}
	before := span{start: schedule.Day(watched.start).Start, end: watched.start}
	after := span{start: watched.end, end: schedule.Day(watched.end - 1).End}
	c.edges = slices.DeleteFunc([]span{before, after}, func(edge span) bool {
		if edge.end <= p.After || edge.start >= p.Until {
			return true
		}
		for e := range stored.Read(ctx, p.Symbol, p.Timeframe, edge.start, edge.end) {
			if e.Start >= edge.start {
				return true
			}
		}
		return false
	})
	return c
}

// label adds gaps to the entries of a span for the trading time of which the store says
// nothing. It also returns the intervals that were not seen whole.
func (c coverage) label(entries []series.Entry, whole span) (all []series.Entry, holes []span) {
	all = slices.Clip(entries) // so that the first gap makes a copy
	addUnseen := func(from, to market.Time, following int) {
		if s := c.unseen(span{start: from, end: to}); s.start < s.end && c.schedule.NextOpen(s.start) < s.end {
			all = slices.Insert(all, len(all)-following, c.gap(s.start, s.end, market.GapUnsubscribed))
		}
	}
	from := whole.start
	for i := range entries {
		if to := min(entries[i].Start, whole.end); from < to {
			addUnseen(from, to, len(entries)-i)
		}
		from = entries[i].End
	}
	if from < whole.end {
		addUnseen(from, whole.end, 0)
	}
	return all, c.holesIn(all, whole)
}

// holesIn returns the intervals of a span that were not seen whole. Only a gap or
// a partial bar makes one, so it looks at the days from the first of those to the last.
func (c coverage) holesIn(entries []series.Entry, whole span) []span {
	flawed := span{start: store.Forever}
	for i := range entries {
		if e := &entries[i]; e.IsGap() || e.Flags.Has(market.Partial) {
			flawed.start = min(flawed.start, e.Start)
			flawed.end = max(flawed.end, e.End)
		}
	}
	if flawed.end == 0 {
		return nil
	}
	days := span{start: max(whole.start, c.schedule.Day(flawed.start).Start), end: min(whole.end, c.schedule.Day(flawed.end).End)}
	return missing(intervalsIn(c.schedule, c.Timeframe, days), entries, span{start: 0, end: store.Forever})
}

// unseen returns the part of a span with no entries that the store does not account for.
// If there is none, it does not end after it starts.
func (c coverage) unseen(empty span) span {
	s := empty
	if s.start > c.stored.start {
		s.start = max(s.start, min(c.schedule.Day(s.start-1).End, c.stored.end))
	}
	if c.stored.start < s.end && s.end < c.stored.end {
		s.end = c.schedule.Day(s.end).Start
	}
	for _, edge := range c.edges {
		edge = span{start: max(edge.start, empty.start), end: min(edge.end, empty.end)}
		switch {
		case edge.start >= edge.end:
		case s.start >= s.end:
			s = edge
		default:
			s = span{start: min(s.start, edge.start), end: max(s.end, edge.end)}
		}
	}
	return s
}
