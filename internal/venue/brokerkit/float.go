package brokerkit

import (
	"math"

	"github.com/tickmux/tickmux/market"
)

// A float32 tells all whole numbers of units apart up to about here: 2^23 paise is
// 83,886 rupees.
const exactUnits = 1 << 23

// Units returns a price that a broker keeps as a float32 in units of 10^-Precision,
// or 0 if it is no price. Where several prices make the same float, it is the one
// that is on the instrument's tick.
func (in *Instrument) Units(price float32) int64 {
	scale := math.Pow10(in.Precision)
	units := float64(price) * scale
	if !(math.Abs(units) < 1e15) { // NaN too
		return 0
	}
	if math.Abs(units) >= exactUnits {
		tick, _ := in.Tick.Scaled(in.Precision)
		onTick := math.Round(units/float64(tick)) * float64(tick)
		if float32(onTick/scale) == price {
			return int64(onTick)
		}
	}
	return int64(math.Round(units))
}

// price returns a price that came as JSON. 0 means none. More places than any price has
// are the noise of a float32 that was printed as a float64.
func (in *Instrument) price(sent market.Optional) market.Optional {
	const mostPlaces = 4
	value := sent.OrZero()
	if _, exact := value.Scaled(max(mostPlaces, in.Precision)); exact && !value.IsZero() {
		return sent
	}
	return Price(in.Units(float32(value.Float64())), in.Precision)
}
