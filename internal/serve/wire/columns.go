package wire

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// Columns is a run of one series' bars, for a DataFrame.
type Columns struct {
	ID        int64            `json:"id"`
	Symbol    market.Symbol    `json:"s"`
	Timeframe market.Timeframe `json:"tf"`
	Contract  market.Symbol    `json:"contract,omitzero"`
	Count     int              `json:"n"`

	Start        Column  `json:"start"`
	Length       Column  `json:"length"` // from the start to the end, which seldom changes
	Open         Column  `json:"o"`
	High         Column  `json:"h"`
	Low          Column  `json:"l"`
	Close        Column  `json:"c"`
	Volume       Column  `json:"v"`
	OpenInterest *Column `json:"oi,omitzero"` // nil if no bar has one, and NaN for each that has none
	Flags        Column  `json:"f"`
}

// Column is some numbers, each of which is (Base + x) / 10^Places. Data has every x, little-endian,
// in the same number of bytes: none if all are 0, an unsigned integer of 1, 2 or 4, or a float64.
type Column struct {
	Base   int64  `json:"base,omitzero"`
	Places int    `json:"places,omitzero"`
	Data   []byte `json:"data"`
}

// exactMax is the limit of the whole numbers that a float64 holds. Dividing one
// of those by a power of ten gives the float that is nearest to the decimal.
const exactMax = 1 << 53

// The keys of the columns that are decimals, as they lead their values.
var decimalLeads = [...]string{`,"o":`, `,"h":`, `,"l":`, `,"c":`, `,"v":`, `,"oi":`}

// ColumnEncoder gathers the bars of one frame of Columns after another.
type ColumnEncoder struct {
	first                  market.Bar
	starts, lengths, flags []int64
	decimals               [len(decimalLeads)][]market.Optional

	scaled []int64 // these two serve each column in turn
	data   []byte
}

// Len returns how many bars have been gathered.
func (c *ColumnEncoder) Len() int { return len(c.starts) }

// Takes reports whether a bar has the symbol, timeframe and contract of any that have been gathered.
func (c *ColumnEncoder) Takes(bar *market.Bar) bool {
	return c.Len() == 0 || bar.Symbol == c.first.Symbol && bar.Timeframe == c.first.Timeframe && bar.Contract == c.first.Contract
}

// Add gathers a bar that it Takes.
func (c *ColumnEncoder) Add(bar *market.Bar) {
	if c.Len() == 0 {
		c.first = *bar
	}
	if c.Len() == cap(c.starts) {
		c.grow()
	}
	c.starts = append(c.starts, int64(bar.Start))
	c.lengths = append(c.lengths, int64(bar.End-bar.Start))
	c.flags = append(c.flags, int64(bar.Flags))
	c.decimals[0] = append(c.decimals[0], market.Some(bar.Open))
	c.decimals[1] = append(c.decimals[1], market.Some(bar.High))
	c.decimals[2] = append(c.decimals[2], market.Some(bar.Low))
	c.decimals[3] = append(c.decimals[3], market.Some(bar.Close))
	c.decimals[4] = append(c.decimals[4], market.Some(bar.Volume))
	c.decimals[5] = append(c.decimals[5], bar.OpenInterest)
}

// grow takes larger steps than append, which would allocate a frame's worth five times over.
func (c *ColumnEncoder) grow() {
	more := max(64, 7*c.Len())
	c.starts = slices.Grow(c.starts, more)
	c.lengths = slices.Grow(c.lengths, more)
	c.flags = slices.Grow(c.flags, more)
	for i := range c.decimals {
		c.decimals[i] = slices.Grow(c.decimals[i], more)
	}
}

// Flush adds to b the frame of the bars that have been gathered, if there are any, and forgets them.
func (c *ColumnEncoder) Flush(b []byte, id int64) []byte {
	const usualBytes = 24 // of a bar
	if c.Len() == 0 {
		return b
	}
	start := len(b)
	b = slices.Grow(b, usualBytes*c.Len())
	b = appendInt(begin(b, Columns{}.Type()), `,"id":`, id)
	b = appendText(b, `,"s":"`, string(c.first.Symbol))
	b = appendText(b, `,"tf":"`, c.first.Timeframe.String())
	if c.first.Contract != "" {
		b = appendText(b, `,"contract":"`, string(c.first.Contract))
	}
	b = appendInt(b, `,"n":`, int64(c.Len()))
	b = appendColumn(b, `,"start":`, c.pack(c.starts, 0))
	b = appendColumn(b, `,"length":`, c.pack(c.lengths, 0))
	for i, values := range c.decimals {
		if slices.ContainsFunc(values, market.Optional.Known) {
			b = appendColumn(b, decimalLeads[i], c.packDecimals(values))
		}
		c.decimals[i] = values[:0]
	}
	b = appendColumn(b, `,"f":`, c.pack(c.flags, 0))
	c.starts = c.starts[:0]
	c.lengths = c.lengths[:0]
	c.flags = c.flags[:0]
	return finish(b, start)
}

func appendColumn(b []byte, lead string, column Column) []byte {
	b = base64.StdEncoding.AppendEncode(append(append(b, lead...), `{"data":"`...), column.Data)
	b = append(b, '"')
	if column.Base != 0 {
		b = appendInt(b, `,"base":`, column.Base)
	}
	if column.Places != 0 {
		b = appendInt(b, `,"places":`, int64(column.Places))
	}
	return append(b, '}')
}

func (c *ColumnEncoder) packDecimals(values []market.Optional) Column {
	for _, places := range [...]int{2, 8} { // those of most prices, and of the rest
		if c.scale(values, places) {
			return c.pack(c.scaled, places)
		}
	}
	c.data = c.data[:0]
	for _, value := range values {
		x := math.NaN()
		if d, known := value.Get(); known {
			x = d.Float64()
		}
		c.data = binary.LittleEndian.AppendUint64(c.data, math.Float64bits(x))
	}
	return Column{Data: c.data}
}

// scale sets c.scaled to the values times 10^places, and reports whether all of those are whole and exact.
func (c *ColumnEncoder) scale(values []market.Optional, places int) bool {
	c.scaled = slices.Grow(c.scaled[:0], len(values))
	for _, value := range values {
		n, whole := value.OrZero().Scaled(places)
		if !value.Known() || !whole || n < -exactMax/2 || n > exactMax/2 { // so that any difference is exact too
			return false
		}
		c.scaled = append(c.scaled, n)
	}
	return true
}

// pack returns some numbers in the fewest bytes. The Column lasts until the next is made.
func (c *ColumnEncoder) pack(numbers []int64, places int) Column {
	base, most := numbers[0], numbers[0]
	for _, n := range numbers {
		base = min(base, n)
		most = max(most, n)
	}
	spread := most - base
	if spread == 0 {
		return Column{Base: base, Places: places}
	}
	data := slices.Grow(c.data[:0], 8*len(numbers))
	for _, n := range numbers {
		switch x := n - base; {
		case spread > math.MaxUint32:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(float64(x)))
		case spread > math.MaxUint16:
			data = binary.LittleEndian.AppendUint32(data, uint32(x))
		case spread > math.MaxUint8:
			data = binary.LittleEndian.AppendUint16(data, uint16(x))
		default:
			data = append(data, byte(x))
		}
	}
	c.data = data
	return Column{Base: base, Places: places, Data: data}
}
