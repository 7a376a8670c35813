package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// fill puts the venue's candles into the holes among the entries of a span, and returns the candles too.
//
// After a split the candles are off the scale of the days that were stored before it. A
// range keeps the scale that it began with: those days give way to candles if no stored
// bar has been sent yet, and otherwise their holes stay.
func (f *fetching) fill(ctx context.Context, entries []series.Entry, holes []span, whole span) ([]series.Entry, answer) {
	p, schedule := f.page, f.schedule
	stored := f.barsToCompare(entries)
	known := f.ask(ctx, union(holes, firstAndLast(stored)))
	adjusted := span{start: whole.start, end: min(whole.end, offScaleUntil(schedule, p.Timeframe, stored, known))}
	switch {
	case adjusted.end == 0:
	case f.lastStored == 0:
		entries = withGapOver(p, adjusted, entries)
		holes = union(holes, intervalsIn(schedule, p.Timeframe, adjusted))
	default:
		whole.start = adjusted.end
		f.flaw = cmp.Or(f.flaw, f.checkNoCandleSince())
	}
	shutDays := missing(known.onShutDays(schedule, p.Timeframe), entries, span{start: 0, end: store.Forever})
	found := patch{schedule: schedule}
	for _, h := range union(holes, shutDays) {
		if h.start >= whole.start {
			found.takeCandle(h, known)
		}
	}
	return found.apply(entries), known
}

// hasCandles reports whether there is anywhere to look for them.
func (f *fetching) hasCandles() bool { return f.venues != nil || len(f.caches) > 0 }

// ask returns the candles from the first of the needed intervals to the last.
func (f *fetching) ask(ctx context.Context, needed []span) answer {
	if len(needed) == 0 {
		return answer{}
	}
	p, schedule := f.page, f.schedule
	// Earlier candles show that a quiet start is not just the end of what the venue keeps.
	asked := span{start: schedule.Day(needed[0].start).Start, end: needed[len(needed)-1].end}
	for _, before := range sessionIntervals(schedule, p.Timeframe, asked.start, 1) {
		asked.start = schedule.Day(before.start).Start
	}
	known, err := f.findCandles(ctx, request{key: p.key(), span: asked, needed: needed}, f.caches)
	if err != nil && !errors.Is(err, feed.ErrNoCandles) {
		f.flaw = cmp.Or(f.flaw, fmt.Errorf("%w: %w", ErrIncomplete, err))
	}
	return known
}

// barsToCompare returns the stored bars that a split may have followed. One takes effect overnight.
func (f *fetching) barsToCompare(entries []series.Entry) []market.Bar {
	if !f.hasCandles() {
		return nil
	}
	today := store.Forever
	if f.venues != nil {
		today = f.schedule.Day(f.venues.now()).Start
	}
	bars := make([]market.Bar, 0, len(entries))
	for i := range entries {
		if e := &entries[i]; !e.IsGap() && e.InSession() && e.End <= today {
			bars = append(bars, e.Bar)
		}
	}
	return bars
}

func firstAndLast(bars []market.Bar) []span {
	if len(bars) == 0 {
		return nil
	}
	return slices.Compact([]span{spanOf(bars[0]), spanOf(bars[len(bars)-1])})
}

// withGapOver puts one gap in place of all the entries up to the end of a span, which none precedes.
func withGapOver(p Period, s span, entries []series.Entry) []series.Entry {
	rest := slices.DeleteFunc(entries, func(e series.Entry) bool { return e.End <= s.end })
	for i := range rest {
		if e := &rest[i]; e.IsGap() && e.Start < s.end {
			*e = p.gap(s.end, e.End, e.Reason)
		}
	}
	return slices.Insert(rest, 0, p.gap(s.start, s.end, market.GapUnsubscribed))
}

// checkNoCandleSince fails if candles have been sent since the last stored bar. It is for
// when the stored bars that come next have turned out to be off their scale.
func (f *fetching) checkNoCandleSince() error {
	if f.lastCandle < f.lastStored {
		return nil
	}
	since := f.lastStored.UTC().In(f.schedule.Zone()).Format(time.DateTime)
	return fmt.Errorf("%w, so the candles after %s do not fit the stored bars around them; a range that starts there has one scale", ErrTwoScales, since)
}

// noteLast notes where the stored bars and the candles end, among the entries that are to be sent.
func (f *fetching) noteLast(entries []series.Entry, known answer) {
	for i := range entries {
		e := &entries[i]
		switch {
		case e.IsGap():
		case e.Flags.Has(market.Backfill) && e.Bar == known.candles[spanOf(e.Bar)]:
			f.lastCandle = e.End
		default:
			f.lastStored = e.End
		}
	}
}
