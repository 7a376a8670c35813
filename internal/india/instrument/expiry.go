package instrument

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Choice picks an expiry, by its date or else by its place in line. The zero value is
// the nearest.
type Choice struct {
	date string // as Date writes it
	skip int    // how many nearer ones to pass over
}

// millisDigits is the length of any time from 2001 to 2286, in milliseconds.
const millisDigits = 13

// ParseChoice reads "1" for the nearest expiry, "2" for the next, a date such as
// "2027-01-26", or a contract's own expiry in milliseconds.
func ParseChoice(text string) (Choice, error) {
	text = strings.TrimSpace(text)
	if place, err := strconv.ParseUint(text, 10, 8); err == nil && place > 0 {
		return Choice{skip: int(place) - 1}, nil
	}
	if day, err := time.Parse("2006-1-2", text); err == nil {
		return Choice{date: day.Format(time.DateOnly)}, nil
	}
	if millis, err := strconv.ParseUint(text, 10, 63); err == nil && len(text) == millisDigits {
		return Choice{date: Date(market.Time(millis))}, nil
	}
	return Choice{}, fmt.Errorf("%.40q is not an expiry: write 1 for the nearest, 2 for the next, or a date such as 2027-01-26", text)
}

// String returns the form that ParseChoice reads.
func (c Choice) String() string {
	if c.date != "" {
		return c.date
	}
	return strconv.Itoa(c.skip + 1)
}

// Chosen is the contracts of one expiry.
type Chosen struct {
	Contracts List // in the order of List.Of
	Expiry    market.Time

	// Until is when the Choice stops meaning them. A place in line moves on as soon as
	// the nearest expires.
	Until market.Time
}

// Choose returns those contracts on a symbol, of the given kinds, that have the chosen
// expiry among the ones to come. Its error is a *MissingError.
func (l List) Choose(symbol market.Symbol, choice Choice, now market.Time, kinds ...Kind) (Chosen, error) {
	trading := l.OfKind(kinds...).Trading(now)
	contracts := trading.Of(symbol).where(func(s Spec) bool { return s.Symbol != symbol })
	expiries := contracts.Expiries()
	if len(expiries) == 0 {
		return Chosen{}, &MissingError{Symbol: symbol, Wanted: plural(kinds), Families: trading.Families()}
	}
	at := choice.skip
	wanted := fmt.Sprintf("%s with expiry %s", plural(kinds), choice)
	if choice.date != "" {
		at = slices.IndexFunc(expiries, func(t market.Time) bool { return Date(t) == choice.date })
	}
	if at < 0 || at >= len(expiries) {
		return Chosen{}, &MissingError{Symbol: symbol, Wanted: wanted, Expiries: expiries}
	}
	return Chosen{Contracts: contracts.Expiring(expiries[at]), Expiry: expiries[at], Until: expiries[at-choice.skip]}, nil
}

func plural(kinds []Kind) string {
	switch {
	case !slices.ContainsFunc(kinds, Kind.IsOption):
		return "futures"
	case slices.Contains(kinds, Future):
		return "contracts"
	}
	return "options"
}
