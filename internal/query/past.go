// Package query answers a subscription's history and after: from the recording,
// with imports and the venue's candles standing in for what history finds missing.
package query

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// settle is how long after an interval ends the venue's candle is taken as final.
func settle(tf market.Timeframe) time.Duration { return min(5*time.Second, tf.Duration()/3) }

// Venue has candles, with gaps in place of bad ones. It is feed.Runner's method.
type Venue interface {
	Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error)
}

// Options are all required.
type Options struct {
	Recording *store.Reader
	Cache     *store.Recorder // of the venue's candles
	Imported  func() (*store.Reader, error)
	Venue     Venue
	Calendar  *calendar.Calendar
	Now       func() time.Time
	Log       *slog.Logger
}

// Past is the hub.Past of one venue.
type Past struct {
	Options
	candles candles
}

// New returns a Past whose calls to the venue end with life. They do not end
// with the request that made them, since others may be waiting for the answer.
func New(life context.Context, opts Options) *Past {
	return &Past{Options: opts, candles: candles{Options: opts, life: life, replies: map[key]reply{}}}
}

// After implements hub.Past.
func (p *Past) After(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after market.Time) iter.Seq2[series.Entry, error] {
	return p.Recording.Read(ctx, symbol, tf, after, store.Forever)
}

// Last implements hub.Past.
func (p *Past) Last(ctx context.Context, want series.Recent) (entries []series.Entry, short bool, err error) {
	w := &warmUp{Recent: want, past: p, schedule: p.Calendar.For(want.Symbol)}
	p.awaitCandle(ctx, w.schedule, want.Symbol, want.Timeframe)
	w.until = market.TimeOf(p.Now().Add(-settle(want.Timeframe)))
	if err := w.readStored(ctx); err != nil {
		return w.recorded, true, err
	}
	entries, known := w.assemble(ctx)
	if adjusted := w.adjustedUntil(entries, known); adjusted != 0 {
		p.Log.Info("the venue has adjusted its prices, as for a split, so history leaves out older stored bars",
			"symbol", want.Symbol, "tf", want.Timeframe, "until", adjusted.UTC())
		w.dropStored(adjusted)
		entries, known = w.assemble(ctx)
	}
	if w.unanswered {
		entries = w.sinceLeap(entries, known)
	}
	return entries, w.unanswered || countBars(entries) < want.Bars, ctx.Err()
}

// awaitCandle waits until an interval that has only just ended has settled, if
// none of it was watched. It would otherwise be in neither the past nor the live series.
func (p *Past) awaitCandle(ctx context.Context, schedule *calendar.Schedule, symbol market.Symbol, tf market.Timeframe) {
	now := market.TimeOf(p.Now())
	_, ends := p.Recording.State(symbol)
	for _, last := range sessionIntervals(schedule, tf, now, 1) {
		if wait := last.end.Add(settle(tf)).Sub(now); wait > 0 && tf != market.Second1 && ends[market.Second1] <= last.start {
			select {
			case <-time.After(wait):
			case <-ctx.Done():
			}
		}
	}
}

func countBars(entries []series.Entry) (n int) {
	for i := range entries {
		if !entries[i].IsGap() {
			n++
		}
	}
	return n
}

// lastBars cuts off all that is older than the last n bars.
func lastBars(entries []series.Entry, n int) []series.Entry {
	for i := len(entries) - 1; i >= 0; i-- {
		if entries[i].IsGap() {
			continue
		}
		n--
		if n == 0 {
			return entries[i:]
		}
	}
	return entries
}
