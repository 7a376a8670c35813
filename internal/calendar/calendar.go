// Package calendar says when a symbol trades and where its bars begin and end.
// Its values never change once made, so any goroutine may use them.
package calendar

import (
	"regexp"
	"sync"
	"time"
	_ "time/tzdata" // so that the zones do not depend on the machine

	"github.com/tickmux/tickmux/market"
)

// IST returns the zone of the Indian exchanges.
func IST() *time.Location { return ist() }

var ist = sync.OnceValue(func() *time.Location {
	zone, err := time.LoadLocation("Asia/Kolkata")
	if err != nil {
		panic(err) // the zone is built in
	}
	return zone
})

// Calendar gives each symbol its Schedule.
type Calendar struct {
	cash, derivatives, currency, commodity *Schedule
	other                                  *Schedule
}

// AlwaysOpen returns a calendar in which every symbol trades at every hour, and
// days begin at midnight in zone.
func AlwaysOpen(zone *time.Location) *Calendar {
	s := alwaysOpen(zone)
	return &Calendar{s, s, s, s, s}
}

var (
	derivativeName = regexp.MustCompile(`(FUT|\d[CP]E)$`)
	currencyName   = regexp.MustCompile(`^((USD|EUR|GBP|JPY)(INR|USD|JPY)|\d+GS\d{4}|91DTB|ONMIBOR)\d`)
)

// For returns the schedule of the symbol's segment, the same pointer for all
// its symbols. Exchanges that the calendar does not know are always open, in
// UTC. It matches patterns, so keep the result rather than asking per tick.
func (c *Calendar) For(symbol market.Symbol) *Schedule {
	switch exchange := symbol.Exchange(); {
	case exchange == "MCX":
		return c.commodity
	case exchange != "NSE" && exchange != "BSE":
		return c.other
	case !derivativeName.MatchString(symbol.Name()):
		return c.cash
	case currencyName.MatchString(symbol.Name()):
		return c.currency
	}
	return c.derivatives
}
