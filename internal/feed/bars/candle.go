package bars

import (
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// candle is a bar in the making. An end of 0 means that there is none.
type candle struct {
	start, end                     market.Time
	open, high, low, close, volume market.Decimal
	openInterest                   market.Optional
	flags                          market.Flags
}

// newCandle returns one second at one price.
func newCandle(start market.Time, price market.Decimal) candle {
	return candle{start: start, end: start + second, open: price, high: price, low: price, close: price}
}

// fill makes a blank Bar the finished candle.
func (c *candle) fill(bar *market.Bar, name market.Symbol, tf market.Timeframe) {
	bar.Symbol = name
	bar.Timeframe = tf
	bar.Flags = c.flags
	bar.Start = c.start
	bar.End = c.end
	bar.Open = c.open
	bar.High = c.high
	bar.Low = c.low
	bar.Close = c.close
	bar.Volume = c.volume
	bar.OpenInterest = c.openInterest
}

func (c *candle) holds(t market.Time) bool { return c.start <= t && t < c.end }

func (c *candle) stretch(price market.Decimal) {
	if c.high.Less(price) {
		c.high = price
	}
	if price.Less(c.low) {
		c.low = price
	}
}

// extend adds the next part of c's interval. Prices come from the parts that
// are not flat, if there are any.
func (c *candle) extend(part *candle) {
	c.flags |= part.flags &^ market.Flat
	if part.openInterest.Known() {
		c.openInterest = part.openInterest
	}
	if part.flags.Has(market.Flat) {
		return
	}
	if c.flags.Has(market.Flat) {
		c.flags &^= market.Flat
		c.open = part.open
		c.high = part.high
		c.low = part.low
	}
	c.stretch(part.high)
	c.stretch(part.low)
	c.close = part.close
	c.volume = c.volume.Add(part.volume)
}

// takeRange gives the bar that holds the day's first trade all the day's prices so far.
func (bar *openSecond) takeRange(day *dayRange) {
	if !day.open.IsZero() {
		bar.open = day.open
		bar.opensDay = true
	}
	bar.stretch(day.high)
	bar.stretch(day.low)
}

// becomeDay gives a daily bar the exchange's own open, high and low.
func (c *candle) becomeDay(day *dayRange) {
	if !day.open.IsZero() {
		c.open = day.open
	}
	c.high = day.high
	c.low = day.low
	c.stretch(c.open)
	c.stretch(c.close)
}

// intervals holds the open bar of each timeframe above one second. Seconds go into
// the 5-second bar, which the longer ones take in only when it closes.
type intervals [series.Timeframes - 1]candle

func (v *intervals) of(tf market.Timeframe) *candle { return &v[tf-1] }

// add adds a part to the open bar of tf, which it opens if need be, and returns
// that bar's end.
func (v *intervals) add(tf market.Timeframe, day *calendar.Day, part *candle) market.Time {
	bar := v.of(tf)
	if bar.end != 0 && tf != market.Day1 {
		bar.extend(part)
		return bar.end
	}
	own := *part
	if tf == market.Day1 && !day.Closed && own.flags.Has(market.OffSession) {
		// The pre-open and the evening are part of a trading day, though missing them is no fault.
		own.flags &^= market.OffSession | market.Partial
	}
	if tf == market.Day1 && own.end <= day.Open {
		own.flags &^= market.Unconfirmed // only the session's first trade can bear out the auction
	}
	if bar.end != 0 {
		bar.extend(&own)
		return bar.end
	}
	*bar = own
	bar.start, bar.end = day.Interval(tf, part.start)
	return bar.end
}

// passUp adds a 5-second bar to every longer one.
func (v *intervals) passUp(day *calendar.Day, part *candle) {
	for tf := market.Second15; tf < series.Timeframes; tf++ {
		v.add(tf, day, part)
	}
}
