package instrument

import (
	"regexp"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Rolling is a symbol that means a Family's nearest future, as NSE.NIFTY-FUT1 does, or
// a later one, as MCX.GOLD-FUT2 does. It rolls at the moment that the nearest expires.
type Rolling struct {
	Family market.Symbol
	Place  int // 1 for the nearest
}

var rollingForm = regexp.MustCompile(`^(\w+\..+)-FUT([1-9]\d?)$`)

// ParseRolling reports whether a symbol is a rolling one.
func ParseRolling(symbol market.Symbol) (Rolling, bool) {
	parts := rollingForm.FindStringSubmatch(string(symbol))
	if parts == nil {
		return Rolling{}, false
	}
	place, _ := strconv.Atoi(parts[2]) // the pattern admits only digits
	return Rolling{Family: market.Symbol(parts[1]), Place: place}, true
}

// At returns the future that the symbol means at now, and when it next rolls. The list
// must have all of the Family's futures that trade at now. The error is a *MissingError.
func (r Rolling) At(list List, now market.Time) (future Spec, until market.Time, err error) {
	chosen, err := list.Choose(r.Family, Choice{skip: r.Place - 1}, now, Future)
	if err != nil {
		return Spec{}, 0, err
	}
	return chosen.Contracts[0], chosen.Until, nil
}

// Stretch is a span [From, To) in which a rolling symbol means one contract.
type Stretch struct {
	Contract market.Symbol `json:"Contract"`
	From     market.Time   `json:"From"`
	To       market.Time   `json:"To"`
}

// Splice returns the stretches that make up [from, to), oldest first. A bar belongs to
// the one in which it ends.
//
// Expired contracts leave the masters, so a list is whole only from some moment: since,
// when it or its oldest part was fetched. Earlier time is left out unless the contract
// is certain, since the nearest that the list has may then have been the next.
func (r Rolling) Splice(list List, since, from, to market.Time) []Stretch {
	futures := list.Of(r.Family).OfKind(Future)
	var stretches []Stretch
	for from = max(from, wholeFrom(futures, since)); from < to; {
		future, until, err := r.At(futures, from)
		if err != nil {
			break // nothing is listed that far ahead
		}
		stretches = append(stretches, Stretch{Contract: future.Symbol, From: from, To: min(until, to)})
		from = until
	}
	return stretches
}

// wholeFrom returns the moment from which no future can be missing. Where no two
// expire in one month, the one before the nearest was gone when that one's month began.
func wholeFrom(futures List, since market.Time) market.Time {
	expiries := futures.Trading(since).Expiries()
	if len(expiries) == 0 {
		return since
	}
	for i, later := range expiries[1:] {
		if monthOf(later) == monthOf(expiries[i]) {
			return since
		}
	}
	return min(since, monthOf(expiries[0]))
}

// monthOf returns the start of the Indian month that holds t.
func monthOf(t market.Time) market.Time {
	year, month, _ := t.UTC().In(calendar.IST()).Date()
	return market.TimeOf(time.Date(year, month, 1, 0, 0, 0, 0, calendar.IST()))
}
