package black

import "math"

const (
	// At this deviation a price equals its upper bound to the last bit.
	maxDeviation = 64

	// A step triples the correct digits, so after one this small there are about 12.
	lastStep = 1e-4

	// Two or three steps are usual. Halving the bracket alone would need fewer than this.
	maxSteps = 100
)

// ImpliedVolatility returns the volatility at which the option is worth price. There is
// none for a price at or below the intrinsic value, at or above the forward (for a call)
// or the strike (for a put), or once the option has expired.
func (o Option) ImpliedVolatility(price float64) (volatility float64, ok bool) {
	ceiling := o.Forward
	if o.Right == Put {
		ceiling = o.Strike
	}
	solvable := o.Intrinsic() < price && price < ceiling && o.Years > 0 // false for NaN too
	if !solvable {
		return 0, false
	}
	// A call and a put have one time value, and it is the same with forward and strike
	// swapped. So every case is that of a call which is out of the money.
	lower := min(o.Forward, o.Strike)
	deviation, ok := solve(max(o.Forward, o.Strike)/lower, (price-o.Intrinsic())/lower)
	volatility = deviation / math.Sqrt(o.Years)
	return volatility, ok && volatility > 0
}

// solve returns the deviation at which a call on a forward of 1 is worth target.
//
// It is Halley's method on the logarithm of the price, which stays steep far from the
// money, where the price itself is flat. A step that would leave the bracket known to
// hold the answer halves that instead.
func solve(strike, target float64) (deviation float64, ok bool) {
	distance := math.Log(strike)
	low := 0.0
	high := float64(maxDeviation)
	deviation = firstGuess(distance, target/math.Sqrt(strike))
	for range maxSteps {
		d := deviation/2 - distance/deviation
		price := normal(d) - strike*normal(d-deviation)
		if price < target {
			low = deviation
		} else {
			high = deviation
		}
		slope := density(d) / price
		bend := d*(d-deviation)/deviation - slope // the second derivative over the first
		newton := math.Log(target/price) / slope
		next := deviation + newton/(1+newton*bend/2)
		if math.Abs(newton) < lastStep*deviation {
			return next, true
		}
		deviation = (low + high) / 2
		if low < next && next < high {
			deviation = next
		}
	}
	return 0, false
}

// firstGuess is exact at the money for a small deviation, and within a quarter for
// ordinary strikes. Its price is over the geometric mean of forward and strike.
func firstGuess(distance, price float64) float64 {
	guess := sqrt2Pi * price
	if distance > 0 {
		guess += distance / math.Sqrt(math.Log1p(distance/price))
	}
	return min(guess, maxDeviation)
}
