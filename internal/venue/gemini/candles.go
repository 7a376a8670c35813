package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// frames are the venue's names for timeframes. It refuses the "1h" and "1d" of
// its own specification.
var frames = map[market.Timeframe]string{
	market.Minute1: "1m", market.Minute5: "5m", market.Minute15: "15m", market.Minute30: "30m", market.Hour1: "1hr", market.Day1: "1day",
}

// parts are the timeframes that others are added up from. A day needs its part
// only if the venue's does not start at midnight UTC.
var parts = map[market.Timeframe]market.Timeframe{
	market.Minute3: market.Minute1, market.Minute10: market.Minute5, market.Day1: market.Hour1,
}

// Candles implements feed.CandleVenue. The venue ignores any range and gives a fixed
// number of the newest, so the result may start after from.
func (v *Venue) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	bars, err := v.newestCandles(ctx, symbol, tf)
	if part, ok := parts[tf]; ok && errors.Is(err, feed.ErrNoCandles) {
		bars, err = v.newestCandles(ctx, symbol, part)
		checked, _ := feed.CheckCandles(v.traits.Calendar.For(symbol), bars) // a bad part spoils its sum, which the feed reports
		bars = addUp(checked, tf)
	}
	return slices.DeleteFunc(bars, func(b market.Bar) bool { return b.Start != 0 && (b.End <= from || b.Start >= to) }), err
}

func (v *Venue) newestCandles(ctx context.Context, symbol market.Symbol, tf market.Timeframe) ([]market.Bar, error) {
	name := symbol.Name()
	path := "/v2/candles/"
	if frames[tf] == "" || isPerpetual(name) && tf != market.Minute1 || strings.HasPrefix(name, contractPrefix) {
		return nil, feed.ErrNoCandles
	}
	if isPerpetual(name) {
		path = "/v2/derivatives/candles/"
	}
	var rows []feed.CandleRow
	if err := v.get(ctx, path+pathName(symbol)+"/"+frames[tf], &rows); err != nil {
		return nil, err
	}
	bars := barsOf(symbol, tf, rows, market.TimeOf(v.env.Now()))
	atMidnight := func(b market.Bar) bool { return b.Start == startOf(market.Day1, b.Start) }
	if tf == market.Day1 && len(bars) > 0 && !slices.ContainsFunc(bars, atMidnight) {
		// The venue does not say in which zone its day starts.
		return nil, fmt.Errorf("%w: Gemini's are not counted from midnight UTC", feed.ErrNoCandles)
	}
	return bars, nil
}

func startOf(tf market.Timeframe, t market.Time) market.Time {
	return market.TimeOf(t.UTC().Truncate(tf.Duration()))
}

// barsOf returns the rows oldest first.
func barsOf(symbol market.Symbol, tf market.Timeframe, rows []feed.CandleRow, now market.Time) []market.Bar {
	bars := make([]market.Bar, len(rows))
	for i, row := range rows {
		bars[i] = row.Bar(symbol, tf, time.Millisecond, now)
	}
	slices.SortStableFunc(bars, func(a, b market.Bar) int { return cmp.Compare(a.Start, b.Start) })
	for i := range bars {
		b := &bars[i]
		if b.Volume.IsZero() {
			b.Flags |= market.Flat
		}
		// The open can be the previous close, and so outside the range that traded.
		traded := *b
		traded.Open = b.Close
		if feed.Possible(traded) && (i == 0 || b.Open == bars[i-1].Close) {
			stretch(b, b.Open)
		}
	}
	return bars
}

// stretch widens the range of b to hold price.
func stretch(b *market.Bar, price market.Decimal) {
	if b.High.Less(price) {
		b.High = price
	}
	if price.Less(b.Low) {
		b.Low = price
	}
}

// addUp makes bars of tf from a series of shorter ones. One that lacks a part has
// no prices, which makes it a gap; only before the oldest part is none expected.
func addUp(parts []series.Entry, tf market.Timeframe) (bars []market.Bar) {
	for len(parts) > 0 {
		start := startOf(tf, parts[0].Start)
		end := start.Add(tf.Duration())
		n := slices.IndexFunc(parts, func(part series.Entry) bool { return part.Start >= end })
		if n < 0 {
			n = len(parts)
		}
		if len(bars) > 0 || parts[0].Start == start {
			sum := market.Bar{Symbol: parts[0].Symbol}
			if n == int(tf.Duration()/parts[0].Timeframe.Duration()) {
				sum = sumOf(parts[:n])
			}
			sum.Timeframe = tf
			sum.Start = start
			sum.End = end
			bars = append(bars, sum)
		}
		parts = parts[n:]
	}
	return bars
}

// sumOf takes its prices from the parts that traded, if any did. It has none if
// a part is a gap.
func sumOf(parts []series.Entry) market.Bar {
	var sum market.Bar
	for i, part := range parts {
		switch {
		case part.IsGap():
			return market.Bar{Symbol: part.Symbol}
		case i == 0 || sum.Flags.Has(market.Flat):
			sum = part.Bar
		case !part.Flags.Has(market.Flat):
			stretch(&sum, part.High)
			stretch(&sum, part.Low)
			sum.Close = part.Close
			sum.Volume = sum.Volume.Add(part.Volume)
		}
	}
	return sum
}
