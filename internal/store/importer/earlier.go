package importer

import (
	"context"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// A symbol's day comes from one kind of row: ticks, or candles of one timeframe.
// More of that kind are joined to it. Another kind is taken only with Replace.

// symbolDay is a symbol, and the start of one of its days.
type symbolDay struct {
	symbol market.Symbol
	day    market.Time
}

func (d symbolDay) String() string {
	return string(d.symbol) + " on " + d.day.UTC().In(calendar.IST()).Format(time.DateOnly)
}

// shortestStored returns a day's entries of the shortest timeframe that has any.
func (j *job) shortestStored(ctx context.Context, d symbolDay) ([]series.Entry, error) {
	if from, to := j.tx.Stored().Span(d.symbol); to <= d.day || from >= d.day.Add(dayLength) {
		return nil, nil
	}
	daily, err := readDay(ctx, j.tx.Stored(), d.symbol, market.Day1, d.day)
	if len(daily) == 0 {
		return nil, unlessDamage(err)
	}
	for tf := range market.Day1 {
		entries, err := readDay(ctx, j.tx.Stored(), d.symbol, tf, d.day)
		if len(entries) > 0 || err != nil {
			return entries, unlessDamage(err)
		}
	}
	return daily, nil
}

// admitsTicks reports whether a day takes ticks, and makes way for them.
func (j *job) admitsTicks(ctx context.Context, d symbolDay) (bool, error) {
	if admitted, known := j.admitted[d]; known {
		return admitted, nil
	}
	if j.Replace {
		j.tx.Forget(d.symbol, d.day)
		j.admitted[d] = true
		return true, nil
	}
	stored, err := j.shortestStored(ctx, d)
	j.admitted[d] = len(stored) == 0 || stored[0].Timeframe == market.Second1
	if !j.admitted[d] {
		j.untouched = append(j.untouched, d)
	}
	return j.admitted[d], err
}
