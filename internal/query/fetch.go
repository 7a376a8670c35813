package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// ErrIncomplete ends a Fetch or Last that needed a venue which could not be asked.
// All else has been given, with gaps for what is missing.
var ErrIncomplete = errors.New("some bars could not be fetched")

// Fetch yields a period's entries, oldest first: those that are stored, and the
// venue's candles, flagged backfill, where none was seen whole. Trading time that
// neither has is a gap. It holds one page at a time. p.After must be set, and
// offline p.Until too.
func (s *Service) Fetch(ctx context.Context, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var flaw error
		for page := range s.pages(p) {
			entries, err := s.fetchPage(ctx, page)
			if err != nil && !IsDamage(err) && !errors.Is(err, ErrIncomplete) {
				yield(series.Entry{}, err)
				return
			}
			flaw = cmp.Or(flaw, err)
			for _, e := range entries {
				if !yield(e, nil) {
					return
				}
			}
		}
		if flaw != nil {
			yield(series.Entry{}, flaw)
		}
	}
}

// pages cuts the part of a period that is over into runs of whole days.
func (s *Service) pages(p Period) iter.Seq[Period] {
	return func(yield func(Period) bool) {
		if s.venues != nil {
			p.Until = min(p.Until, s.venues.now())
		}
		schedule := s.hours(p.Symbol)
		for page := p; page.After < p.Until; page.After = page.Until {
			last := schedule.Day(page.After.Add(pageLength(p.Timeframe))).Start
			page.Until = min(p.Until, max(last, schedule.Day(page.After).End))
			if !yield(page) {
				return
			}
		}
	}
}

// intervals returns the span of the intervals that end in the period.
func (p Period) intervals(schedule *calendar.Schedule) (whole span) {
	whole.start, _ = schedule.Interval(p.Timeframe, p.After)
	whole.end, _ = schedule.Interval(p.Timeframe, p.Until)
	return whole
}

func (s *Service) fetchPage(ctx context.Context, p Period) ([]series.Entry, error) {
	schedule := s.hours(p.Symbol)
	whole := p.intervals(schedule)
	var entries []series.Entry
	var damage error
	for e, err := range readWithLastGap(ctx, s.Stored(), p) {
		switch {
		case IsDamage(err):
			damage = err
		case err != nil:
			return nil, err
		case e.IsGap() && (e.Start < whole.start || e.End > p.Until):
			entries = append(entries, p.gap(max(e.Start, whole.start), min(e.End, p.Until), e.Reason))
		default:
			entries = append(entries, e)
		}
	}
	whole.end, _ = schedule.Interval(p.Timeframe, s.settled(p.Timeframe, p.Until))
	entries = s.withUnseen(entries, p, whole)
	window := intervalsIn(schedule, p.Timeframe, whole)
	holes := missing(window, entries, span{start: 0, end: store.Forever})
	if len(holes) == 0 {
		return entries, damage
	}

	// Earlier candles show that a quiet start is not just the end of what the venue keeps.
	asked := span{start: schedule.Day(holes[0].start).Start, end: holes[len(holes)-1].end}
	for _, before := range sessionIntervals(schedule, p.Timeframe, asked.start, 1) {
		asked.start = schedule.Day(before.start).Start
	}
	known, err := s.findCandles(ctx, request{key: p.key(), span: asked, needed: holes}, s.caches)
	found := patch{schedule: schedule}
	shutDays := slices.DeleteFunc(known.onShutDays(schedule, p.Timeframe), func(d span) bool { return d.start < whole.start })
	for _, h := range union(holes, missing(shutDays, entries, span{start: 0, end: store.Forever})) {
		found.takeCandle(h, known)
	}
	entries = found.apply(entries)
	if err != nil && !errors.Is(err, feed.ErrNoCandles) {
		return entries, fmt.Errorf("%w: %w", ErrIncomplete, err)
	}
	return entries, damage
}

// withUnseen adds gaps for the trading time of which the store says nothing: before
// the symbol's first entry, after its last, and whole days that have none.
func (s *Service) withUnseen(entries []series.Entry, p Period, whole span) []series.Entry {
	schedule := s.hours(p.Symbol)
	stored := s.Stored()
	first, last := stored.Span(p.Symbol)
	mark, _ := stored.State(p.Symbol)
	last = max(last, mark.Through)

	var all []series.Entry
	addUnseen := func(from, to market.Time) {
		if from > first {
			from = max(from, min(schedule.Day(from-1).End, last))
		}
		if first < to && to < last {
			to = schedule.Day(to).Start
		}
		if from < to && schedule.NextOpen(from) < to {
			all = append(all, p.gap(from, to, market.GapUnsubscribed))
		}
	}
	from := whole.start
	for _, e := range entries {
		addUnseen(from, min(e.Start, whole.end))
		all = append(all, e)
		from = e.End
	}
	addUnseen(from, whole.end)
	return all
}
