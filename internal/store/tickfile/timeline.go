package tickfile

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// silenceMax is the longest that all symbols together may be quiet in session.
const silenceMax = 30 * time.Second

// DayOf returns the start of the Indian day that holds t.
func DayOf(t market.Time) market.Time {
	year, month, day := t.UTC().In(calendar.IST()).Date()
	return market.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, calendar.IST()))
}

// Timeline finds the snapshots and outages among ticks, in the order that they are played.
type Timeline struct {
	calendar  *calendar.Calendar
	numbers   map[market.Symbol]int
	connected []bool // by number: the symbol has had a tick since the last outage
	schedules []*calendar.Schedule
	newest    market.Time
	flowing   bool // a row other than a snapshot has come
}

// NewTimeline returns a Timeline. The calendar says which silences are outages.
func NewTimeline(cal *calendar.Calendar) *Timeline {
	return &Timeline{calendar: cal, numbers: map[market.Symbol]int{}}
}

// Place is where a tick stands among the others.
type Place struct {
	// At is when to play the tick: the newest stamp so far.
	At market.Time

	// Number is the symbol's. They count from 0, in the order that they first came.
	Number int

	// First marks a symbol's first row, and Snapshot that or its first after an outage.
	First, Snapshot bool

	// AfterOutage says that the whole file was silent in session for over 30
	// seconds before this row, so the recorder's feed was down.
	AfterOutage bool
}

// Follow returns the place of the next tick.
func (l *Timeline) Follow(symbol market.Symbol, stamp market.Time) Place {
	number, seen := l.numbers[symbol]
	place := Place{At: max(l.newest, stamp), Number: number, First: !seen}
	if l.flowing && stamp > l.newest {
		place.AfterOutage = slices.ContainsFunc(l.schedules, func(s *calendar.Schedule) bool { return Silent(s, l.newest, stamp) })
	}
	if place.AfterOutage {
		clear(l.connected)
	}
	if place.First {
		place.Number = l.add(symbol)
	} else {
		l.flowing = true
	}
	place.Snapshot = !l.connected[place.Number]
	l.connected[place.Number] = true
	l.newest = place.At
	return place
}

func (l *Timeline) add(symbol market.Symbol) (number int) {
	number = len(l.connected)
	l.numbers[symbol] = number
	l.connected = append(l.connected, false)
	if s := l.calendar.For(symbol); !slices.Contains(l.schedules, s) {
		l.schedules = append(l.schedules, s)
	}
	return number
}

// Silent reports whether so much of [from, to) is in session that a feed with no
// tick in it must have been down.
func Silent(s *calendar.Schedule, from, to market.Time) bool {
	if to.Sub(from) <= silenceMax {
		return false
	}
	var quiet time.Duration
	for at := s.NextOpen(from); at < to && quiet <= silenceMax; {
		end := s.Day(at).SessionEnd(at)
		quiet += min(end, to).Sub(at)
		at = s.NextOpen(end)
	}
	return quiet > silenceMax
}
