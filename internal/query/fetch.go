package query

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// ErrIncomplete ends a Fetch or Last that needed a venue which could not be asked.
// All else has been given, with gaps for what is missing.
var ErrIncomplete = errors.New("some bars could not be fetched")

// ErrTwoScales ends a Fetch that had given candles between stored bars before it
// found that they are on different scales. All else has been given.
var ErrTwoScales = errors.New("the venue has adjusted its prices, as for a split")

// runEntries is how many stored entries are held at a time where nothing is missing.
const runEntries = 2048

var errStopped = errors.New("the caller wants no more")

// Fetch yields a period's entries, oldest first: those that are stored, and the
// venue's candles, flagged backfill, where none was seen whole. Trading time that
// neither has is a gap. It holds runEntries at a time and as many read ahead, or one page
// where a venue is needed. p.After must be set, and offline p.Until too.
func (s *Service) Fetch(ctx context.Context, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		f := &fetching{Service: s, yield: yield, caches: s.cachesAsOf(ctx, p.key(), p.Until)}
		var flaw error
		for page := range s.pages(p) {
			err := f.page(ctx, page)
			if errors.Is(err, errStopped) {
				return
			}
			if err != nil && !IsDamage(err) && !errors.Is(err, ErrIncomplete) && !errors.Is(err, ErrTwoScales) {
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
	yield  func(series.Entry, error) bool
	caches []cache
	spare  []series.Entry // the memory that the last page used

	lastStored, lastCandle market.Time // the end of the last bar of either kind that was sent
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
	needsVenue := f.lastCandle > f.lastStored // the stored bars that follow may be on another scale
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
		if needsVenue || len(entries) < runEntries || e.IsGap() {
			continue
		}
		run, holes := known.label(entries, span{start: whole.start, end: e.End})
		needsVenue = len(holes) > 0
		if needsVenue {
			continue
		}
		if err := f.send(run); err != nil {
			return err
		}
		f.lastStored = e.End
		entries = entries[:0]
		whole.start = e.End
	}
	f.spare = entries
	whole.end, _ = schedule.Interval(p.Timeframe, f.settled(p.Timeframe, p.Until))
	entries, holes := known.label(entries, whole)
	var incomplete error
	if needsVenue || len(holes) > 0 {
		entries, incomplete = f.fill(ctx, p, entries, holes, whole)
	} else {
		f.noteLast(entries, answer{})
	}
	return cmp.Or(f.send(entries), incomplete, damage)
}
