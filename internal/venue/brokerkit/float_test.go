package brokerkit

import (
	"math"
	"testing"

	"github.com/tickmux/tickmux/market"
)

func TestEveryPriceOnTheTickSurvivesAFloat32(t *testing.T) {
	for _, c := range []struct {
		tick      string
		precision int
		below     int64 // rupees
	}{{"0.01", 2, 131_072}, {"0.05", 2, 524_288}, {"5", 2, 2_000_000}, {"0.0025", 4, 16_384}} {
		in := Instrument{Tick: market.MustDecimal(c.tick), Precision: c.precision}
		step, _ := in.Tick.Scaled(c.precision)
		scale := math.Pow10(c.precision)
		for units := step; units < c.below*int64(scale); units += 7 * step {
			if got := in.Units(float32(float64(units) / scale)); got != units {
				t.Fatalf("with a tick of %s, %d came out as %d", c.tick, units, got)
			}
		}
	}
}

func TestAPriceOffTheTickIsNotMovedOntoIt(t *testing.T) {
	for _, tick := range []int64{0, 5} {
		in := Instrument{Tick: market.Int(tick), Precision: 2}
		for price, want := range map[float32]int64{150_001.25: 15_000_125, -37.63: -3763, float32(math.Inf(1)): 0, math.MaxFloat32: 0, float32(math.NaN()): 0} {
			if got := in.Units(price); got != want {
				t.Errorf("%v came out as %d", price, got)
			}
		}
	}
}
