package feed

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickmux/tickmux/market"
)

// warnAhead is how long before the open a token that will not last is reported.
const warnAhead = 2 * time.Hour

// login is the credential in use.
type login struct {
	Credential
	denied error // REST's refusal of it
}

// useCredential ends every wait if the credential has changed. A connection
// that is delivering is left alone until its own credential expires.
func (r *Market) useCredential(c Credential) {
	if c.Version != r.login.Version {
		r.login.denied = nil
		r.hours.forgetAnswer()
		if !r.socket.live() {
			r.stopPoll()
			r.startOver()
		}
	}
	r.login.Credential = c
}

func (r *Market) expired(expires time.Time) bool {
	return !expires.IsZero() && !r.wall.Before(expires)
}

// loginProblem says why the credential must not be used at all, or returns "".
// REST's refusal alone does not condemn a socket that works.
func (r *Market) loginProblem() string {
	if r.login.denied != nil && !r.socket.failed() && r.login.Err == nil && !r.expired(r.login.Expires) {
		return ""
	}
	return r.restProblem()
}

// restProblem says why the credential must not be used for REST, or returns "".
func (r *Market) restProblem() string {
	switch {
	case r.login.Err != nil:
		return r.login.Err.Error()
	case r.expired(r.login.Expires):
		return "the token has expired"
	case r.login.denied != nil:
		return r.login.denied.Error()
	}
	return ""
}

// expiryWarning is "" unless the credential ends before a session does that is
// open or about to be.
func (r *Market) expiryWarning() string {
	if r.login.Expires.IsZero() {
		return ""
	}
	now := market.TimeOf(r.wall)
	for schedule := range r.schedules {
		for _, t := range []market.Time{now, now.Add(warnAhead)} {
			// A session that ends at midnight never closes, so no token could last it.
			if day := schedule.Day(t); day.InSession(t) && day.Close < day.End && market.TimeOf(r.login.Expires) < day.Close {
				at := r.login.Expires.In(schedule.Zone()).Format("15:04 MST")
				return fmt.Sprintf("the token expires at %s, before the close: %s", at, r.login.Remedy)
			}
		}
	}
	return ""
}

func (r *Market) currentStatus() Status {
	s := &r.socket
	switch {
	case len(r.held) == 0 && r.restProblem() != "":
		return Status{State: Idle, Detail: r.restProblem() + ": " + r.login.Remedy}
	case len(r.held) == 0:
		return Status{State: Idle}
	case s.live():
		return Status{State: Live, Detail: r.expiryWarning()}
	case r.loginProblem() != "":
		return Status{State: LoginNeeded, Detail: r.loginProblem() + ": " + r.login.Remedy}
	case s.failed() && r.refusedWhileShut():
		return Status{State: LoginNeeded, Detail: s.err.Error() + ": " + r.login.Remedy}
	case s.failed():
		rest := r.restStatus()
		return Status{State: rest.State, Detail: fmt.Sprintf("%s; the socket is down (%v): %s", rest.Detail, s.err, r.socketRemedy())}
	case s.err != nil:
		return Status{State: Connecting, Detail: "reconnecting after: " + s.err.Error()}
	}
	return Status{State: Connecting}
}

// refusedWhileShut reports whether the socket has refused the token, with no poll to
// try it on and no word from REST that it is good.
func (r *Market) refusedWhileShut() bool {
	return errors.Is(r.socket.err, ErrToken) && r.sessionEnd() == 0 && !r.hours.tokenMayBeGood()
}

// restStatus says whether REST can stand in for the socket, in words that change
// only when that does.
func (r *Market) restStatus() Status {
	down := func(why string) Status { return Status{State: Down, Detail: "no data: " + why} }
	degraded := func(detail string) Status { return Status{State: Degraded, Detail: detail} }
	switch paused := r.traits.Budget.Paused(); {
	case paused > time.Hour:
		return down("REST is paused for hours, lest the account be blocked, so check the plan and what else uses it")
	case paused > 0:
		return down("REST is paused after a rate-limit reply or a firewall's refusal, so check what else uses this account or address")
	case r.poller.state == pollSpent:
		return down("the day's REST quota is down to its reserve")
	case r.poller.state == pollRunning && r.poller.err != nil:
		return down("REST fails too (" + r.poller.err.Error() + ")")
	case r.poller.state == pollRunning:
		return degraded("polling REST")
	case r.hours.err != nil:
		return down("REST fails too (" + r.hours.err.Error() + ")")
	case r.poller.state == pollSaving:
		return degraded("no client is there, so the REST quota is saved for when one is")
	}
	return degraded("the market is shut, so nothing is polled")
}

func (r *Market) socketRemedy() string {
	if r.socket.refused && r.login.Remedy != "" {
		return "close any other program that streams with this account, or " + r.login.Remedy
	}
	return "it is being retried; check the network if this lasts"
}

// report tells the sink and the log of a change of status.
func (r *Market) report() {
	status := r.currentStatus()
	if status == r.status {
		return
	}
	r.status = status
	switch {
	case status.State == Connecting: // fail has logged why
	case status.Detail == "":
		r.log.Info("the feed is " + string(status.State))
	default:
		r.log.Warn("the feed needs attention", "state", status.State, "detail", status.Detail)
	}
	status.Venue = r.traits.Name
	r.sink.SetStatus(status)
}
