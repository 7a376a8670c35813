package calendar

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/market"
)

const (
	// Sessions open on the quarter hour, so one that is found open began on the last.
	quarterHour = 15

	// What a venue reports during a closing auction is not known, so "shut" proves
	// nothing this many minutes before a close.
	auctionMinutes = 30
)

// report is what the venue has said of one date.
type report struct {
	usual Hours // nil if it gave none

	corrected bool // hours replaces what was planned
	hours     Hours

	seenOpen int // the last minute at which it was open, plus one; 0 if none
}

// known is all that is known of one date.
type known struct {
	usual, planned, hours Hours
	seenOpen              int // as in report
}

func (s *Schedule) known(d date) known {
	var r report
	if reports := s.reports.Load(); reports != nil && !s.rules.setByUser(d) {
		r = (*reports)[d]
	}
	k := known{usual: r.usual, hours: r.hours, seenOpen: r.seenOpen}
	if k.usual == nil {
		k.usual = s.rules.usual(d)
	}
	k.planned = s.rules.planned(d, k.usual)
	if !r.corrected {
		k.hours = k.planned
	}
	return k
}

// asPlanned reports whether the venue has contradicted nothing.
func (k known) asPlanned() bool { return slices.Equal(k.hours, k.planned) }

// amend changes the report of the date that holds t, and says whether that changed
// the Day.
func (s *Schedule) amend(t market.Time, change func(r *report, k known, minute int)) bool {
	if !s.Heeds(t) {
		return false
	}
	s.reporting.Lock()
	defer s.reporting.Unlock()
	before := s.Day(t)
	today, minute := s.locate(t)
	reports := map[date]report{}
	if old := s.reports.Load(); old != nil {
		maps.Copy(reports, *old)
	}
	r := reports[today]
	change(&r, s.known(today), minute)
	reports[today] = r
	s.reports.Store(&reports)
	return s.Day(t) != before
}

// Heeds reports whether the venue's reports count for the day that holds t. They do
// not if the user's file gives that day's hours.
func (s *Schedule) Heeds(t market.Time) bool {
	today, _ := s.locate(t)
	return s.rules != nil && !s.rules.setByUser(today)
}

// Planned reports whether t is in a session by the lists, whatever status the venue
// has reported.
func (s *Schedule) Planned(t market.Time) bool {
	today, minute := s.locate(t)
	return s.rules == nil || s.known(today).planned.holds(minute)
}

// Hours returns the sessions of the day that holds t.
func (s *Schedule) Hours(t market.Time) Hours {
	if s.rules == nil {
		return Hours{{close: minutesPerDay}}
	}
	today, _ := s.locate(t)
	return slices.Clone(s.known(today).hours)
}

// ReportHours takes in the usual hours that the venue lists on the day that holds
// t. Weekends and holidays still apply. It says whether the Day changed.
func (s *Schedule) ReportHours(t market.Time, usual Hours) bool {
	return s.amend(t, func(r *report, _ known, _ int) { r.usual = usual })
}

// ReportOpen takes in the venue's word that the market is open at t. That restores
// a session which was reported shut, or starts one on a day that was not ordinary.
// It says whether the Day changed.
func (s *Schedule) ReportOpen(t market.Time) bool {
	return s.amend(t, func(r *report, k known, minute int) {
		switch {
		case k.hours.holds(minute):
		case k.planned.holds(minute) && s.holidayUnit(k.planned, minute).open >= k.seenOpen:
			r.correct(k, k.hours.with(s.holidayUnit(k.planned, minute)))
		case k.ordinary():
			return // a pre-open or a post-close may count as open
		default:
			r.correct(k, k.hours.with(s.unplanned(k, minute)))
		}
		r.seenOpen = minute + 1
	})
}

// ReportShut takes in the venue's word that the market is shut at t. A planned
// session that was never seen open is then a holiday, and an unplanned one is over.
// A halt changes nothing. It says whether the Day changed.
func (s *Schedule) ReportShut(t market.Time) bool {
	return s.amend(t, func(r *report, k known, minute int) {
		switch {
		case k.unplannedAt(minute):
			r.correct(k, k.hours.without(session{open: max(minute, k.seenOpen), close: k.hours.sessionAt(minute).close}))
		case s.unconfirmed(k, minute):
			r.correct(k, k.hours.without(s.holidayUnit(k.hours, minute)))
		}
	})
}

func (r *report) correct(k known, hours Hours) {
	r.hours = hours
	r.corrected = !slices.Equal(hours, k.planned)
}

// ordinary reports whether the day has its usual hours, by plan.
func (k known) ordinary() bool { return k.asPlanned() && slices.Equal(k.planned, k.usual) }

// holidayUnit returns the part of hours around minute that a holiday would shut whole:
// its session or, for commodities, the morning or the evening of that.
func (s *Schedule) holidayUnit(hours Hours, minute int) session {
	switch {
	case s.market.Segment != Commodity:
	case minute < eveningOpen:
		hours = hours.within(0, eveningOpen)
	default:
		hours = hours.within(eveningOpen, minutesPerDay)
	}
	return hours.sessionAt(minute)
}

// unplanned returns the bounds to expect of a session that is found open at minute.
// It has the usual ones as far as they fit, and else lasts until it is found shut.
func (s *Schedule) unplanned(k known, minute int) session {
	found := session{open: minute - minute%quarterHour, close: minutesPerDay}
	if k.usual.holds(minute) {
		usual := s.holidayUnit(k.usual, minute)
		found.close = usual.close
		if k.seenOpen <= usual.open {
			found.open = usual.open
		}
	}
	return found
}

// unplannedAt reports whether minute is in a session that only the venue told of.
func (k known) unplannedAt(minute int) bool {
	return k.hours.holds(minute) && !k.planned.holds(minute)
}

// unconfirmed reports whether minute is in a session that may yet prove a holiday.
func (s *Schedule) unconfirmed(k known, minute int) bool {
	return k.hours.holds(minute) && k.seenOpen <= s.holidayUnit(k.hours, minute).open &&
		minute < k.hours.sessionAt(minute).close-auctionMinutes
}

// StatusCheck is a reason to ask the venue for the market's status.
type StatusCheck int

// The reasons.
const (
	NoCheck      StatusCheck = iota
	MayBeHoliday             // a session has begun that was not seen open
	MayOpen                  // the market is shut, on a day that is not ordinary
	MayClose                 // an unplanned session is under way
)

// StatusCheck says whether the venue is worth asking if the market is open at t.
func (s *Schedule) StatusCheck(t market.Time) StatusCheck {
	if !s.Heeds(t) {
		return NoCheck
	}
	today, minute := s.locate(t)
	switch k := s.known(today); {
	case k.unplannedAt(minute):
		return MayClose
	case s.unconfirmed(k, minute):
		return MayBeHoliday
	case !k.hours.holds(minute) && !k.ordinary():
		return MayOpen
	}
	return NoCheck
}
