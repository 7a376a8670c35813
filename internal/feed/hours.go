package feed

import (
	"context"
	"maps"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// Sessions open on the quarter hour and close on the minute. The venue's status
	// is given statusLag to follow, and openLag before an open is thought to have failed.
	quarterHour = 15 * time.Minute
	statusLag   = 2 * time.Second
	openLag     = 15 * time.Second

	askAgainMin = 5 * time.Second // doubles while the answers settle nothing

	// The status is of the venue's present, so it is of no use to a machine whose
	// clock is further out than this.
	skewMax = 2 * time.Minute

	// listedBy is how long after midnight the day's usual hours are fetched again.
	listedBy = 8*time.Hour + 45*time.Minute

	// listingTries is how many symbols are tried for them, since some may have expired.
	listingTries = 3
)

// hoursWatch is the evidence about the hours of one schedule that held symbols
// follow. It keeps the calendar in line with a HoursVenue.
type hoursWatch struct {
	listedOn market.Time // the start of the day whose usual hours it has
	check    calendar.StatusCheck

	// While a check is due.
	quotes   map[*holding]market.Quote // at the last scan
	traded   bool                      // since the last answer
	saidShut bool                      // the last answer said that the market is shut
	askAgain time.Duration             // after the last answer
}

// hoursAccount returns the best account to ask about hours, or nil if none can be asked.
func (m *Market) hoursAccount() (chosen *account) {
	best := 0
	for _, a := range m.accounts {
		if worth := a.hoursWorth(); worth > best {
			chosen = a
			best = worth
		}
	}
	return chosen
}

// hoursWorth ranks an account by how likely its status call is to name the open segments.
func (a *account) hoursWorth() int {
	switch _, knowsHours := a.venue.(HoursVenue); {
	case !knowsHours:
		return 0
	case a.restProblem() != "":
		return 1
	case a.statusCall.blank:
		return 2
	}
	return 3
}

// watchHours brings each schedule's check and evidence up to date.
func (m *Market) watchHours(ctx context.Context) {
	a, wall := m.hoursAccount(), m.instant.Wall
	if a == nil {
		return
	}
	maps.DeleteFunc(m.watches, func(s *calendar.Schedule, _ *hoursWatch) bool { return m.sessions[s] == 0 })
	for schedule := range m.sessions {
		listedOn := schedule.Day(wall.Add(-listedBy)).Start
		w := m.watches[schedule]
		if w == nil {
			w = &hoursWatch{}
			m.watches[schedule] = w
		}
		if w.listedOn != listedOn && schedule.Heeds(wall) {
			w.listedOn = listedOn
			m.learnHours(ctx, a, schedule)
		}
		check := schedule.StatusCheck(wall)
		if !m.clocksAgree() {
			check = calendar.NoCheck
		}
		if check != w.check {
			*w = hoursWatch{listedOn: w.listedOn, check: check}
		}
		if check == calendar.NoCheck || !m.scanTrades(schedule, w) {
			continue
		}
		w.traded = true
		if schedule.Planned(wall) { // trades outweigh any status
			w.check = calendar.NoCheck
			m.noteHours(a, schedule, schedule.ReportOpen(wall))
		}
	}
}

func (m *Market) clocksAgree() bool {
	return m.builder.Clock(m.instant).Sub(m.instant.Wall).Abs() <= skewMax
}

// scanTrades reports whether any symbol of a market has traded since the last scan.
func (m *Market) scanTrades(schedule *calendar.Schedule, w *hoursWatch) (traded bool) {
	if w.quotes == nil {
		w.quotes = map[*holding]market.Quote{}
	}
	maps.DeleteFunc(w.quotes, func(h *holding, _ market.Quote) bool { return m.held[h.symbol] != h })
	for _, h := range m.held {
		if h.schedule == schedule {
			traded = traded || tradedBetween(w.quotes[h], h.quote)
			w.quotes[h] = h.quote
		}
	}
	return traded
}

func tradedBetween(before, after market.Quote) bool {
	if after.Volume.Known() {
		return before.Volume.Known() && before.Volume.OrZero().Less(after.Volume.OrZero())
	}
	return before.Last.Known() && after.Last.Known() && before.Last != after.Last // an index has only its price
}

// learnHours has the venue fetch today's usual hours for a market.
func (m *Market) learnHours(ctx context.Context, a *account, schedule *calendar.Schedule) {
	var symbols []market.Symbol
	for _, h := range m.held {
		if h.schedule == schedule && h.offering(Bars).Has(a.index) && len(symbols) < listingTries {
			symbols = append(symbols, h.symbol)
		}
	}
	m.workers.Go(func() {
		var err error
		for _, symbol := range symbols {
			err = a.venue.(HoursVenue).LearnHours(ctx, symbol)
			if err == nil || ctx.Err() != nil {
				return
			}
		}
		a.log.Warn("cannot learn today's hours from the venue, so the calendar's stand", "err", err)
	})
}

// statusCheckDue reports whether the calendar needs a newer answer than that of askedAt.
func (m *Market) statusCheckDue(askedAt market.Time) bool {
	wall := m.instant.Wall
	for schedule, w := range m.watches {
		again := wall.Sub(askedAt) >= w.askAgain
		switch w.check {
		case calendar.MayBeHoliday:
			if again && schedule.StatusCheck(wall.Add(-openLag)) == calendar.MayBeHoliday {
				return true
			}
		case calendar.MayOpen:
			if turned(quarterHour, askedAt, wall) || w.traded && (again || turned(time.Minute, askedAt, wall)) {
				return true
			}
		case calendar.MayClose:
			if turned(time.Minute, askedAt, wall) {
				return true
			}
		case calendar.NoCheck:
		}
	}
	return false
}

// turned reports whether the venue's status shows a later period now than it did before.
func turned(period time.Duration, before, now market.Time) bool {
	return now.Add(-statusLag).UTC().Truncate(period).After(before.Add(-statusLag).UTC())
}

// applyStatus takes in an account's word on which segments are open.
func (m *Market) applyStatus(a *account, status map[ExchangeSegment]bool) {
	wall := m.instant.Wall
	for schedule, w := range m.watches {
		if w.check == calendar.NoCheck || !m.clocksAgree() {
			continue
		}
		open, plain := status[ExchangeSegment{Exchange: schedule.Market().Exchange, Segment: schedule.Market().Segment}]
		shut := plain && !open
		switch {
		case open:
			m.noteHours(a, schedule, schedule.ReportOpen(wall))
		case shut && (w.saidShut || w.check == calendar.MayClose): // a holiday takes two answers
			m.noteHours(a, schedule, schedule.ReportShut(wall))
		}
		w.saidShut = shut
		w.traded = false
		w.askAgain = min(max(2*w.askAgain, askAgainMin), quarterHour)
	}
}

// noteHours logs and saves a market's hours, if they changed.
func (m *Market) noteHours(a *account, schedule *calendar.Schedule, changed bool) {
	if changed {
		a.log.Info("the venue has corrected today's hours", "market", schedule.Market(), "hours", schedule.Hours(m.instant.Wall))
		m.workers.Go(a.venue.(HoursVenue).SaveHours)
	}
}
