package query

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// After a split or a bonus issue the venue divides its old candles by the ratio,
// while stored bars keep the prices that traded. Prices that differ by more than
// one part in these are taken for a sign of that.
const (
	scaleParts = 50 // between a stored bar and the candle that holds it
	jumpParts  = 25 // between one day's last bar and the next day's first
	leapParts  = 4  // the same, but beyond what a share may move in a day
)

// adjustedUntil returns the end of the last day whose stored bars, among entries,
// are not on the scale of the venue's candles, or 0 if there is none.
func (w *warmUp) adjustedUntil(ctx context.Context, entries []series.Entry, known answer) market.Time {
	today := w.schedule.Day(w.settled).Start // a split takes effect overnight
	var stored []market.Bar
	for _, e := range entries {
		if !e.IsGap() && e.End <= today && e.Bar != known.candles[spanOf(e.Bar)] {
			stored = append(stored, e.Bar)
		}
	}
	if len(stored) == 0 {
		return 0
	}
	tf := w.Timeframe
	if _, covered := known.candles[spanOf(stored[0])]; !covered {
		if !w.jumps(entries) {
			return 0 // no call is spent on a series that is plainly of one piece
		}
		tf = market.Day1 // which a venue has even if it lacks the timeframe
		known, _ = w.ask(ctx, tf, w.schedule.Day(stored[0].Start).Start, nil)
	}
	return offScaleUntil(w.schedule, tf, stored, known)
}

// offScaleUntil returns the end of the last day whose stored bars are not on the scale
// of the known candles, which are of timeframe tf, or 0 if there is none.
func offScaleUntil(schedule *calendar.Schedule, tf market.Timeframe, stored []market.Bar, known answer) market.Time {
	var day calendar.Day
	votes := map[market.Time]int{} // by the day's end; most of its bars decide
	for _, b := range stored {
		if !day.Holds(b.Start) {
			day = schedule.Day(b.Start)
		}
		start, end := day.Interval(tf, b.Start)
		candle, given := known.candles[span{start: start, end: end}]
		if !given {
			continue
		}
		if offScale(b, candle) {
			votes[day.End]++
		} else {
			votes[day.End]--
		}
	}
	var until market.Time
	for end, vote := range votes {
		if vote > 0 {
			until = max(until, end)
		}
	}
	return until
}

// cachesAsOf returns the caches, but for those that were filled after a split that had yet to happen at until.
func (s *Service) cachesAsOf(ctx context.Context, k key, until market.Time) []cache {
	return slices.DeleteFunc(slices.Clone(s.caches), func(c cache) bool { return s.adjustedSince(ctx, c, k, until) })
}

// adjustedSince reports whether the next bar that was stored after a time is off a cache's scale.
func (s *Service) adjustedSince(ctx context.Context, c cache, k key, until market.Time) bool {
	for e, err := range s.Stored().Read(ctx, k.symbol, k.tf, until, store.Forever) {
		if err != nil || e.IsGap() || !e.InSession() {
			continue
		}
		known, _ := c.read(ctx, k, spanOf(e.Bar), 0)
		candle, ok := known.candles[spanOf(e.Bar)]
		return ok && offScale(e.Bar, candle)
	}
	return false
}

// jumps reports whether the price leaps overnight, or where backfill joins the recording.
func (w *warmUp) jumps(entries []series.Entry) bool {
	bars := slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return e.IsGap() })
	for i := 1; i < len(bars); i++ {
		before := bars[i-1]
		after := bars[i]
		if !w.recordedTogether(before.Bar, after.Bar) && apart(before.Close, after.Open, jumpParts) {
			return true
		}
	}
	return false
}

func (w *warmUp) recordedTogether(a, b market.Bar) bool {
	return !(a.Flags | b.Flags).Has(market.Backfill) && w.sameDay(a, b)
}

func (w *warmUp) sameDay(a, b market.Bar) bool { return w.schedule.Day(a.Start).Holds(b.Start) }

// sinceLeap cuts entries off where the price leaps overnight from a cached candle,
// which may be from before a split. It is for when the venue cannot be asked.
func (w *warmUp) sinceLeap(entries []series.Entry, known answer) []series.Entry {
	next := -1 // the index of the bar that follows
	for i, e := range slices.Backward(entries) {
		if e.IsGap() {
			continue
		}
		unchecked := e.Bar == known.candles[spanOf(e.Bar)] && !known.covers(spanOf(e.Bar))
		if next >= 0 && unchecked && apart(e.Close, entries[next].Open, leapParts) && !w.sameDay(e.Bar, entries[next].Bar) {
			return entries[next:]
		}
		next = i
	}
	return entries
}

// offScale reports whether both ends of a bar's range lie to one side of those of
// the candle that holds it. Seeing only part of the trading cannot cause that.
func offScale(b, candle market.Bar) bool {
	higher := above(b.High, candle.High, scaleParts) && above(b.Low, candle.Low, scaleParts)
	lower := above(candle.High, b.High, scaleParts) && above(candle.Low, b.Low, scaleParts)
	return higher || lower
}

func apart(a, b market.Decimal, parts int64) bool { return above(a, b, parts) || above(b, a, parts) }

// above reports whether a exceeds b by more than one part in parts.
func above(a, b market.Decimal, parts int64) bool {
	if !b.Less(a) {
		return false
	}
	margin, _ := b.Abs().Div(market.Int(parts)) // dividing by a whole number cannot overflow
	return margin.Less(a.Sub(b))
}
