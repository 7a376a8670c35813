package store

import (
	"cmp"
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// spareDays is the downloaded candles of the days on which nothing was recorded
// or imported. They are flagged as backfill.
type spareDays struct {
	seriesReader // the downloads
	seen         seriesReader
	schedule     *calendar.Schedule
}

func (d spareDays) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var day calendar.Day
		var taken bool
		for e, err := range d.seriesReader.Read(ctx, symbol, tf, after, until) {
			if err == nil && !day.Holds(e.End-1) {
				day = d.schedule.Day(e.End - 1)
				taken, err = d.hasBars(ctx, seriesID{Timeframe: tf, Symbol: symbol}, day)
			}
			if err != nil {
				yield(series.Entry{}, err)
				return
			}
			if !e.IsGap() {
				e.Flags |= market.Backfill
			}
			if !taken && !yield(e, nil) {
				return
			}
		}
	}
}

// hasBars reports whether a bar was seen in a day's session. It looks at the
// minutes too, since a day that was seen in part may have closed no long bar.
func (d spareDays) hasBars(ctx context.Context, id seriesID, day calendar.Day) (bool, error) {
	for _, tf := range []market.Timeframe{id.Timeframe, market.Minute1} {
		for e, err := range d.seen.Read(ctx, id.Symbol, tf, day.Start, day.End) {
			if unlessDamage(err) != nil {
				return false, err
			}
			if err == nil && !e.IsGap() && e.InSession() {
				return true, nil
			}
		}
	}
	return false, nil
}

// missedDays puts a gap over the sessions that are missing between the days of a
// series. It is made when reading, as the days may be stored in any order.
type missedDays struct {
	seriesReader
	schedule *calendar.Schedule
	watched  span // by gateways, which record their own gaps
}

func (d missedDays) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		id := seriesID{Timeframe: tf, Symbol: symbol}
		last, err := searchBack(ctx, d.seriesReader, id, after)
		if err != nil {
			yield(series.Entry{}, err)
			return
		}
		lastEnd := last.End
		gapBefore := func(next *series.Entry) (wanted bool) {
			missed := d.missed(span{from: lastEnd, to: next.Start})
			if missed.empty() || missed.to <= after || missed.to > until {
				return true
			}
			return yield(series.OfGap(market.Gap{Symbol: symbol, Timeframe: tf, Start: missed.from, End: missed.to, Reason: market.GapUnsubscribed}), nil)
		}
		var damage error
		for e, err := range d.seriesReader.Read(ctx, symbol, tf, after, until) {
			if err != nil {
				damage = err
				break
			}
			if !gapBefore(&e) || !yield(e, nil) {
				return
			}
			lastEnd = e.End
		}
		mayEndInBounds := until != Forever && !d.missed(span{from: lastEnd, to: until + dayMillis}).empty()
		if unlessDamage(damage) == nil && mayEndInBounds {
			var next series.Entry
			next, err = firstAfter(ctx, d.seriesReader, id, until)
			if !gapBefore(&next) {
				return
			}
		}
		if err := cmp.Or(err, damage); err != nil {
			yield(series.Entry{}, err)
		}
	}
}

// missed returns the span of the sessions on the whole days between two entries.
func (d missedDays) missed(between span) (sessions span) {
	if between.from == 0 || between.to-between.from < dayMillis || d.watched.holds(between) {
		return span{}
	}
	open := d.schedule.NextOpen(d.schedule.Day(between.from - 1).End)
	for day := d.schedule.Day(d.schedule.Day(between.to).Start - 1); day.End > open; day = d.schedule.Day(day.Start - 1) {
		if !day.Closed {
			return span{from: open, to: day.Close}
		}
	}
	return span{}
}
