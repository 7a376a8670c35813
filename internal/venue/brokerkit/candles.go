package brokerkit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// publishingLag is how long after its end a broker may take to have a candle.
const publishingLag = 5 * time.Minute

// Chart is a broker's candles of one timeframe.
type Chart struct {
	Timeframe market.Timeframe
	Days      int       // the most in one call
	Oldest    time.Time // that it has

	// Fetch makes one call for the Indian days from first to last, both included. Whole
	// days are asked for, since brokers do not say what they do with a range's edges. A
	// row's Time is in Unix seconds.
	Fetch func(in *Instrument, first, last time.Time) ([]feed.CandleRow, error)
}

// CandlesFrom implements feed.CandleVenue's Candles. If the chart is of a shorter
// timeframe than tf, its candles are added up.
func (a *Account) CandlesFrom(chart Chart, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	in, refusal := a.instrument(symbol)
	if refusal != nil {
		return nil, refusal
	}
	schedule := a.Calendar.For(symbol)
	now := market.TimeOf(a.env.Now()) // before the calls, so that a candle that ends during one counts as forming
	from = max(from, market.TimeOf(chart.Oldest))
	pageDays := chart.Days - 2 // a page grows to whole days at both ends
	bars, err := india.PageCandles(from, to, now, pageDays, func(from, to market.Time) ([]market.Bar, error) {
		rows, err := chart.Fetch(in, from.UTC().In(calendar.IST()), (to - 1).UTC().In(calendar.IST()))
		if err != nil {
			return nil, err
		}
		bars := in.barsOf(rows, chart.Timeframe, schedule, now)
		if chart.Timeframe != tf {
			bars = addUp(bars, tf, schedule, now)
		}
		return bars, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s candles of %s: %w", tf, symbol, err)
	}
	return bars, nil
}

func (in *Instrument) barsOf(rows []feed.CandleRow, tf market.Timeframe, schedule *calendar.Schedule, now market.Time) (bars []market.Bar) {
	for _, row := range rows {
		for _, price := range []*market.Optional{&row.Open, &row.High, &row.Low, &row.Close} {
			*price = in.price(*price)
		}
		if !in.IsContract() {
			row.OpenInterest = market.Optional{}
		}
		if in.IsIndex() {
			row.Volume = market.Some(market.Int(0))
		}
		b := row.Bar(in.Symbol, tf, time.Second, now)
		if b.Start != 0 {
			day := schedule.Day(b.Start)
			if tf == market.Day1 {
				b.Start = day.Start
			} else if in.IsIndex() && b.Start == day.Close { // its closing value, which is no interval's
				continue
			}
			_, b.End = day.Interval(tf, b.Start)
		}
		bars = append(bars, b)
	}
	return bars
}

// addUp makes candles of tf from whole days of shorter ones. An interval with no trade
// may have no candle, so a missing part spoils no sum, but a bad one does.
func addUp(parts []market.Bar, tf market.Timeframe, schedule *calendar.Schedule, now market.Time) (sums []market.Bar) {
	checked, _ := feed.CheckCandles(schedule, parts) // the feed reports the sums that a bad part spoils
	for _, part := range checked {
		start, end := schedule.Interval(tf, part.Start)
		if len(sums) == 0 || sums[len(sums)-1].Start != start {
			first := part.Bar
			first.Timeframe = tf
			first.Start = start
			first.End = end
			sums = append(sums, first)
		} else {
			extend(&sums[len(sums)-1], &part)
		}
	}
	if n := len(sums); n > 0 {
		newest := sums[n-1]
		if checked[len(checked)-1].End < newest.End && now.Sub(newest.End) < publishingLag {
			sums = sums[:n-1] // its last part may be yet to come
		}
	}
	if at := slices.IndexFunc(parts, func(b market.Bar) bool { return b.Start == 0 }); at >= 0 {
		return []market.Bar{{Symbol: parts[at].Symbol, Timeframe: tf}} // a part with no time may belong to any sum
	}
	return sums
}

// extend adds a later part to sum. A gap leaves the sum with no prices, for good.
func extend(sum *market.Bar, part *series.Entry) {
	if part.IsGap() || !feed.Possible(*sum) {
		*sum = market.Bar{Symbol: sum.Symbol, Timeframe: sum.Timeframe, Start: sum.Start, End: sum.End}
		return
	}
	if sum.High.Less(part.High) {
		sum.High = part.High
	}
	if part.Low.Less(sum.Low) {
		sum.Low = part.Low
	}
	sum.Close = part.Close
	sum.Volume = sum.Volume.Add(part.Volume)
	sum.OpenInterest = cmp.Or(part.OpenInterest, sum.OpenInterest)
}
