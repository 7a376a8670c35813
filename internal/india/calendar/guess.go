package calendar

import (
	"regexp"

	"github.com/tickmux/tickmux/market"
)

var (
	rollingSuffix = regexp.MustCompile(`-FUT\d+$`)
	contractName  = regexp.MustCompile(`(FUT|\d[CP]E)$`)
	currencyName  = regexp.MustCompile(`^((USD|EUR|GBP|JPY)(INR|USD|JPY)|\d+GS\d{4}|91DTB|ONMIBOR)\d`)
	commodityName = regexp.MustCompile(`^((GOLD|SILVER)(M|MIC|GUINEA|PETAL|TEN)?|(BR)?CRUDEOILM?|NATURALGAS|NATGAS(MINI|IND)|` +
		`COPPER|ALUMINI(UM)?|(LEAD|ZINC)(MINI)?|NICKEL|ELECD?MBL)\d`)
)

// GuessSegment returns the segment that an Indian symbol's name suggests. It is for
// when no master gives it: before one is read, offline, and for expired contracts.
func GuessSegment(symbol market.Symbol) Segment {
	name := rollingSuffix.ReplaceAllString(symbol.Name(), "00JANFUT") // it has the hours of its contracts
	switch {
	case symbol.Exchange() == "MCX":
		return Commodity
	case !contractName.MatchString(name):
		return Cash
	case currencyName.MatchString(name):
		return Currency
	case commodityName.MatchString(name):
		return Commodity
	}
	return Derivatives
}
