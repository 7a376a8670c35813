package importer

import (
	"context"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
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

// spans reports whether what is stored of a symbol reaches to the day, or across it.
func (j *job) spans(d symbolDay) bool {
	from, to := j.tx.Stored().Span(d.symbol)
	return from < d.day.Add(dayLength) && d.day < to
}

// shortestStored returns a day's entries of the shortest timeframe that has any.
func (j *job) shortestStored(ctx context.Context, d symbolDay) ([]series.Entry, error) {
	if !j.spans(d) {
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

// admission says whether a symbol's day takes ticks.
type admission uint8

const (
	undecided admission = iota
	admitted
	refused
)

// offer gives a tick to its day, and returns whether that takes them. Replace waits
// for a second stamp: a file's first row may be the snapshot of an earlier day,
// which it must not wipe out.
func (j *job) offer(ctx context.Context, d symbolDay, t *store.Tick) (admission, error) {
	if j.admissions[d] == undecided {
		j.waiting[d] = append(j.waiting[d], *t)
		if waiting := j.waiting[d]; j.Replace && waiting[0].Time == t.Time && len(waiting) < tiesMax {
			return undecided, nil
		}
		err := j.decide(ctx, d, j.Replace)
		return j.admissions[d], err
	}
	if j.admissions[d] == refused {
		return refused, nil
	}
	return admitted, j.tx.AddTick(d.day, t)
}

// decide settles a day's admission, and hands on the ticks that wait for it.
func (j *job) decide(ctx context.Context, d symbolDay, replace bool) error {
	waiting := j.waiting[d]
	delete(j.waiting, d)
	if replace {
		j.tx.Forget(d.symbol, d.day)
	} else {
		stored, err := j.shortestStored(ctx, d)
		if err != nil || len(stored) > 0 && stored[0].Timeframe != market.Second1 {
			j.admissions[d] = refused
			j.untouched = append(j.untouched, d)
			return err
		}
	}
	j.admissions[d] = admitted
	for i := range waiting {
		if err := j.tx.AddTick(d.day, &waiting[i]); err != nil {
			return err
		}
	}
	return nil
}
