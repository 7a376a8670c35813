package feed

import (
	"fmt"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// anyShare stands for the hours of NSE's cash market, which matter while no symbol is held.
const anyShare market.Symbol = "NSE.ANY-EQ"

// warnAhead is how long before the open a token that will not last is reported.
const warnAhead = 2 * time.Hour

// login is the credential in use.
type login struct {
	Credential
	denied error // REST's refusal of it
}

// useCredential ends every wait if the credential has changed. A connection
// that is delivering is left alone until its own credential expires.
func (a *account) useCredential(c Credential) {
	if c.Version != a.login.Version {
		a.login.denied = nil
		a.statusCall.forgetAnswer()
		if !a.socket.live() {
			a.endPolls()
			a.startOver()
		}
	}
	a.login.Credential = c
}

func (a *account) expired(expires time.Time) bool {
	return !expires.IsZero() && !a.market.wall.Before(expires)
}

// loginProblem says why the credential must not be used at all, or returns "".
// REST's refusal alone does not condemn a socket that works.
func (a *account) loginProblem() string {
	if a.login.denied != nil && !a.socket.failed() && a.login.Err == nil && !a.expired(a.login.deadline()) {
		return ""
	}
	return a.restProblem()
}

// restProblem says why the credential must not be used for REST, or returns "".
func (a *account) restProblem() string {
	switch {
	case a.login.Err != nil:
		return a.login.Err.Error()
	case a.expired(a.login.deadline()):
		return "the token has expired"
	case a.login.denied != nil:
		return a.login.denied.Error()
	}
	return ""
}

// comingSessions yields the days of the schedules whose sessions are open, or about to be.
func (a *account) comingSessions() iter.Seq2[*calendar.Schedule, calendar.Day] {
	return func(yield func(*calendar.Schedule, calendar.Day) bool) {
		schedules := a.market.sessions
		if len(schedules) == 0 {
			schedules = sessions{a.market.calendar.For(anyShare): 1}
		}
		now := a.market.instant.Wall
		for schedule := range schedules {
			for _, t := range []market.Time{now, now.Add(warnAhead)} {
				if day := schedule.Day(t); day.InSession(t) && !yield(schedule, day) {
					return
				}
			}
		}
	}
}

// expiryWarning is "" unless the credential ends before a coming session does.
func (a *account) expiryWarning() string {
	if a.login.Expires.IsZero() {
		return ""
	}
	for schedule, day := range a.comingSessions() {
		// A session that ends at midnight never closes, so no token could last it.
		if day.Close < day.End && market.TimeOf(a.login.Expires) < day.Close {
			at := a.login.Expires.In(schedule.Zone()).Format("15:04 MST")
			if a.login.Estimated {
				at = "about " + at
			}
			return fmt.Sprintf("the token expires at %s, before the close: %s", at, a.login.Remedy)
		}
	}
	return ""
}

// loginDue is Stats.LoginDue.
func (a *account) loginDue() string {
	for range a.comingSessions() {
		switch {
		case a.status.State == LoginNeeded:
			return a.status.Detail
		case a.restProblem() != "":
			return a.restProblem() + ": " + a.login.Remedy
		}
		return a.expiryWarning()
	}
	return ""
}
