package feed

import (
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// sessions counts how many of some symbols follow each schedule.
type sessions map[*calendar.Schedule]int

func (s sessions) add(schedule *calendar.Schedule) { s[schedule]++ }

func (s sessions) remove(schedule *calendar.Schedule) {
	s[schedule]--
	if s[schedule] == 0 {
		delete(s, schedule)
	}
}

// lastClose returns the latest close among those that are open now, or 0 if none is.
func (s sessions) lastClose(now market.Time) (last market.Time) {
	for schedule := range s {
		if day := schedule.Day(now); day.InSession(now) {
			last = max(last, day.Close)
		}
	}
	return last
}

func (s sessions) anyOpen(now market.Time) bool { return s.lastClose(now) != 0 }
