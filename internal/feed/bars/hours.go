package bars

import (
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// hours is a schedule with its latest day at hand, shared by a segment's symbols.
type hours struct {
	schedule *calendar.Schedule
	day      calendar.Day
	checked  market.Time // the start of the last day checked for a warning
}

func (b *Builder) hoursOf(name market.Symbol) *hours {
	schedule := b.opts.Calendar.For(name)
	if b.hours[schedule] == nil {
		b.hours[schedule] = &hours{schedule: schedule}
	}
	return b.hours[schedule]
}

// dayOf returns the day that holds t, which is valid until the next call.
func (h *hours) dayOf(t market.Time) *calendar.Day {
	if t < h.day.Start || t >= h.day.End {
		h.day = h.schedule.Day(t)
	}
	return &h.day
}

// refresh forgets the day at hand, since the venue may have given new hours for it.
func (h *hours) refresh() { h.day = calendar.Day{} }

// checkCalendar warns if a trade at t shows that the calendar needs editing.
func (b *Builder) checkCalendar(h *hours, t market.Time) {
	day := h.dayOf(t)
	if day.Start == h.checked {
		return
	}
	h.checked = day.Start
	if !day.Closed {
		return
	}
	date := t.UTC().In(h.schedule.Zone()).Format(time.DateOnly)
	if !b.warnedDays[date] {
		b.warnedDays[date] = true
		b.opts.Warn("there are trades on " + date + ", when the calendar says that the market is shut; their bars are flagged off_session. If it is open, add the day to calendar_file")
	}
}
