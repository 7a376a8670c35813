package feed

import (
	"context"
	"errors"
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

	askAgainMin    = 5 * time.Second // doubles while the answers settle nothing
	statusRetryMax = 10 * time.Minute

	// The status is of the venue's present, so it is of no use to a machine whose
	// clock is further out than this.
	skewMax = 2 * time.Minute

	// listedBy is how long after midnight the day's usual hours are fetched again.
	listedBy = 8*time.Hour + 45*time.Minute

	// listingTries is how many symbols are tried for them, since some may have expired.
	listingTries = 3
)

// hoursWatch keeps the calendar in line with a HoursVenue. Its status call also
// shows whether REST and the token work while nothing is polled.
type hoursWatch struct {
	markets map[*calendar.Schedule]*marketWatch
	scanned time.Time

	asking  bool
	askedAt market.Time // of the last call with this credential to have ended; 0 if none
	err     error       // of that call
	retry   backoff
}

// marketWatch is the evidence about one held market.
type marketWatch struct {
	listedOn market.Time // the start of the day whose usual hours it has
	doubt    calendar.StatusCheck

	// While there is a doubt.
	quotes   map[*holding]market.Quote // at the last scan
	traded   bool                      // since the last answer
	saidShut bool                      // the last answer did
	askAgain time.Duration             // after the last answer
}

// tokenMayBeGood reports whether REST has accepted the token, or is having its first try.
func (w *hoursWatch) tokenMayBeGood() bool {
	if w.askedAt == 0 {
		return w.asking
	}
	return w.err == nil
}

func (w *hoursWatch) forgetAnswer() {
	w.askedAt = 0
	w.err = nil
	w.retry = backoff{}
}

func (r *Market) tendHours(ctx context.Context, now time.Time) {
	venue, ok := r.venue.(HoursVenue)
	if !ok {
		return
	}
	w := &r.hours
	if now.Sub(w.scanned) >= checkEvery {
		w.scanned = now
		r.scanMarkets(ctx, venue)
	}
	if w.asking || now.Before(w.retry.at) || !r.statusDue() {
		return
	}
	if r.restProblem() == "" && r.poller.err == nil && r.traits.Budget.Paused() == 0 {
		r.askStatus(ctx, venue)
	}
}

// scanMarkets brings each held market's doubt and evidence up to date.
func (r *Market) scanMarkets(ctx context.Context, venue HoursVenue) {
	w, wall := &r.hours, r.instant.Wall
	maps.DeleteFunc(w.markets, func(s *calendar.Schedule, _ *marketWatch) bool { return r.schedules[s] == 0 })
	for schedule := range r.schedules {
		listedOn := schedule.Day(wall.Add(-listedBy)).Start
		m := w.markets[schedule]
		if m == nil {
			m = &marketWatch{}
			w.markets[schedule] = m
		}
		if m.listedOn != listedOn && schedule.Heeds(wall) {
			m.listedOn = listedOn
			r.learnHours(ctx, venue, schedule)
		}
		doubt := schedule.StatusCheck(wall)
		if !r.clocksAgree() {
			doubt = calendar.NoCheck
		}
		if doubt != m.doubt {
			*m = marketWatch{listedOn: m.listedOn, doubt: doubt}
		}
		if doubt == calendar.NoCheck || !r.scanTrades(schedule, m) {
			continue
		}
		m.traded = true
		if schedule.Planned(wall) { // trades outweigh any status
			m.doubt = calendar.NoCheck
			r.noteHours(venue, schedule, schedule.ReportOpen(wall))
		}
	}
}

func (r *Market) clocksAgree() bool {
	return r.builder.Clock(r.instant).Sub(r.instant.Wall).Abs() <= skewMax
}

