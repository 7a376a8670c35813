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
	misnamed  map[market.Symbol]Segment // those whose master contradicts their name
}

func newCalendar(rules map[Segment]*rules) *Calendar {
	return &Calendar{rules: rules, other: &Schedule{zone: time.UTC}, schedules: map[Market]*Schedule{}, misnamed: map[market.Symbol]Segment{}}
}

// AlwaysOpen returns a calendar in which every symbol trades at every hour, and
// days begin at midnight in zone.
func AlwaysOpen(zone *time.Location) *Calendar {
	return &Calendar{other: &Schedule{zone: zone}}
}

// For returns the schedule of the symbol's market, the same pointer for all its
// symbols. Exchanges that the calendar does not know are always open, in UTC.
// It matches patterns, so keep the result rather than asking per tick.
func (c *Calendar) For(symbol market.Symbol) *Schedule {
	exchange := symbol.Exchange()
	if c.rules == nil || exchange != "NSE" && exchange != "BSE" && exchange != "MCX" {
		return c.other
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.schedule(marketOf(symbol, c.segmentOf(symbol)))
}

// SetSegment notes the segment that a master gives a symbol, which overrides any guess.
// That of a commodity holds for the product's other contracts too.
func (c *Calendar) SetSegment(symbol market.Symbol, segment Segment) {
	if c.rules[segment] == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.schedule(marketOf(symbol, segment))
	if c.segmentOf(symbol) != segment {
		c.misnamed[symbol] = segment
	}
}

// segmentOf needs c.mu.
func (c *Calendar) segmentOf(symbol market.Symbol) Segment {
	if segment, ok := c.misnamed[symbol]; ok {
		return segment
	}
	guess := GuessSegment(symbol)
	if guess == Derivatives && c.schedules[marketOf(symbol, Commodity)] != nil {
		return Commodity
	}
	return guess
}

var productName = regexp.MustCompile(`^[A-Z]*`)

func marketOf(symbol market.Symbol, segment Segment) Market {
	m := Market{Exchange: symbol.Exchange(), Segment: segment}
	if segment == Commodity {
		m.Product = productName.FindString(symbol.Name())
	}
	return m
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
