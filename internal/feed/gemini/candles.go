package gemini

import (
	"cmp"
	"context"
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

// Candles implements feed.Venue. The venue ignores any range and gives a fixed
// number of the newest, so the result may start after from.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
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
	bars, err := barsOf(symbol, tf, rows)
	return slices.DeleteFunc(bars, func(b market.Bar) bool { return b.Start < from || b.Start >= to }), err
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
