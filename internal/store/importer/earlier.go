package importer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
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

// forget drops the ticks that are kept of a symbol's day, and what it inherited.
func (j *job) forget(d symbolDay) {
	j.tx.Forget(d.symbol, d.day)
	j.forgotten[d.day] = append(j.forgotten[d.day], d.symbol)
}

// admit settles which symbols of the given pieces a day takes. Replace needs a second
// stamp: a file's first row may be the snapshot of an earlier day, which it must not
// wipe out.
func (j *job) admit(ctx context.Context, day market.Time) error {
	spans := map[market.Symbol]tickfile.Span{}
	for _, p := range j.given[day] {
		for symbol, own := range p.Symbols {
			all := spans[symbol]
			all.Include(own.Oldest)
			all.Include(own.Newest)
			spans[symbol] = all
		}
	}
	for _, symbol := range slices.Sorted(maps.Keys(spans)) {
		d := symbolDay{symbol: symbol, day: day}
		if j.Replace && spans[symbol].Oldest < spans[symbol].Newest {
			j.forget(d)
			continue
		}
		admitted, err := j.admits(ctx, d)
		if err != nil {
			return err
		}
		if admitted {
			continue
		}
		for _, p := range j.given[day] {
			p.forget(symbol)
		}
	}
	j.given[day] = slices.DeleteFunc(j.given[day], (*piece).isForgotten)
	return nil
}

// admits reports whether a symbol's day takes ticks, and notes one that does not.
func (j *job) admits(ctx context.Context, d symbolDay) (bool, error) {
	stored, err := j.shortestStored(ctx, d)
	if len(stored) == 0 || stored[0].Timeframe == market.Second1 {
		return true, err
	}
	j.untouched = append(j.untouched, d)
	return false, err
}

// keepDays joins the given pieces to the kept ones. It returns, in order, the days
// to build: those that were given ticks or lose some, and those that have lost
// entries to a damaged file that they share with one of them.
func (j *job) keepDays(ctx context.Context) (days []market.Time, err error) {
	given := slices.Sorted(maps.Keys(j.given))
	touched := slices.Clone(given)
	for _, day := range j.tx.TickDays() {
		if j.forgotten[day] != nil && j.given[day] == nil {
			touched = append(touched, day)
		}
	}
	for _, day := range touched {
		if err := j.gather(ctx, day); err != nil {
			return nil, err
		}
	}
	if err := j.settleStrays(ctx, given); err != nil {
		return nil, err
	}
	for _, day := range distinct(slices.AppendSeq(touched, maps.Keys(j.rearranged))) {
		changed, err := j.keepDay(ctx, day)
		if err != nil {
			return nil, err
		}
		if !changed && len(j.given[day]) == 0 {
			continue
		}
		damaged, err := j.tx.Mend(day)
		if err != nil {
			return nil, err
		}
		days = append(append(days, day), damaged...)
	}
	return distinct(days), nil
}

// distinct sorts days, and leaves each once.
func distinct(days []market.Time) []market.Time {
	slices.Sort(days)
	return slices.Compact(days)
}

// gather adds to a day's kept pieces the given ones that it admits.
func (j *job) gather(ctx context.Context, day market.Time) error {
	if err := j.admit(ctx, day); err != nil {
		return err
	}
	kept, err := j.piecesOf(ctx, day)
	if err != nil {
		return err
	}
	for _, p := range kept {
		for _, symbol := range j.forgotten[day] {
			p.forget(symbol)
		}
	}
	j.pieces[day] = slices.Concat(kept, j.given[day])
	return nil
}

func (j *job) keepDay(ctx context.Context, day market.Time) (changed bool, err error) {
	j.pieces[day], err = j.withoutContained(ctx, j.pieces[day])
	if err != nil {
		return false, err
	}
	if err := j.join(ctx, day, j.pieces[day]); err != nil {
		return false, err
	}
	return j.keepPieces(ctx, day, j.pieces[day])
}
