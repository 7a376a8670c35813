package wire

import (
	"slices"
	"strconv"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/digits"
	"github.com/tickmux/tickmux/market"
)

// The encoders here are the fan-out's hot path. They write symbols, trade ids
// and reasons unescaped, since those are plain ASCII by construction.

// AppendEntry adds the frame of a live bar or gap to b.
func AppendEntry(b []byte, e *series.Entry) []byte {
	if e.Overdue {
		return finish(append(appendEntry(b, e), `,"past":true`...), len(b))
	}
	return finish(appendEntry(b, e), len(b))
}

// AppendPast adds the frame of a bar or gap that answers the given Sub.
func AppendPast(b []byte, e *series.Entry, id int64) []byte {
	return finish(appendInt(appendEntry(b, e), `,"id":`, id), len(b))
}

func appendEntry(b []byte, e *series.Entry) []byte {
	if e.IsGap() {
		b = appendSpan(begin(b, "gap"), e)
		if !e.VolumeUnknown {
			b = appendDecimal(b, `,"v":`, e.Volume)
		}
		return appendText(b, `,"reason":"`, string(e.Reason))
	}
	b = appendSpan(begin(b, ChannelBar), e)
	b = appendDecimal(b, `,"o":`, e.Open)
	b = appendDecimal(b, `,"h":`, e.High)
	b = appendDecimal(b, `,"l":`, e.Low)
	b = appendDecimal(b, `,"c":`, e.Close)
	b = appendDecimal(b, `,"v":`, e.Volume)
	b = appendKnown(b, `,"oi":`, e.OpenInterest)
	if e.Contract != "" {
		b = appendText(b, `,"contract":"`, string(e.Contract))
	}
	if e.Flags == 0 {
		return b
	}
	lead := `,"f":["`
	for name := range e.Flags.Names() {
		b = appendText(b, lead, name)
		lead = `,"`
	}
	return append(b, ']')
}

func appendSpan(b []byte, e *series.Entry) []byte {
	b = appendText(b, `,"s":"`, string(e.Symbol))
	if e.Timeframe != market.Second1 {
		b = appendText(b, `,"tf":"`, e.Timeframe.String())
	}
	b = appendInt(b, `,"start":`, int64(e.Start))
	return appendInt(b, `,"end":`, int64(e.End))
}

// AppendQuote adds q to b as a frame of ChannelQuote or ChannelTick, with
// its age as of now.
func AppendQuote(b []byte, channel string, q *market.Quote, now market.Time) []byte {
	start := len(b)
	b = beginStamped(b, channel, q.Symbol, q.Time)
	if q.Time != 0 {
		b = appendInt(b, `,"age":`, int64(max(now-q.Time, 0)))
	}
	b = appendKnown(b, `,"last":`, q.Last)
	b = appendKnown(b, `,"bid":`, q.Bid)
	b = appendKnown(b, `,"bid_size":`, q.BidSize)
	b = appendKnown(b, `,"ask":`, q.Ask)
	b = appendKnown(b, `,"ask_size":`, q.AskSize)
	b = appendKnown(b, `,"volume":`, q.Volume)
	b = appendKnown(b, `,"oi":`, q.OpenInterest)
	b = appendKnown(b, `,"avg_price":`, q.AveragePrice)
	b = appendKnown(b, `,"open":`, q.Open)
	b = appendKnown(b, `,"high":`, q.High)
	b = appendKnown(b, `,"low":`, q.Low)
	b = appendKnown(b, `,"prev_close":`, q.PrevClose)
	b = appendKnown(b, `,"lower_circuit":`, q.LowerCircuit)
	b = appendKnown(b, `,"upper_circuit":`, q.UpperCircuit)
	return finish(b, start)
}

// AppendTrade adds the frame of a trade to b.
func AppendTrade(b []byte, t *market.Trade) []byte {
	start := len(b)
	b = beginStamped(b, ChannelTrade, t.Symbol, t.Time)
	b = appendText(b, `,"id":"`, t.ID)
	b = appendDecimal(b, `,"p":`, t.Price)
	b = appendDecimal(b, `,"q":`, t.Size)
	if t.Side != "" {
		b = appendText(b, `,"side":"`, string(t.Side))
	}
	return finish(b, start)
}