// scanTrades reports whether any symbol of a market has traded since the last scan.
func (r *Market) scanTrades(schedule *calendar.Schedule, m *marketWatch) (traded bool) {
	if m.quotes == nil {
		m.quotes = map[*holding]market.Quote{}
	}
	maps.DeleteFunc(m.quotes, func(h *holding, _ market.Quote) bool { return r.held[h.symbol] != h })
	for _, h := range r.held {
		if h.schedule == schedule {
			traded = traded || tradedBetween(m.quotes[h], h.quote)
			m.quotes[h] = h.quote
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
func (r *Market) learnHours(ctx context.Context, venue HoursVenue, schedule *calendar.Schedule) {
	var symbols []market.Symbol
	for _, h := range r.held {
		if h.schedule == schedule && len(symbols) < listingTries {
			symbols = append(symbols, h.symbol)
		}
	}
	r.workers.Go(func() {
		var err error
		for _, symbol := range symbols {
			err = venue.LearnHours(ctx, symbol)
			if err == nil || ctx.Err() != nil {
				return
			}
		}
		r.log.Warn("cannot learn today's hours from the venue, so the calendar's stand", "err", err)
	})
}

// unpolled reports whether the socket has failed, and no poll shows how REST is.
func (r *Market) unpolled() bool {
	return r.socket.failed() && len(r.held) > 0 && (r.sessionEnd() == 0 || r.poller.state == pollSaving)
}

// statusDue reports whether an answer to the status call would be of use.
func (r *Market) statusDue() bool {
	w, wall := &r.hours, r.instant.Wall
	passed := func(period time.Duration) bool {
		return wall.Add(-statusLag).UTC().Truncate(period).After(w.askedAt.Add(-statusLag).UTC())
	}
	if r.unpolled() && (w.err != nil || passed(quarterHour)) {
		return true
	}
	for schedule, m := range w.markets {
		again := wall.Sub(w.askedAt) >= m.askAgain
		switch m.doubt {
		case calendar.MayBeHoliday:
			if again && schedule.StatusCheck(wall.Add(-openLag)) == calendar.MayBeHoliday {
				return true
			}
		case calendar.MayOpen:
			if passed(quarterHour) || m.traded && (again || passed(time.Minute)) {
				return true
			}
		case calendar.MayClose:
			if passed(time.Minute) {
				return true
			}
		case calendar.NoCheck:
		}
	}
	return false
}

func (r *Market) askStatus(ctx context.Context, venue HoursVenue) {
	w, version := &r.hours, r.login.Version
	w.asking = true
	r.workers.Go(func() {
		limited, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		open, err := venue.MarketStatus(limited)
		r.mu.Lock()
		defer r.mu.Unlock()
		defer signal(r.wake)
		now := r.readClocks()
		w.asking = false
		if ctx.Err() != nil || r.login.Version != version {
			return
		}
		w.askedAt = r.instant.Wall
		if err == nil {
			w.err = nil
			w.retry = backoff{}
			r.applyStatus(venue, open)
			return
		}
		if w.err == nil {
			r.log.Warn("cannot ask the venue whether the market is open, so the calendar stands", "err", err)
		}
		w.err = err
		w.retry.fail(now, statusRetryMax)
		if errors.Is(err, ErrToken) && r.unpolled() {
			r.login.denied = err // else that is for the socket or the polls to find out
		}
	})
}

func (r *Market) applyStatus(venue HoursVenue, status map[ExchangeSegment]bool) {
	wall := r.instant.Wall
	for schedule, m := range r.hours.markets {
		if m.doubt == calendar.NoCheck || !r.clocksAgree() {
			continue
		}
		open, plain := status[ExchangeSegment{Exchange: schedule.Market().Exchange, Segment: schedule.Market().Segment}]
		shut := plain && !open
		switch {
		case open:
			r.noteHours(venue, schedule, schedule.ReportOpen(wall))
		case shut && (m.saidShut || m.doubt == calendar.MayClose): // a holiday takes two answers
			r.noteHours(venue, schedule, schedule.ReportShut(wall))
		}
		m.saidShut = shut
		m.traded = false
		m.askAgain = min(max(2*m.askAgain, askAgainMin), quarterHour)
	}
}

// noteHours logs and saves a market's hours, if they changed.
func (r *Market) noteHours(venue HoursVenue, schedule *calendar.Schedule, changed bool) {
	if changed {
		r.log.Info("the venue has corrected today's hours", "market", schedule.Market(), "hours", schedule.Hours(r.instant.Wall))
		r.workers.Go(venue.SaveHours)
	}
}
