package calendar

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Schedule is the trading hours of one Market. What the venue reports can change
// today's, so do not keep a Day for long.
type Schedule struct {
	zone   *time.Location
	market Market
	rules  *rules // nil if it is always open

	reporting sync.Mutex                      // held to replace reports
	reports   atomic.Pointer[map[date]report] // replaced whole, so that Day takes no lock
}

// Zone returns the exchange's time zone.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Market returns whose hours these are, or the zero value if they never close.
func (s *Schedule) Market() Market { return s.market }

// locate returns the exchange's date at t, and the minutes since its midnight.
func (s *Schedule) locate(t market.Time) (date, int) {
	local := t.UTC().In(s.zone)
	return dateOf(local.Date()), 60*local.Hour() + local.Minute()
}

// Day returns the exchange's calendar day that holds t.
func (s *Schedule) Day(t market.Time) Day {
	today, _ := s.locate(t)
	at := func(minute int) market.Time { return market.TimeOf(today.at(minute, s.zone)) }
	d := Day{Start: at(0), End: at(minutesPerDay)}
	if s.rules == nil {
		d.Open = d.Start
		d.Close = d.End
		return d
	}
	known := s.known(today)
	hours := known.hours
	if hours.closed() {
		hours = known.usual
		d.Closed = true
	}
	d.Open = at(hours[0].open)
	d.Close = at(hours[len(hours)-1].close)
	if len(hours) > 1 {
		d.BreakStart = at(hours[0].close)
		d.BreakEnd = at(hours[1].open)
	}
	return d
}

// InSession reports whether the market is open at t.
func (s *Schedule) InSession(t market.Time) bool { return s.Day(t).InSession(t) }

// Interval returns the bounds of the bar of timeframe tf that holds t.
func (s *Schedule) Interval(tf market.Timeframe, t market.Time) (start, end market.Time) {
	return s.Day(t).Interval(tf, t)
}

// NextOpen returns the first moment at or after t at which the market is open.
func (s *Schedule) NextOpen(t market.Time) market.Time {
	d := s.Day(t)
	for d.NextOpen(t) == d.End { // this ends, since most weekdays are not holidays
		d = s.Day(d.End)
	}
	return d.NextOpen(t)
}

// Day is one calendar day of an exchange, [Start, End). It trades in [Open, Close),
// except for the break, if it has two sessions. A closed day keeps the usual hours,
// so that its bars have the usual bounds if the market trades after all.
type Day struct {
	Start, Open, Close, End market.Time
	BreakStart, BreakEnd    market.Time // both 0 if there is no break

	Closed bool // a weekend or a holiday
}

// Holds reports whether t falls on this day.
func (d Day) Holds(t market.Time) bool { return d.Start <= t && t < d.End }

func (d Day) inBreak(t market.Time) bool { return d.BreakStart <= t && t < d.BreakEnd }

func (d Day) beforeBreak(t market.Time) bool { return d.BreakStart != d.BreakEnd && t < d.BreakStart }

// InSession reports whether t falls in a session of this day.
func (d Day) InSession(t market.Time) bool {
	return !d.Closed && d.Open <= t && t < d.Close && !d.inBreak(t)
}

// NextOpen returns the first moment of this day, at or after t, at which the
// market is open, or End if there is none.
func (d Day) NextOpen(t market.Time) market.Time {
	switch {
	case d.Closed || t >= d.Close:
		return d.End
	case d.inBreak(t):
		return d.BreakEnd
	}
	return max(t, d.Open)
}

// SessionEnd returns the close of the session that holds t, or t if none does.
func (d Day) SessionEnd(t market.Time) market.Time {
	switch {
	case !d.InSession(t):
		return t
	case d.beforeBreak(t):
		return d.BreakStart
	}
	return d.Close
}

// Interval returns the bounds of the bar of timeframe tf that holds t, which
// must fall on this day. Bars are counted from the first open, backwards too, and
// again from each close and open. None crosses one of those, or midnight.
func (d Day) Interval(tf market.Timeframe, t market.Time) (start, end market.Time) {
	if tf == market.Day1 {
		return d.Start, d.End
	}
	origin, limit := d.grid(t)
	length := market.Time(tf.Duration().Milliseconds())
	start = t - ((t-origin)%length+length)%length
	return max(start, d.Start), min(start+length, limit)
}

// grid returns where the bars around t are counted from, and where they must end.
func (d Day) grid(t market.Time) (origin, limit market.Time) {
	switch {
	case t >= d.Close:
		return d.Close, d.End
	case d.BreakStart == d.BreakEnd:
		return d.Open, d.Close
	case t < d.BreakStart:
		return d.Open, d.BreakStart
	case t < d.BreakEnd:
		return d.BreakStart, d.BreakEnd
	}
	return d.BreakEnd, d.Close
}