// AppendBook adds the frame of a book, cut to depth levels a side, to b.
func AppendBook(b []byte, book *market.Book, depth int) []byte {
	start := len(b)
	b = beginStamped(b, ChannelBook, book.Symbol, book.Time)
	b = appendLevels(append(b, `,"bids":[`...), book.Bids, depth)
	b = appendLevels(append(b, `,"asks":[`...), book.Asks, depth)
	if book.Stale {
		b = append(b, `,"stale":true`...)
	}
	return finish(b, start)
}

func appendLevels(b []byte, levels []market.Level, depth int) []byte {
	lead := "["
	for _, level := range levels[:min(depth, len(levels))] {
		b = appendDecimal(appendDecimal(b, lead, level.Price), ",", level.Size)
		b = append(b, ']')
		lead = ",["
	}
	return append(b, ']')
}

func beginStamped(b []byte, kind string, symbol market.Symbol, at market.Time) []byte {
	b = appendText(begin(b, kind), `,"s":"`, string(symbol))
	if at == 0 {
		return b
	}
	return appendInt(b, `,"ts":`, int64(at))
}

func appendText(b []byte, lead, text string) []byte {
	return append(append(append(b, lead...), text...), '"')
}

func appendInt(b []byte, lead string, n int64) []byte {
	return appendSigned(append(b, lead...), n)
}

func appendSigned(b []byte, n int64) []byte {
	if n < 0 {
		return strconv.AppendInt(b, n, 10)
	}
	return digits.Append(b, uint64(n))
}

func appendDecimal(b []byte, lead string, d market.Decimal) []byte {
	return d.Append(append(b, lead...))
}

func appendKnown(b []byte, lead string, o market.Optional) []byte {
	if d, known := o.Get(); known {
		return appendDecimal(b, lead, d)
	}
	return b
}

// AppendClosed adds the frame of a marker to b.
func AppendClosed(b []byte, c *Closed) []byte {
	start := len(b)
	b = appendInt(begin(b, c.Type()), `,"id":`, c.ID)
	b = appendText(b, `,"tf":"`, c.Timeframe.String())
	b = appendInt(b, `,"end":`, int64(c.End))
	lead := `,"missing":["`
	for _, symbol := range c.Missing {
		b = appendText(b, lead, string(symbol))
		lead = `,"`
	}
	if len(c.Missing) > 0 {
		b = append(b, ']')
	}
	if c.Past {
		b = append(b, `,"past":true`...)
	}
	return finish(b, start)
}

// AppendStep adds the frame of a Step to b.
func AppendStep(b []byte, step Step) []byte {
	start := len(b)
	b = appendInt(begin(b, step.Type()), `,"at":`, int64(step.At))
	if step.More {
		b = append(b, `,"more":true`...)
	}
	if step.Last {
		b = append(b, `,"last":true`...)
	}
	return finish(b, start)
}

// AppendSnapshot adds to b the frame that gives a Sub the latest quotes and bars.
func AppendSnapshot(b []byte, id int64, quotes []*market.Quote, bars []*series.Entry, now market.Time) []byte {
	const usualBytes = 200 // of a quote or a bar; growing step by step would allocate five times as much
	start := len(b)
	b = slices.Grow(b, usualBytes*(len(quotes)+len(bars)))
	b = appendInt(begin(b, Snapshot{}.Type()), `,"id":`, id)
	b = appendObjects(append(b, `,"quotes":[`...), quotes, func(b []byte, q *market.Quote) []byte { return AppendQuote(b, ChannelQuote, q, now) })
	b = appendObjects(append(b, `,"bars":[`...), bars, AppendEntry)
	return finish(b, start)
}

// appendObjects ends a JSON array with the frames of items, less their headers.
func appendObjects[T any](b []byte, items []T, appendFrame func([]byte, T) []byte) []byte {
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		header := len(b)
		b = appendFrame(b, item)
		b = append(b[:header], b[header+HeaderSize:]...)
	}
	return append(b, ']')
}
