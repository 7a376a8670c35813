// Package calendar says when a symbol trades and where its bars begin and end.
//
// A day's hours come from the user's file, or else from the venue, or else from
// the built-in lists. All methods may run concurrently.
package calendar

import (
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that the zones do not depend on the machine

	"github.com/tickmux/tickmux/market"
)

// IST returns the zone of the Indian exchanges.
func IST() *time.Location { return ist() }

var (
	ist     = builtInZone("Asia/Kolkata")
	newYork = builtInZone("America/New_York")
)

func builtInZone(name string) func() *time.Location {
	return sync.OnceValue(func() *time.Location {
		zone, err := time.LoadLocation(name)
		if err != nil {
			panic(err) // the zone is built in
		}
		return zone
	})
}

// Segment is a part of an Indian exchange that has hours of its own.
type Segment string

// The segments, named as in a calendar file.
const (
	Cash        Segment = "cash"
	Derivatives Segment = "derivatives"
	Currency    Segment = "currency"
	Commodity   Segment = "commodity"
)

// Market is the symbols that open and close together. Commodities differ among
// themselves, since farm products close early.
type Market struct {
	Exchange string  `json:"exchange"`
	Segment  Segment `json:"segment"`
	Product  string  `json:"product,omitempty"` // of a commodity: "GOLDM"
}

func (m Market) String() string {
	return strings.TrimSpace(m.Exchange + " " + string(m.Segment) + " " + m.Product)
}

// Calendar gives each symbol its Schedule.
type Calendar struct {
	rules map[Segment]*rules // nil if every symbol follows other
	other *Schedule

	mu        sync.Mutex
	schedules map[Market]*Schedule
}

func newCalendar(rules map[Segment]*rules) *Calendar {
	return &Calendar{rules: rules, other: &Schedule{zone: time.UTC}, schedules: map[Market]*Schedule{}}
}

// AlwaysOpen returns a calendar in which every symbol trades at every hour, and
// days begin at midnight in zone.
func AlwaysOpen(zone *time.Location) *Calendar {
	return &Calendar{other: &Schedule{zone: zone}}
}

var (
	derivativeName = regexp.MustCompile(`(FUT|\d[CP]E)$`)
	currencyName   = regexp.MustCompile(`^((USD|EUR|GBP|JPY)(INR|USD|JPY)|\d+GS\d{4}|91DTB|ONMIBOR)\d`)
	commodityName  = regexp.MustCompile(`^((GOLD|SILVER)(M|MIC|GUINEA|PETAL|TEN)?|(BR)?CRUDEOILM?|NATURALGAS|NATGAS(MINI|IND)|` +
		`COPPER|ALUMINI(UM)?|(LEAD|ZINC)(MINI)?|NICKEL|ELECD?MBL)\d`)
	productName = regexp.MustCompile(`^[A-Z]*`)
)

// For returns the schedule of the symbol's market, the same pointer for all its
// symbols. Exchanges that the calendar does not know are always open, in UTC.
// It matches patterns, so keep the result rather than asking per tick.
func (c *Calendar) For(symbol market.Symbol) *Schedule {
	exchange, name := symbol.Exchange(), symbol.Name()
	if c.rules == nil || exchange != "NSE" && exchange != "BSE" && exchange != "MCX" {
		return c.other
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	commodity := commodityOf(symbol)
	switch {
	case exchange == "MCX":
		return c.schedule(commodity)
	case !derivativeName.MatchString(name):
		return c.schedule(Market{Exchange: exchange, Segment: Cash})
	case currencyName.MatchString(name):
		return c.schedule(Market{Exchange: exchange, Segment: Currency})
	case commodityName.MatchString(name) || c.schedules[commodity] != nil:
		return c.schedule(commodity)
	}
	return c.schedule(Market{Exchange: exchange, Segment: Derivatives})
}

// AddCommodity gives commodity hours to the contracts of a product that the venue
// lists among its commodities, whether or not For knows its name.
func (c *Calendar) AddCommodity(contract market.Symbol) {
	if c.rules == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.schedule(commodityOf(contract))
}

func commodityOf(symbol market.Symbol) Market {
	return Market{Exchange: symbol.Exchange(), Segment: Commodity, Product: productName.FindString(symbol.Name())}
}

// schedule needs c.mu.
func (c *Calendar) schedule(m Market) *Schedule {
	if c.schedules[m] == nil {
		c.schedules[m] = &Schedule{zone: IST(), market: m, rules: c.rules[m.Segment]}
	}
	return c.schedules[m]
}

// Covers reports whether all the holidays are known of the year that holds t.
func (c *Calendar) Covers(t market.Time) bool {
	return c.rules == nil || c.rules[Cash].holidays.covers(t.UTC().In(IST()).Year())
}
