package calendar

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

// Schedule is the trading hours of one segment of an exchange.
type Schedule struct {
	zone     *time.Location
	always   bool
	usual    []period // oldest first, never empty
	days     map[date]session
	holidays map[date]bool
	years    map[int]bool // those whose holidays are known
}

// date is a day written as the number yyyymmdd.
type date int

func dateOf(year int, month time.Month, day int) date { return date(year*10000 + int(month)*100 + day) }

// session is in minutes after midnight. The zero value is a closed day.
type session struct{ open, close int }

type period struct {
	from date
	session
}

const minutesPerDay = 24 * 60

func alwaysOpen(zone *time.Location) *Schedule {
	return &Schedule{zone: zone, always: true, usual: []period{{session: session{0, minutesPerDay}}}}
}

// Zone returns the exchange's time zone.
func (s *Schedule) Zone() *time.Location { return s.zone }

// Day returns the exchange's calendar day that holds t.
func (s *Schedule) Day(t market.Time) Day {
	local := t.UTC().In(s.zone)
	year, month, day := local.Date()
	today := dateOf(year, month, day)

	hours := s.usual[0].session
	for _, p := range s.usual {
		if p.from <= today {
			hours = p.session
		}
	}
	var d Day
	switch special, listed := s.days[today]; {
	case s.always:
	case listed && special != session{}:
		hours = special
	case listed || s.holidays[today]:
		d.Closed, d.Holiday = true, true
	default:
		d.Closed = local.Weekday() == time.Saturday || local.Weekday() == time.Sunday
		d.Uncovered = !s.years[year]
	}
	at := func(minute int) market.Time {
		return market.TimeOf(time.Date(year, month, day, 0, minute, 0, 0, s.zone))
	}
	d.Start, d.Open, d.Close, d.End = at(0), at(hours.open), at(hours.close), at(minutesPerDay)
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
	for d.Closed || t >= d.Close { // only finitely many weekdays are holidays
		d = s.Day(d.End)
	}
	return max(t, d.Open)
}

// Day is one calendar day of an exchange, [Start, End), and its session,
// [Open, Close). A closed day keeps the usual hours, so that its bars have the
// usual bounds if the market trades after all.
type Day struct {
	Start, Open, Close, End market.Time

	Closed    bool // a weekend or a holiday
	Holiday   bool
	Uncovered bool // the year's holidays are not known, so every weekday counts as open
}

// Holds reports whether t falls on this day.
func (d Day) Holds(t market.Time) bool { return d.Start <= t && t < d.End }

// InSession reports whether t falls in this day's session.
func (d Day) InSession(t market.Time) bool { return !d.Closed && d.Open <= t && t < d.Close }

// NextOpen returns the first moment of this day, at or after t, at which the
// market is open, or End if there is none.
func (d Day) NextOpen(t market.Time) market.Time {
	if d.Closed || t >= d.Close {
		return d.End
	}
	return max(t, d.Open)
}

// SessionEnd returns the close of the session that holds t, or t if none does.
func (d Day) SessionEnd(t market.Time) market.Time {
	if !d.InSession(t) {
		return t
	}
	return d.Close
}

// Interval returns the bounds of the bar of timeframe tf that holds t, which
// must fall on this day. Bars are counted from the open, backwards too, and
// again from the close. None crosses the close or midnight.
func (d Day) Interval(tf market.Timeframe, t market.Time) (start, end market.Time) {
	if tf == market.Day1 {
		return d.Start, d.End
	}
	origin, limit := d.Open, d.Close
	if t >= d.Close {
		origin, limit = d.Close, d.End
	}
	length := market.Time(tf.Duration().Milliseconds())
	start = t - ((t-origin)%length+length)%length
	return max(start, d.Start), min(start+length, limit)
}
