package fyersim

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	chainWeeks   = 4
	chainMonths  = 3
	chainStrikes = 25 // on each side of the money

	expiryDay   = time.Tuesday
	expiryClose = 15*time.Hour + 40*time.Minute

	carry = 0.06 // a year, by which a forward exceeds spot
)

// chain is the contracts on one of Sample's indices.
type chain struct {
	index      market.Symbol
	root       string
	money      int // the strike nearest the index's first price
	step, lot  int
	volatility float64
}

var chains = []chain{
	{index: "NSE.NIFTY50-INDEX", root: "NIFTY", money: 24050, step: 50, lot: 65, volatility: 0.12},
	{index: "NSE.NIFTYBANK-INDEX", root: "BANKNIFTY", money: 53400, step: 100, lot: 30, volatility: 0.14},
}

// WithChains returns Sample with whole chains on NIFTY and BANKNIFTY: weekly and
// monthly options and monthly futures, whose prices follow their index.
func WithChains(now time.Time) []Instrument {
	var contracts []Instrument
	for _, c := range chains {
		for _, expiry := range expiries(now) {
			contracts = append(contracts, c.contracts(expiry)...)
		}
	}
	sample := slices.DeleteFunc(Sample(now), func(in Instrument) bool {
		return slices.ContainsFunc(contracts, func(contract Instrument) bool { return contract.Symbol == in.Symbol })
	})
	later := monthlyExpiry(now, 2) // so that a commodity has something to roll into
	crude := Instrument{
		Symbol: market.Symbol("MCX.CRUDEOIL" + expiryName(later) + "FUT"), Description: "CRUDE OIL FUTURE",
		Price: market.Int(5510), Underway: true, Expiry: later,
	}
	return slices.Concat(sample, []Instrument{crude}, contracts)
}

// expiries returns the next weekly and monthly ones. A month's last is its monthly.
func expiries(now time.Time) (found []time.Time) {
	months := 0
	for t := time.Unix(midnight(now.Unix()), 0).In(simkit.IST).Add(expiryClose); months < chainMonths; t = t.Add(day) {
		switch {
		case t.Weekday() != expiryDay || !t.After(now):
		case isMonthly(t):
			months++
			found = append(found, t)
		case len(found) < chainWeeks:
			found = append(found, t)
		}
	}
	return found
}

func isMonthly(expiry time.Time) bool { return expiry.Add(7*day).Month() != expiry.Month() }

// monthlyExpiry returns that of the month which is some months after now's.
func monthlyExpiry(now time.Time, monthsLater int) time.Time {
	year, month, _ := now.In(simkit.IST).Date()
	last := time.Date(year, month+time.Month(monthsLater)+1, 0, 0, 0, 0, 0, simkit.IST)
	return last.AddDate(0, 0, -int(last.Weekday()-expiryDay+7)%7).Add(expiryClose)
}

// expiryName is 27JAN for a monthly expiry, and 27105 for 5 January.
func expiryName(expiry time.Time) string {
	if isMonthly(expiry) {
		return strings.ToUpper(expiry.Format("06Jan"))
	}
	return fmt.Sprintf("%s%c%02d", expiry.Format("06"), "123456789OND"[expiry.Month()-1], expiry.Day())
}

func (c chain) contracts(expiry time.Time) (contracts []Instrument) {
	add := func(terms ...string) {
		contracts = append(contracts, Instrument{
			Symbol:      market.Symbol("NSE." + c.root + expiryName(expiry) + strings.Join(terms, "")),
			Description: c.root + expiry.Format(" 02 Jan 06 ") + strings.Join(terms, " "),
			Lot:         c.lot, Expiry: expiry, Follows: c.index, Volatility: c.volatility,
		})
	}
	if isMonthly(expiry) {
		add("FUT")
	}
	for i := -chainStrikes; i <= chainStrikes; i++ {
		strike := fmt.Sprint(c.money + i*c.step)
		add(strike, "CE")
		add(strike, "PE")
	}
	return contracts
}

// pricing gives a contract's value from its underlying's. Prices are in the wire's
// units, which the two must share.
type pricing struct {
	underlying *instrument
	expiry     int64 // Unix seconds
	option     string
	strike     float64
	volatility float64

	activity float64 // the share of its ticks that are trades
}

func newPricing(in, underlying *instrument, now int64) *pricing {
	p := &pricing{
		underlying: underlying, expiry: in.expiry.Unix(), option: in.option,
		strike: in.strike.Float64() * math.Pow10(in.places), volatility: in.Volatility, activity: 0.75,
	}
	if p.option != "" { // trading gathers in the nearest expiry, at the money
		weeks := float64(p.expiry-now) / (7 * daySeconds)
		percentAway := 100 * math.Abs(p.strike/float64(underlying.state[last])-1)
		p.activity *= math.Exp(-1.5*percentAway) / ((1 + weeks) * (1 + weeks))
	}
	return p
}

// value is Black-76 with a smile.
func (p *pricing) value(spot int32, now int64) float64 {
	years := float64(max(p.expiry-now, 1)) / (365 * daySeconds)
	forward := float64(spot) * (1 + carry*years)
	if p.option == "" {
		return forward
	}
	moneyness := math.Log(p.strike / forward)
	deviation := p.volatility * math.Sqrt(years)
	deviation *= smile(moneyness / deviation)
	d := deviation/2 - moneyness/deviation
	call := (forward*math.Erfc(-d/math.Sqrt2) - p.strike*math.Erfc((deviation-d)/math.Sqrt2)) / 2
	if p.option == "CE" {
		return call
	}
	return call + p.strike - forward
}

// smile returns the multiple of the money's volatility at a strike some deviations above
// the forward. As on a real index, low strikes are dearest and both wings level off.
func smile(deviations float64) float64 {
	x := 8 * math.Tanh(deviations/8)
	return 1 - 0.08*x + 0.03*x*x
}
