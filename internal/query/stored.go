package query

import (
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// closingSession is how long after the close India's exchanges have worked out
// the official closing price. Whatever trades later does so at that price.
const closingSession = 10 * time.Minute

// readStored reads what the recording and the imports have for the warm-up.
func (w *warmUp) readStored(ctx context.Context) (err error) {
	w.unofficial = map[market.Bar]bool{}
	w.mark = w.markThen(ctx)
	w.recorded, err = w.last(ctx, w.service.recorded(), w.Recent)
	if err != nil {
		return err
	}
	for _, e := range w.recorded {
		if !e.IsGap() {
			w.noteClose(ctx, w.service.recorded(), e.Bar)
		}
	}
	if err := w.readImported(ctx); err != nil && ctx.Err() == nil {
		w.service.log.Warn("history goes without imported bars", "symbol", w.Symbol, "err", err)
	}
	return nil
}

// markThen returns the mark that the symbol had at Until.
func (w *warmUp) markThen(ctx context.Context) series.Mark {
	mark, _ := w.service.recorded().State(w.Symbol)
	if mark.Through <= w.Until {
		return mark
	}
	for next, err := range w.service.recorded().Read(ctx, w.Symbol, market.Second1, w.Until, store.Forever) {
		if err == nil && next.IsGap() {
			return series.Mark{Through: min(w.Until, next.Start), Released: next.Reason == market.GapUnsubscribed}
		}
		break
	}
	return series.Mark{Through: w.Until}
}

// last is lastOf, except that the calendar says which days had a session. A
// stored daily bar may be flagged off_session only for including the pre-open.
func (w *warmUp) last(ctx context.Context, r store.Merged, want series.Recent) ([]series.Entry, error) {
	if want.Timeframe != market.Day1 || !want.SessionOnly {
		return lastOf(ctx, r, want)
	}
	const spare = 7 // for bars of shut days, beside as many again as are wanted
	entries, err := lastOf(ctx, r, series.Recent{Symbol: want.Symbol, Timeframe: want.Timeframe, Bars: 2*want.Bars + spare, Until: want.Until})
	for i := range entries {
		if !w.shut(entries[i].Start) {
			entries[i].Flags &^= market.OffSession
		}
	}
	entries = slices.DeleteFunc(entries, func(e series.Entry) bool { return !e.InSession() })
	return lastBars(entries, want.Bars), err
}

func (w *warmUp) shut(t market.Time) bool { return w.schedule.Day(t).Closed }

// readImported reads the last imported bars, however old they are. They stand in
// for candles, so those of a trading day's pre-open and evening are left out.
func (w *warmUp) readImported(ctx context.Context) error {
	r, err := w.service.added()
	if err != nil {
		return err
	}
	want := w.Recent
	want.SessionOnly = true
	want.Until = w.settled
	last, err := w.last(ctx, r, want)
	if err != nil {
		return err
	}
	var from market.Time
	if countBars(last) == want.Bars && want.Bars > 0 {
		from = last[0].Start
	}
	var previous series.Entry
	for e, err := range r.Read(ctx, w.Symbol, w.Timeframe, from, w.schedule.Day(w.settled).End) {
		if err != nil {
			return err
		}
		if previous.End < e.Start && w.sameDay(e.Bar, previous.Bar) {
			w.untraded = append(w.untraded, span{start: previous.End, end: e.Start})
		}
		if e.End > w.settled {
			break
		}
		previous = e
		switch {
		case e.IsGap():
			continue
		case e.InSession():
		case w.shut(e.Start):
			if w.SessionOnly {
				continue
			}
		case w.Timeframe == market.Day1:
			e.Flags &^= market.OffSession
		default:
			continue
		}
		e.Flags |= market.Backfill
		w.imported = append(w.imported, e.Bar)
		w.noteClose(ctx, r, e.Bar)
	}
	return nil
}

// noteClose notes a whole daily bar of r as unofficial unless r has a trade of
// that day's closing session. A market that never closes has no official close.
func (w *warmUp) noteClose(ctx context.Context, r store.Merged, b market.Bar) {
	if b.Timeframe != market.Day1 || b.Flags.Has(market.Partial) {
		return
	}
	day := w.schedule.Day(b.Start)
	closing := lastClose(day, day.End)
	if closing == day.End || day.Closed {
		return
	}
	for e, err := range r.Read(ctx, b.Symbol, market.Minute1, closing.Add(closingSession), day.End) {
		if err == nil && !e.IsGap() {
			return
		}
	}
	w.unofficial[b] = true
}

// dropStored forgets the stored bars that end by t.
func (w *warmUp) dropStored(t market.Time) {
	w.recorded = slices.DeleteFunc(w.recorded, func(e series.Entry) bool { return e.End <= t })
	w.imported = slices.DeleteFunc(w.imported, func(b market.Bar) bool { return b.End <= t })
}
