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
const runEntries = 512

var errStopped = errors.New("the caller wants no more")

// Fetch yields a period's entries, oldest first: those that are stored, and the
// venue's candles, flagged backfill, where none was seen whole. Trading time that
// neither has is a gap. Besides what it reads ahead, it holds runEntries at a time, or one page
// where a venue is needed. p.After must be set, and offline p.Until too.
func (s *Service) Fetch(ctx context.Context, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		if s.venues != nil {
			p.Until = min(p.Until, s.venues.now())
		}
		if p.After >= p.Until {
			return
		}
		f := &fetching{Service: s, period: p, schedule: s.hours(p.Symbol), caches: s.cachesAsOf(ctx, p.key(), p.Until), yield: yield}
		if err := f.run(ctx); err != nil && !errors.Is(err, errStopped) {
			yield(series.Entry{}, err)
		}
	}
}

// fetching is one Fetch. It goes by pages: runs of whole days that one call brings the candles of.
type fetching struct {
	*Service
	period   Period
	schedule *calendar.Schedule
	caches   []cache
	known    coverage
	yield    func(series.Entry, error) bool

	page       Period
	held       []series.Entry // the page's stored entries that have yet to be sent
	heldFrom   market.Time    // the start of the first interval that has yet to be sent
	needsVenue bool           // before any more of the page is sent

	lastStored, lastCandle market.Time // the end of the last bar of either kind that was sent
	flaw                   error       // the first that did not stop it
}

func (f *fetching) run(ctx context.Context) error {
	stored := f.Stored()
	f.known = coverageOf(ctx, stored, f.period, f.schedule)
	f.beginPage(f.period.After)
	read := func(ctx context.Context) iter.Seq2[series.Entry, error] {
		return readWithLastGap(ctx, stored, f.period)
	}
	for e, err := range withoutDisproved(readAhead(ctx, read)) {
		switch {
		case err == nil:
			err = f.take(ctx, &e)
		case IsDamage(err):
			f.flaw = cmp.Or(f.flaw, err)
			continue
		}
		if err != nil {
			return err
		}
	}
	for f.page.After < f.period.Until {
		if err := f.turnPage(ctx); err != nil {
			return err
		}
	}
	return f.flaw
}

func (f *fetching) beginPage(after market.Time) {
	last := f.schedule.Day(after.Add(pageLength(f.period.Timeframe))).Start
	f.page = f.period
	f.page.After = after
	f.page.Until = min(f.period.Until, max(last, f.schedule.Day(after).End))
	f.held = f.held[:0]
	f.heldFrom, _ = f.schedule.Interval(f.period.Timeframe, after)
	f.needsVenue = f.lastCandle > f.lastStored // the stored bars that follow may be on another scale
}

// take is given each stored entry in turn. Every page that a gap reaches into gets its part.
func (f *fetching) take(ctx context.Context, e *series.Entry) error {
	for e.End > f.page.Until && f.page.Until < f.period.Until {
		if e.IsGap() && e.Start < f.page.Until {
			f.hold(e)
		}
		if err := f.turnPage(ctx); err != nil {
			return err
		}
	}
	f.hold(e)
	if f.needsVenue || len(f.held) < runEntries || e.IsGap() {
		return nil
	}
	return f.sendRun(e.End)
}

func (f *fetching) hold(e *series.Entry) {
	if len(f.held) == cap(f.held) { // append's smaller steps would copy a page five times over
		f.held = slices.Grow(f.held, len(f.held))
	}
	if e.IsGap() && (e.Start < f.heldFrom || e.End > f.page.Until) {
		f.held = append(f.held, f.page.gap(max(e.Start, f.heldFrom), min(e.End, f.page.Until), e.Reason))
		return
	}
	f.held = append(f.held, *e)
}

// sendRun sends what is held, which ends with a bar, unless it has holes that candles may fill.
func (f *fetching) sendRun(end market.Time) error {
	run, holes := f.known.label(f.held, span{start: f.heldFrom, end: end})
	f.needsVenue = len(holes) > 0 && f.hasCandles()
	if f.needsVenue {
		return nil
	}
	f.held = f.held[:0]
	f.heldFrom = end
	f.lastStored = end
	return f.send(run)
}

// turnPage sends the rest of the page, and begins the next.
func (f *fetching) turnPage(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	whole := span{start: f.heldFrom}
	whole.end, _ = f.schedule.Interval(f.page.Timeframe, f.settled(f.page.Timeframe, f.page.Until))
	entries, holes := f.known.label(f.held, whole)
	var candles answer
	if f.needsVenue || len(holes) > 0 {
		entries, candles = f.fill(ctx, entries, holes, whole)
	}
	f.noteLast(entries, candles)
	err := f.send(entries)
	f.beginPage(f.page.Until)
	return err
}

func (f *fetching) send(entries []series.Entry) error {
	for i := range entries {
		if !f.yield(entries[i], nil) {
			return errStopped
		}
	}
	return nil
}
