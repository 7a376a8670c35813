package calendar

import (
	"slices"
	"time"
)

// date is a day written as the number yyyymmdd.
type date int

func dateOf(year int, month time.Month, day int) date { return date(year*10000 + int(month)*100 + day) }

func (d date) year() int { return int(d / 10000) }

// inYear returns the month and day, as mmdd.
func (d date) inYear() int { return int(d % 10000) }

// at returns the moment that is some minutes after the date's midnight in zone.
func (d date) at(minute int, zone *time.Location) time.Time {
	return time.Date(d.year(), time.Month(d.inYear()/100), d.inYear()%100, 0, minute, 0, 0, zone)
}

func (d date) weekend() bool {
	weekday := d.at(0, time.UTC).Weekday()
	return weekday == time.Saturday || weekday == time.Sunday
}

// The holidays that fall on the same date every year, as mmdd.
const (
	newYearsDay     = 101
	republicDay     = 126
	ambedkarJayanti = 414
	maharashtraDay  = 501
	independenceDay = 815
	gandhiJayanti   = 1002
	christmas       = 1225
)

// national reports whether the date is a holiday that shuts commodities too.
func (d date) national() bool {
	switch d.inYear() {
	case republicDay, independenceDay, gandhiJayanti, christmas:
		return true
	}
	return false
}

func (d date) fixedHoliday() bool {
	return d.national() || d.inYear() == ambedkarJayanti || d.inYear() == maharashtraDay
}

// Commodities trade in a morning and an evening that run into each other, and a
// holiday may shut either. The evening follows New York's markets, so it ends
// earlier during their summer time.
const (
	eveningOpen = 17 * 60
	summerClose = 23*60 + 30
)

// holidays is the lists of them, by year.
type holidays struct{ user, builtIn map[int][]date }

func (h holidays) covers(year int) bool { return h.user[year] != nil || h.builtIn[year] != nil }

func (h holidays) listedByUser(d date) bool { return slices.Contains(h.user[d.year()], d) }

func (h holidays) has(d date) bool {
	switch year := d.year(); {
	case h.builtIn[year] == nil:
		return d.fixedHoliday() || h.listedByUser(d)
	case h.user[year] == nil:
		return slices.Contains(h.builtIn[year], d)
	}
	return h.listedByUser(d)
}

// entry is the hours that a file gives for a date.
type entry struct {
	date   date
	hours  Hours
	byUser bool
}

// rules is what the files say of one segment. It never changes.
type rules struct {
	segment  Segment
	periods  []entry // the usual hours from each date on: oldest first, never empty
	days     map[date]entry
	holidays holidays
}

func (r *rules) period(d date) entry {
	period := r.periods[0]
	for _, p := range r.periods {
		if p.date <= d {
			period = p
		}
	}
	return period
}

// usual returns the hours that the date would have as an ordinary weekday.
func (r *rules) usual(d date) Hours {
	period := r.period(d)
	if r.segment == Commodity && !period.byUser && d.at(minutesPerDay/2, newYork()).IsDST() {
		return period.hours.within(0, summerClose)
	}
	return period.hours
}

// planned returns what the weekend, the holidays and the single days leave of a
// date's usual hours.
func (r *rules) planned(d date, usual Hours) Hours {
	if day, listed := r.days[d]; listed {
		return day.hours
	}
	holiday := r.holidays.has(d)
	switch {
	case d.weekend():
		return nil
	case holiday && r.segment == Commodity && !d.national():
		return usual.within(eveningOpen, minutesPerDay)
	case holiday:
		return nil
	case r.segment == Commodity && d.inYear() == newYearsDay:
		return usual.within(0, eveningOpen)
	}
	return usual
}

// setByUser reports whether the user's file speaks of the date.
func (r *rules) setByUser(d date) bool {
	return r.days[d].byUser || r.period(d).byUser || r.holidays.listedByUser(d)
}
