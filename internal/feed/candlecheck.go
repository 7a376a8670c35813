package feed

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// CandleRow is a candle as venues send it. A value that is null, missing or no
// number is unknown, so that one bad row does not fail a whole reply.
type CandleRow struct {
	Time, Open, High, Low, Close, Volume, OpenInterest market.Optional
}

// UnmarshalJSON reads an array of the fields in their order.
func (c *CandleRow) UnmarshalJSON(text []byte) error {
	var values []jsontext.Value
	_ = json.Unmarshal(text, &values) // what is no array leaves every field unknown
	fields := []*market.Optional{&c.Time, &c.Open, &c.High, &c.Low, &c.Close, &c.Volume, &c.OpenInterest}
	for i := range min(len(values), len(fields)) {
		if json.Unmarshal(values[i], fields[i]) != nil {
			*fields[i] = market.Optional{}
		}
	}
	return nil
}

// Bar returns the row for CheckCandles to judge. Its time counts in units since
// 1970. Start is 0 if that is unreadable or days after now, and all prices are
// 0 if a price or the volume is unknown.
func (c CandleRow) Bar(symbol market.Symbol, tf market.Timeframe, unit time.Duration, now market.Time) market.Bar {
	b := market.Bar{Symbol: symbol, Timeframe: tf, Flags: market.Backfill, OpenInterest: c.OpenInterest}
	stamp, whole := c.Time.OrZero().Scaled(0)
	latest := int64(now.Add(futureMax)) / unit.Milliseconds()
	if whole && 0 < stamp && stamp <= latest {
		b.Start = market.Time(stamp * unit.Milliseconds())
		b.End = b.Start.Add(tf.Duration())
	}
	if !slices.Contains([]market.Optional{c.Open, c.High, c.Low, c.Close, c.Volume}, market.Optional{}) {
		b.Open = c.Open.OrZero()
		b.High = c.High.OrZero()
		b.Low = c.Low.OrZero()
		b.Close = c.Close.OrZero()
		b.Volume = c.Volume.OrZero()
	}
	return b
}

// futureMax is more than a wrong time zone or local clock puts a candle ahead.
const futureMax = 48 * time.Hour

// Possible reports whether trading could have made the candle. Prices may be
// negative, but 0 stands for a missing one unless the candle also goes below it.
func Possible(b market.Bar) bool {
	inRange := func(price market.Decimal) bool { return !price.Less(b.Low) && !b.High.Less(price) }
	return inRange(b.Open) && inRange(b.Close) && !b.Low.IsZero() && b.Volume.Sign() >= 0 && b.OpenInterest.OrZero().Sign() >= 0
}

// CandleFault is a candle that CheckCandles refused.
type CandleFault struct {
	Start market.Time // as the venue gave it
	Why   string
}

// CheckCandles turns a venue's candles, in any order, into a series. A candle
// is never mended or moved: each interval that has only a bad one is a gap.
func CheckCandles(schedule *calendar.Schedule, candles []market.Bar) (entries []series.Entry, faults []CandleFault) {
	byStart := map[market.Time]series.Entry{}
	var offGrid []market.Bar
	for _, b := range candles {
		if b.Start == 0 {
			faults = append(faults, CandleFault{Why: "it has no time"})
			continue
		}
		start, end := schedule.Interval(b.Timeframe, b.Start)
		b.End = end
		why := ""
		switch earlier, repeated := byStart[start]; {
		case b.Start != start:
			faults = append(faults, CandleFault{Start: b.Start, Why: "it is off the grid"})
			offGrid = append(offGrid, b)
			continue
		case !Possible(b):
			why = "its prices or volume are missing or impossible"
		case repeated && earlier.Bar != b:
			why = "it came twice, with different values"
		default:
			byStart[start] = series.Entry{Bar: b}
			continue
		}
		faults = append(faults, CandleFault{Start: start, Why: why})
		byStart[start] = candleGap(b, start, end)
	}
	for _, b := range offGrid { // it holds trades of the interval that it starts in, and of the next
		for _, t := range []market.Time{b.Start, b.End} {
			start, end := schedule.Interval(b.Timeframe, t)
			if _, taken := byStart[start]; !taken {
				byStart[start] = candleGap(b, start, end)
			}
		}
	}
	for _, e := range byStart {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.Start, b.Start) })
	return entries, faults
}

func candleGap(of market.Bar, start, end market.Time) series.Entry {
	return series.OfGap(market.Gap{Symbol: of.Symbol, Timeframe: of.Timeframe, Start: start, End: end, Reason: market.GapUpstream})
}

// withGapsBetween makes a gap of every part of [from, to) that has no entry.
func withGapsBetween(entries []series.Entry, of market.Bar, from, to market.Time) (filled []series.Entry) {
	for _, e := range entries {
		if from < e.Start {
			filled = append(filled, candleGap(of, from, e.Start))
		}
		filled = append(filled, e)
		from = e.End
	}
	if from < to {
		filled = append(filled, candleGap(of, from, to))
	}
	return filled
}
