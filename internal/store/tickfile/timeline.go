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

// Timeline finds the snapshots and outages among ticks that are in order of time.
type Timeline struct {
	calendar  *calendar.Calendar
	seen      map[market.Symbol]bool
	schedules []*calendar.Schedule
	newest    market.Time
	flowing   bool // a row other than a snapshot has come
}

// NewTimeline returns a Timeline. The calendar says which silences are outages.
func NewTimeline(cal *calendar.Calendar) *Timeline {
	return &Timeline{calendar: cal, seen: map[market.Symbol]bool{}}
}

// Follow sets At, First and AfterOutage of the next tick.
func (l *Timeline) Follow(t *Tick) {
	t.AfterOutage = l.flowing && slices.ContainsFunc(l.schedules, func(s *calendar.Schedule) bool { return Silent(s, l.newest, t.Time) })
	t.First = !l.seen[t.Symbol]
	if t.First {
		l.seen[t.Symbol] = true
		if s := l.calendar.For(t.Symbol); !slices.Contains(l.schedules, s) {
			l.schedules = append(l.schedules, s)
		}
	}
	l.flowing = l.flowing || !t.First
	l.newest = max(l.newest, t.Time)
	t.At = l.newest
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
