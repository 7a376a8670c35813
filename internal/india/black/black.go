// Package black is the Black-76 model of an option on a forward, at a rate of zero.
// Volatility is a fraction a year: 0.12 for an IV of 12.
package black

import "math"

// DaysAYear are calendar days, as Indian brokers count them.
const DaysAYear = 365

const sqrt2Pi = math.Sqrt2 * math.SqrtPi

// Right is what an option lets its holder do. Its value is the sign of its delta.
type Right float64

// The rights.
const (
	Call Right = 1
	Put  Right = -1
)

// Option is a European option. Its forward, strike and time must be above zero.
type Option struct {
	Right           Right
	Forward, Strike float64
	Years           float64 // until it expires
}

// Greeks are how an option's price moves, in the units that brokers show.
type Greeks struct {
	Delta float64 // for a rupee of the forward
	Gamma float64 // of Delta, for a rupee of the forward
	Theta float64 // for a calendar day
	Vega  float64 // for a point of IV
}

// Intrinsic returns how far the option is in the money, or 0.
func (o Option) Intrinsic() float64 { return max(0, float64(o.Right)*(o.Forward-o.Strike)) }

// Price returns the value of one unit.
func (o Option) Price(volatility float64) float64 {
	deviation := volatility * math.Sqrt(o.Years)
	d := o.d(deviation)
	sign := float64(o.Right)
	return sign * (o.Forward*normal(sign*d) - o.Strike*normal(sign*(d-deviation)))
}

// Greeks returns those of one unit.
func (o Option) Greeks(volatility float64) Greeks {
	rootYears := math.Sqrt(o.Years)
	deviation := volatility * rootYears
	d := o.d(deviation)
	sign := float64(o.Right)
	n := density(d)
	return Greeks{
		Delta: sign * normal(sign*d),
		Gamma: n / (o.Forward * deviation),
		Theta: -o.Forward * n * volatility / (2 * rootYears) / DaysAYear,
		Vega:  o.Forward * n * rootYears / 100,
	}
}

// d is the textbook's d1. A deviation is a volatility over the option's remaining life.
func (o Option) d(deviation float64) float64 {
	return math.Log(o.Forward/o.Strike)/deviation + deviation/2
}

func normal(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

func density(x float64) float64 { return math.Exp(-x*x/2) / sqrt2Pi }
