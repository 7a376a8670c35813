package importer

import (
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

const (
	indiaOffset = 5*time.Hour + 30*time.Minute

	// The pre-open and the closing session count as fitting.
	beforeOpen = 15 * time.Minute
	afterClose = 30 * time.Minute
)

// sessionFit counts a file's rows that are outside the session's hours, as they
// stand and if moved by India's offset from UTC.
type sessionFit struct {
	rows, outside                    int
	outsideIfLater, outsideIfEarlier int

	days map[*calendar.Schedule]*calendar.Day // the latest of each
}

func (f *sessionFit) add(schedule *calendar.Schedule, t market.Time) {
	day := f.days[schedule]
	if day == nil || !day.Holds(t) {
		if f.days == nil {
			f.days = map[*calendar.Schedule]*calendar.Day{}
		}
		day = new(schedule.Day(t))
		f.days[schedule] = day
	}
	misfit := func(shift time.Duration) int {
		clock := (t.Sub(day.Start) + shift + dayLength) % dayLength
		if at := day.Start.Add(clock); at < day.Open.Add(-beforeOpen) || at > day.Close.Add(afterClose) {
			return 1
		}
		return 0
	}
	f.rows++
	f.outside += misfit(0)
	f.outsideIfLater += misfit(indiaOffset)
	f.outsideIfEarlier += misfit(-indiaOffset)
}

// warning says if a quarter of the rows are outside, and a move would bring nearly
// all of them in.
func (f *sessionFit) warning(zoneless bool, read tickfile.Options) string {
	var direction, flag string
	switch {
	case f.outside == 0 || 4*f.outside < f.rows:
		return ""
	case 20*f.outsideIfLater < f.outside:
		direction = "later"
		flag = fmt.Sprint("--shift ", read.Shift+indiaOffset)
		if zoneless && read.Zone == nil {
			flag = "--zone UTC"
		}
	case 20*f.outsideIfEarlier < f.outside:
		direction = "earlier"
		flag = fmt.Sprint("--shift ", read.Shift-indiaOffset)
		if zoneless && read.Zone != nil {
			flag = "--zone Asia/Kolkata"
		}
	default:
		return ""
	}
	return fmt.Sprintf("warning: %d%% of the rows are outside the session, and would fit it 5:30 %s: if so, import it with %s --replace",
		100*f.outside/f.rows, direction, flag)
}
