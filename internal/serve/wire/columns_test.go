package wire

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/market"
)

// at reads one of n values as the protocol's page says to.
func (c *Column) at(i, n int) float64 {
	var x float64
	switch width := len(c.Data) / n; width {
	case 1:
		x = float64(c.Data[i])
	case 2:
		x = float64(binary.LittleEndian.Uint16(c.Data[i*width:]))
	case 4:
		x = float64(binary.LittleEndian.Uint32(c.Data[i*width:]))
	case 8:
		x = math.Float64frombits(binary.LittleEndian.Uint64(c.Data[i*width:]))
	}
	return (float64(c.Base) + x) / math.Pow10(c.Places)
}

func TestColumnsHaveTheNearestFloatOfEveryValue(t *testing.T) {
	var encoder ColumnEncoder
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.Int64Range(-1<<60, 1<<60).Draw(t, "base")
		spread := rapid.Int64Range(0, 1<<rapid.IntRange(0, 60).Draw(t, "bits"))
		places := rapid.SampledFrom([]int{0, 2, 4, 8, 20}).Draw(t, "places")
		decimal := func() market.Decimal { return market.NewDecimal(base+spread.Draw(t, "x"), places) }
		bars := make([]market.Bar, rapid.IntRange(1, 5).Draw(t, "n"))
		for i := range bars {
			start := market.Time(spread.Draw(t, "start") % (1 << 42))
			bars[i] = market.Bar{
				Symbol: "NSE.SBIN-EQ", Start: start, End: start + 1000, Flags: market.Flags(spread.Draw(t, "flags")),
				Open: decimal(), High: decimal(), Low: decimal(), Close: decimal(), Volume: decimal(),
			}
			if rapid.Bool().Draw(t, "has oi") {
				bars[i].OpenInterest = market.Some(decimal())
			}
			encoder.Add(&bars[i])
		}

		var got Columns
		if err := json.Unmarshal(encoder.Flush(nil, 1)[HeaderSize:], &got); err != nil {
			t.Fatal(err)
		}
		for i, b := range bars {
			for column, want := range map[*Column]float64{
				&got.Start: float64(b.Start), &got.Length: float64(b.End - b.Start), &got.Flags: float64(b.Flags), &got.Volume: b.Volume.Float64(),
				&got.Open: b.Open.Float64(), &got.High: b.High.Float64(), &got.Low: b.Low.Float64(), &got.Close: b.Close.Float64(),
			} {
				if value := column.at(i, got.Count); value != want {
					t.Fatalf("bar %d of %+v is %v, want %v", i, column, value, want)
				}
			}
			oi := math.NaN()
			if got.OpenInterest != nil {
				oi = got.OpenInterest.at(i, got.Count)
			}
			if want, known := b.OpenInterest.Get(); known && oi != want.Float64() || !known && !math.IsNaN(oi) {
				t.Fatalf("the open interest of bar %d is %v, want %v", i, oi, b.OpenInterest)
			}
		}
	})
}
