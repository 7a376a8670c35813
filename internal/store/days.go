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

// missedDays puts a gap over the trading time that is missing between the days of a
// series, or between a recording and what was added beside it. It is made when
// reading, as the days may be stored in any order.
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
			missed := d.missed(ctx, lastEnd, next)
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
			if e.Start > lastEnd && !gapBefore(&e) || !yield(e, nil) {
				return
			}
			lastEnd = e.End
		}
		mayEndInBounds := lastEnd != 0 && until != Forever && d.schedule.NextOpen(lastEnd) < until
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

// missed returns the trading time between two entries that nobody saw. Within an
// entry's own day that needs proof, since no candle is sent where nothing traded.
// The proof is that a recording or a file of ticks breaks off there.
func (d missedDays) missed(ctx context.Context, lastEnd market.Time, next *series.Entry) span {
	between := span{from: lastEnd, to: next.Start}
	if between.from == 0 || between.empty() || d.watched.holds(between) || d.schedule.NextOpen(between.from) >= between.to {
		return span{}
	}
	endsRecording := d.watched.from < between.from && between.from <= d.watched.to
	beginsRecording := d.watched.from < next.End && next.Start < d.watched.to
	firstDay := d.schedule.Day(between.from - 1)
	if firstDay.Holds(between.to) {
		if endsRecording || beginsRecording {
			return d.sessionsIn(between)
		}
		return span{}
	}
	unseen := span{from: firstDay.End, to: d.schedule.Day(between.to).Start}
	if endsRecording || d.endsPartial(ctx, next.Symbol, firstDay) {
		unseen.from = between.from
	}
	if beginsRecording || d.beginsPartial(ctx, next.Symbol, d.schedule.Day(between.to)) {
		unseen.to = between.to
	}
	return d.sessionsIn(unseen)
}

// beginsPartial reports whether a day's first minute is partial, as it is where ticks
// begin and never is in candles. A read that fails is reported by the main one.
func (d missedDays) beginsPartial(ctx context.Context, symbol market.Symbol, day calendar.Day) bool {
	first, _ := firstAfter(ctx, d.seriesReader, seriesID{Timeframe: market.Minute1, Symbol: symbol}, day.Start)
	return day.Holds(first.Start) && first.Flags.Has(market.Partial)
}

// endsPartial is beginsPartial for a day's last minute.
func (d missedDays) endsPartial(ctx context.Context, symbol market.Symbol, day calendar.Day) bool {
	last, _ := searchBack(ctx, d.seriesReader, seriesID{Timeframe: market.Minute1, Symbol: symbol}, day.End)
	return day.Holds(last.Start) && last.Flags.Has(market.Partial)
}

// sessionsIn narrows a span to its first and last moments of trading.
func (d missedDays) sessionsIn(s span) span {
	open := d.schedule.NextOpen(s.from)
	if open >= s.to {
		return span{}
	}
	day := d.schedule.Day(s.to - 1)
	for day.Closed || day.Open >= s.to {
		day = d.schedule.Day(day.Start - 1)
	}
	return span{from: open, to: min(s.to, day.Close)}
}
