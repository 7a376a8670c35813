package importer

import (
	"context"
	"errors"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// A store may hold what a wrong stamp made of an import that believed it: a gap
// that leaps far ahead, and a bar or two where it lands. An honest file that is
// dated after today has no such gap, or has a day of trading after it.
const (
	leapMin       = 7 * dayLength
	strayTradeMax = 10 // seconds with a trade
)

// setAsideFuture moves to damaged/ each gap that leaps past today to a day with
// hardly a trade, and that day's bars.
func (j *job) setAsideFuture(ctx context.Context, now market.Time) error {
	for _, symbol := range j.tx.Stored().Symbols() {
		for gap, err := range j.tx.Stored().Read(ctx, symbol, market.Day1, now.Add(dayLength), store.Forever) {
			if err != nil {
				return unlessDamage(err)
			}
			if !gap.IsGap() || gap.End.Sub(gap.Start) < leapMin {
				continue
			}
			day := tickfile.DayOf(gap.End - 1)
			seconds, err := readDay(ctx, j.tx.Stored(), symbol, market.Second1, day)
			if unlessDamage(err) != nil {
				return err
			}
			if err == nil && countTraded(seconds) <= strayTradeMax {
				j.tx.SetAside(symbol, day, day.Add(dayLength))
			}
		}
	}
	return nil
}

// setAsideGapOver moves to damaged/ a stored gap that runs on past midnight from
// before a tick of the day. It would supersede the day's bars.
func (j *job) setAsideGapOver(ctx context.Context, symbol market.Symbol, midnight, tick market.Time) error {
	for e, err := range j.tx.Stored().Read(ctx, symbol, market.Day1, midnight, store.Forever) {
		if err == nil && e.IsGap() && e.Start.Add(time.Second) <= tick {
			j.tx.SetGapAside(&e)
		}
		return unlessDamage(err)
	}
	return nil
}

// unlessDamage lets an import go on past a damaged file of another day, which
// history reports.
func unlessDamage(err error) error {
	if _, damaged := errors.AsType[*store.DamageError](err); damaged {
		return nil
	}
	return err
}

func readDay(ctx context.Context, r *store.Reader, symbol market.Symbol, tf market.Timeframe, day market.Time) (entries []series.Entry, err error) {
	for e, err := range r.Read(ctx, symbol, tf, day, day.Add(dayLength)) {
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func traded(e *series.Entry) bool { return !e.IsGap() && !e.Flags.Has(market.Flat) }

func countTraded(entries []series.Entry) (n int) {
	for i := range entries {
		if traded(&entries[i]) {
			n++
		}
	}
	return n
}
