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

// runEntries is how many stored entries are held at a time where nothing is missing.
const runEntries = 2048

var errStopped = errors.New("the caller wants no more")

// Fetch yields a period's entries, oldest first: those that are stored, and the
// venue's candles, flagged backfill, where none was seen whole. Trading time that
// neither has is a gap. It holds runEntries at a time and as many read ahead, or one page
// where a venue is needed. p.After must be set, and offline p.Until too.
func (s *Service) Fetch(ctx context.Context, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		f := &fetching{Service: s, yield: yield}
		var flaw error
		for page := range s.pages(p) {
			err := f.page(ctx, page)
			if errors.Is(err, errStopped) {
				return
			}
			if err != nil && !IsDamage(err) && !errors.Is(err, ErrIncomplete) {
				yield(series.Entry{}, err)
				return
			}
			flaw = cmp.Or(flaw, err)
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

// fetching is one Fetch.
type fetching struct {
	*Service
	yield func(series.Entry, error) bool
	spare []series.Entry // the memory that the last page used
}

func (f *fetching) send(entries []series.Entry) error {
	for _, e := range entries {
		if !f.yield(e, nil) {
			return errStopped
		}
	}
	return nil
}

func (f *fetching) page(ctx context.Context, p Period) error {
	schedule := f.hours(p.Symbol)
	stored := f.Stored()
	known := accountedFor(ctx, stored, p, schedule)
	whole := p.intervals(schedule)
	entries := f.spare[:0]
	var damage error
	hasHoles := false
	read := func(ctx context.Context) iter.Seq2[series.Entry, error] { return readWithLastGap(ctx, stored, p) }
	for e, err := range withoutDisproved(readAhead(ctx, read)) {
		if len(entries) == cap(entries) { // append's smaller steps would copy a page five times over
			entries = slices.Grow(entries, len(entries))
		}
		switch {
		case err != nil && !IsDamage(err):
			return err
		case err != nil:
			damage = err
			continue
		case e.IsGap() && (e.Start < whole.start || e.End > p.Until):
			entries = append(entries, p.gap(max(e.Start, whole.start), min(e.End, p.Until), e.Reason))
		default:
			entries = append(entries, e)
		}
		// A gap may yet supersede a flat bar, so no run ends with one.
		if hasHoles || len(entries) < runEntries || e.IsGap() || e.Flags.Has(market.Flat) {
			continue
		}
		run, holes := known.label(entries, span{start: whole.start, end: e.End})
		hasHoles = len(holes) > 0
		if hasHoles {
			continue
		}
		if err := f.send(run); err != nil {
			return err
		}
		entries = entries[:0]
		whole.start = e.End
	}
	f.spare = entries
	whole.end, _ = schedule.Interval(p.Timeframe, f.settled(p.Timeframe, p.Until))
	entries, holes := known.label(entries, whole)
	var incomplete error
	if len(holes) > 0 {
		entries, incomplete = f.fill(ctx, p, entries, holes, whole)
	}
	return cmp.Or(f.send(entries), incomplete, damage)
}

// fill puts the venue's candles into the holes among the entries of a span.
func (s *Service) fill(ctx context.Context, p Period, entries []series.Entry, holes []span, whole span) ([]series.Entry, error) {
	schedule := s.hours(p.Symbol)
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
	return entries, nil
}
