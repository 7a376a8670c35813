package black_test

import (
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/india/black"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
)

const second = 1.0 / black.DaysAYear / 86400

// The figures were worked out with scipy.
func TestKnownFigures(t *testing.T) {
	for _, c := range []struct {
		right                                                       black.Right
		forward, strike, days, iv, price, delta, gamma, theta, vega float64
	}{
		{black.Call, 25000, 25000, 7, 12, 165.740602, 0.503315, 0.00096022, -11.838342, 13.811399},
		{black.Put, 25000, 24500, 7, 15, 45.116404, -0.162817, 0.00047388, -9.128774, 8.520189},
		{black.Call, 25000, 25100, 1.0 / 24, 20, 0.642476, 0.030944, 0.00130679, -44.753227, 0.186472},
		{black.Call, 60000, 57000, 30, 18, 3254.280970, 0.846082, 0.00007660, -12.239877, 40.799590},
		{black.Put, 287.4, 292.5, 45, 24, 12.506249, -0.566156, 0.01624521, -0.105876, 0.397036},
		{black.Call, 25000, 28000, 30, 14, 0.746430, 0.002528, 0.00000781, -0.131085, 0.561793},
	} {
		o := black.Option{Right: c.right, Forward: c.forward, Strike: c.strike, Years: c.days / 365}
		g := o.Greeks(c.iv / 100)
		volatility, _ := o.ImpliedVolatility(c.price)
		for i, gap := range []float64{o.Price(c.iv/100) - c.price, g.Delta - c.delta, 100 * (g.Gamma - c.gamma), g.Theta - c.theta, g.Vega - c.vega, volatility - c.iv/100} {
			if !(math.Abs(gap) < 6e-7) {
				t.Errorf("%+v: figure %d is out by %g", c, i, gap)
			}
		}
	}
}

// between draws evenly among the orders of magnitude.
func between(t *rapid.T, label string, least, most float64) float64 {
	const steps = 1 << 20
	return least * math.Pow(most/least, float64(rapid.IntRange(0, steps).Draw(t, label))/steps)
}

func drawOption(t *rapid.T, leastYears float64) black.Option {
	forward := between(t, "forward", 1, 200_000)
	return black.Option{
		Right:   rapid.SampledFrom([]black.Right{black.Call, black.Put}).Draw(t, "right"),
		Forward: forward, Strike: forward, Years: between(t, "years", leastYears, 5),
	}
}

// Any price within the bounds, down to a ten-thousandth of a rupee from either, and to
// the last millisecond of expiry day.
func TestPriceToVolatilityToPriceReturns(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOption(t, second/1000)
		o.Strike *= math.Exp(rapid.Float64Range(-2, 2).Draw(t, "moneyness"))
		room := min(o.Forward, o.Strike)
		for timeValue := between(t, "least", 0.0001, 0.0002); timeValue < room; timeValue *= 2 {
			for _, price := range []float64{o.Intrinsic() + timeValue, o.Intrinsic() + room - timeValue} {
				volatility, ok := o.ImpliedVolatility(price)
				if back := o.Price(volatility); !ok || !(math.Abs(back-price) < 1e-9*price+1e-14*o.Forward) {
					t.Fatalf("%+v: %v gave %v, %v and then %v", o, price, volatility, ok, back)
				}
			}
		}
	})
}

func TestGreeksAgreeWithFiniteDifferences(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		o := drawOption(t, 60*second)
		volatility := between(t, "volatility", 0.03, 2)
		deviation := volatility * math.Sqrt(o.Years)
		o.Strike *= math.Exp(deviation * rapid.Float64Range(-3, 3).Draw(t, "deviations"))
		moved := func(forward, years float64) float64 {
			return black.Option{Right: o.Right, Forward: o.Forward + forward, Strike: o.Strike, Years: o.Years + years}.Price(volatility)
		}
		df := o.Forward * min(deviation/100, 0.005) // much less, and rounding would swamp gamma
		dt := o.Years / 1000
		dv := volatility / 1000
		g := o.Greeks(volatility)
		for name, pair := range map[string][2]float64{
			"delta": {g.Delta, (moved(df, 0) - moved(-df, 0)) / (2 * df)},
			"gamma": {g.Gamma, (moved(df, 0) - 2*moved(0, 0) + moved(-df, 0)) / (df * df)},
			"theta": {g.Theta, (moved(0, -dt) - moved(0, dt)) / (2 * dt) / 365},
			"vega":  {g.Vega, (o.Price(volatility+dv) - o.Price(volatility-dv)) / (2 * dv) / 100},
		} {
			if !(math.Abs(pair[0]/pair[1]-1) < 0.002) {
				t.Errorf("%+v at %v: %s is %v, and by differences %v", o, volatility, name, pair[0], pair[1])
			}
		}
	})
}

func TestTheSolverEndsWithAnAnswerOrNone(t *testing.T) {
	awkward := []float64{math.NaN(), math.Inf(1), -1, 0, 5e-324, 1e-300, 1e-20, second, 0.05, 1, 24000, 24000.000001, 1e18, 1e300}
	for _, forward := range awkward {
		for _, strike := range awkward {
			for _, years := range awkward {
				for _, price := range awkward {
					o := black.Option{Right: black.Put, Forward: forward, Strike: strike, Years: years}
					volatility, ok := o.ImpliedVolatility(price)
					inBounds := years > 0 && price > strike-forward && price > 0 && price < strike
					if ok && !(inBounds && volatility > 0 && volatility < math.Inf(1)) {
						t.Fatalf("%+v: %v gave %v", o, price, volatility)
					}
				}
			}
		}
	}
}
