package fyers

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/market"
)

// resolution returns FYERS's name for a timeframe and the most days in one call.
func resolution(tf market.Timeframe) (name string, days int) {
	switch {
	case tf < market.Minute1:
		return fmt.Sprint(tf.Duration().Seconds(), "S"), 30
	case tf < market.Day1:
		return fmt.Sprint(tf.Duration().Minutes()), 99
	default:
		return "D", 365
	}
}

// Candles implements feed.CandleVenue. A range that reaches further back than the plan
// does is cut short.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	now := v.env.Now() // before the calls, so that a candle that ends during one counts as forming
	oldest, ok := v.plan.oldestCandle(tf, now)
	if !ok {
		return nil, feed.ErrNoCandles
	}
	_, days := resolution(tf)
	bars, err := india.PageCandles(max(from, oldest), to, market.TimeOf(now), days, func(from, to market.Time) ([]market.Bar, error) {
		return v.history(ctx, symbol, tf, from, to)
	})
	if err != nil {
		return nil, fmt.Errorf("%s candles of %s: %w", tf, symbol, err)
	}
	return bars, nil
}

// history makes one call, for the candles that start in [from, to).
func (v *Venue) history(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	schedule := v.Calendar.For(symbol)
	last := to - 1
	if tf == market.Day1 {
		last = schedule.Day(last).End - 1 // a day's candle is stamped 00:00 UTC, hours after it starts
	}
	name, _ := resolution(tf)
	query := url.Values{
		"symbol": {ticker(symbol)}, "resolution": {name}, "date_format": {"0"},
		"range_from": {strconv.FormatInt(from.UTC().Unix(), 10)}, "range_to": {strconv.FormatInt(last.UTC().Unix(), 10)},
	}
	if !v.listing(symbol).expires.IsZero() { // only contracts have open interest
		query.Set("oi_flag", "1")
	}
	var reply struct {
		Candles []feed.CandleRow `json:"candles"`
	}
	if err := v.get(ctx, "history", query, &reply); err != nil {
		return nil, err
	}
	bars := make([]market.Bar, len(reply.Candles))
	for i, row := range reply.Candles {
		if catalog.IsIndex(symbol) { // it has no volume to miss
			row.Volume = market.Some(row.Volume.OrZero())
		}
		b := row.Bar(symbol, tf, time.Second, to)
		if b.Start != 0 {
			start, end := schedule.Interval(tf, b.Start)
			b.End = end
			if tf == market.Day1 {
				b.Start = start
			}
		}
		bars[i] = b
	}
	return bars, nil
}
