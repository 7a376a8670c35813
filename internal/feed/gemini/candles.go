package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// frames are the venue's names for timeframes. It refuses the "1h" and "1d" of
// its own specification.
var frames = map[market.Timeframe]string{
	market.Minute1: "1m", market.Minute5: "5m", market.Minute15: "15m", market.Minute30: "30m", market.Hour1: "1hr", market.Day1: "1day",
}

// candle is the start in milliseconds, open, high, low, close and volume.
type candle [6]market.Decimal

// parts are the timeframes that others are added up from. A day needs its part
// only if the venue's does not start at midnight UTC.
var parts = map[market.Timeframe]market.Timeframe{
	market.Minute3: market.Minute1, market.Minute10: market.Minute5, market.Day1: market.Hour1,
}

// Candles implements feed.Venue. The venue ignores any range and gives a fixed
// number of the newest, so the result may start after from.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	bars, err := v.newestCandles(ctx, symbol, tf)
	if part, ok := parts[tf]; ok && errors.Is(err, feed.ErrNoCandles) {
		bars, err = v.newestCandles(ctx, symbol, part)
		bars = addUp(bars, tf)
	}
	return slices.DeleteFunc(bars, func(b market.Bar) bool { return b.Start < from || b.Start >= to }), err
}

func (v *Venue) newestCandles(ctx context.Context, symbol market.Symbol, tf market.Timeframe) ([]market.Bar, error) {
	name, path := symbol.Name(), "/v2/candles/"
	if frames[tf] == "" || isPerpetual(name) && tf != market.Minute1 || strings.HasPrefix(name, contractPrefix) {
		return nil, feed.ErrNoCandles
	}
	if isPerpetual(name) {
		path = "/v2/derivatives/candles/"
	}
	var rows []candle
	if err := v.get(ctx, path+pathName(symbol)+"/"+frames[tf], &rows); err != nil {
		return nil, err
	}
	return barsOf(symbol, tf, rows)
}

// addUp makes bars of tf from shorter ones, and leaves out any that lacks a
// part. Prices come from the parts that traded, if any did.
func addUp(shorter []market.Bar, tf market.Timeframe) (bars []market.Bar) {
	var sum market.Bar
	for _, part := range shorter {
		start := market.TimeOf(part.Start.UTC().Truncate(tf.Duration()))
		switch {
		case part.Start != start && part.Start != sum.End:
			continue
		case part.Start == start || sum.Flags.Has(market.Flat):
			sum = part
		case !part.Flags.Has(market.Flat):
			prices := []market.Decimal{sum.High, sum.Low, part.High, part.Low}
			sum.High, sum.Low = slices.MaxFunc(prices, market.Decimal.Cmp), slices.MinFunc(prices, market.Decimal.Cmp)
			sum.Close, sum.Volume = part.Close, sum.Volume.Add(part.Volume)
		}
		sum.Timeframe, sum.Start, sum.End = tf, start, part.End
		if sum.End == start.Add(tf.Duration()) {
			bars = append(bars, sum)
		}
	}
	return bars
}

func barsOf(symbol market.Symbol, tf market.Timeframe, rows []candle) ([]market.Bar, error) {
	var bars []market.Bar
	for _, row := range rows {
		start, whole := row[0].Scaled(0)
		if !whole || start%tf.Duration().Milliseconds() != 0 {
			// The venue does not say in which zone its day starts.
			return nil, fmt.Errorf("%w: Gemini's are not counted from midnight UTC", feed.ErrNoCandles)
		}
		bar := market.Bar{
			Symbol: symbol, Timeframe: tf, Flags: market.Backfill, Start: market.Time(start), End: market.Time(start).Add(tf.Duration()),
			Open: row[1], Close: row[4], Volume: row[5],
			// The open can be the previous close, and so outside the range that traded.
			High: slices.MaxFunc(row[1:5], market.Decimal.Cmp), Low: slices.MinFunc(row[1:5], market.Decimal.Cmp),
		}
		if bar.Volume.IsZero() {
			bar.Flags |= market.Flat
		}
		bars = append(bars, bar)
	}
	slices.SortStableFunc(bars, func(a, b market.Bar) int { return cmp.Compare(a.Start, b.Start) })
	return slices.CompactFunc(bars, func(a, b market.Bar) bool { return a.Start == b.Start }), nil
}
