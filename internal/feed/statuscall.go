package feed

import (
	"context"
	"errors"
	"time"

	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// statusCall asks a HoursVenue which markets are open. That checks the calendar's
// hours, and shows whether REST and the token work while nothing is polled.
type statusCall struct {
	asking  bool
	askedAt market.Time // of the last call with this credential to have ended; 0 if none
	err     error       // of that call
	blank   bool        // it named no segment
	retry   retry
}

// tokenMayBeGood reports whether REST has accepted the token, or is having its first try.
func (c *statusCall) tokenMayBeGood() bool {
	if c.askedAt == 0 {
		return c.asking
	}
	return c.err == nil
}

func (c *statusCall) forgetAnswer() { *c = statusCall{asking: c.asking} }

// tendStatusCalls makes those whose answers would be of use.
func (m *Market) tendStatusCalls(ctx context.Context, now time.Time) {
	for _, a := range m.accounts {
		venue, knowsHours := a.venue.(HoursVenue)
		c := &a.statusCall
		if !knowsHours || c.asking || now.Before(c.retry.at) {
			continue
		}
		testsREST := a.isUntested() && (c.err != nil || turned(quarterHour, c.askedAt, m.instant.Wall))
		checksHours := a == m.hoursAccount() && m.statusCheckDue(c.askedAt)
		if (testsREST || checksHours) && a.restProblem() == "" && a.poller.err == nil && a.traits.Budget.Paused() == 0 {
			a.askStatus(ctx, venue)
		}
	}
}

func (a *account) hasPollsToMake() bool { return a.poller.sessions.anyOpen(a.market.instant.Wall) }

// isUntested reports whether the socket has failed, and no poll shows how REST is.
func (a *account) isUntested() bool {
	return a.socket.failed() && len(a.subscriptions) > 0 && (!a.hasPollsToMake() || a.poller.state == pollSaving)
}

func (a *account) askStatus(ctx context.Context, venue HoursVenue) {
	m, c, version := a.market, &a.statusCall, a.login.Version
	c.asking = true
	m.workers.Go(func() {
		limited, cancel := context.WithTimeout(ctx, pollTimeout)
		defer cancel()
		open, err := venue.MarketStatus(limited)
		m.mu.Lock()
		defer m.mu.Unlock()
		defer wake.Up(m.wake)
		now := m.readClocks()
		c.asking = false
		if ctx.Err() != nil || a.login.Version != version {
			return
		}
		if err == nil {
			*c = statusCall{askedAt: m.instant.Wall, blank: len(open) == 0}
			m.applyStatus(a, open)
			return
		}
		if c.err == nil {
			a.log.Warn("cannot ask the venue whether the market is open, so the calendar stands", "err", err)
		}
		c.askedAt = m.instant.Wall
		c.err = err
		c.retry.fail(now, statusLadder, m.opts.Jitter)
		if errors.Is(err, ErrToken) && a.isUntested() {
			a.login.denied = err // else that is for the socket or the polls to find out
		}
	})
}
