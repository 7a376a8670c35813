package feed

import (
	"errors"
	"fmt"
	"time"
)

func (a *account) currentStatus() Status {
	s := &a.socket
	switch {
	case len(a.subscriptions) == 0 && a.restProblem() != "":
		return Status{State: Idle, Detail: a.restProblem() + ": " + a.login.Remedy}
	case len(a.subscriptions) == 0:
		return Status{State: Idle}
	case s.stalled():
		return Status{State: Connecting, Detail: errStalled.Error()}
	case s.live():
		return Status{State: Live, Detail: a.expiryWarning()}
	case a.loginProblem() != "":
		return Status{State: LoginNeeded, Detail: a.loginProblem() + ": " + a.login.Remedy}
	case s.failed() && a.refusedUnpolled():
		return Status{State: LoginNeeded, Detail: s.err.Error() + ": " + a.login.Remedy}
	case s.failed() && len(a.poller.symbols) == 0:
		return Status{State: Down, Detail: fmt.Sprintf("other venues feed its symbols; the socket is down (%v): %s", s.err, a.socketRemedy())}
	case s.failed():
		rest := a.restStatus()
		return Status{State: rest.State, Detail: fmt.Sprintf("%s; the socket is down (%v): %s", rest.Detail, s.err, a.socketRemedy())}
	case s.err != nil:
		return Status{State: Connecting, Detail: "reconnecting after: " + s.err.Error()}
	}
	return Status{State: Connecting}
}

// refusedUnpolled reports whether the socket has refused the token, with no poll to
// try it on and no word from REST that it is good.
func (a *account) refusedUnpolled() bool {
	return errors.Is(a.socket.err, ErrToken) && !a.hasPollsToMake() && !a.statusCall.tokenMayBeGood()
}

// restStatus says whether REST can stand in for the socket, in words that change
// only when that does.
func (a *account) restStatus() Status {
	down := func(why string) Status { return Status{State: Down, Detail: "no data: " + why} }
	degraded := func(detail string) Status { return Status{State: Degraded, Detail: detail} }
	_, polls := a.venue.(Poller)
	switch paused := a.traits.Budget.Paused(); {
	case !polls:
		return down("the venue cannot be polled")
	case paused > time.Hour:
		return down("REST is paused for hours, lest the account be blocked, so check the plan and what else uses it")
	case paused > 0:
		return down("REST is paused after a rate-limit reply or a firewall's refusal, so check what else uses this account or address")
	case a.poller.state == pollSpent:
		return down("the day's REST quota is down to its reserve")
	case a.poller.state == pollRunning && a.poller.err != nil:
		return down("REST fails too (" + a.poller.err.Error() + ")")
	case a.poller.state == pollRunning:
		return degraded("polling REST")
	case a.statusCall.err != nil:
		return down("REST fails too (" + a.statusCall.err.Error() + ")")
	case a.poller.state == pollSaving:
		return degraded("no client is there, so the REST quota is saved for when one is")
	}
	return degraded("the market is shut, so nothing is polled")
}

func (a *account) socketRemedy() string {
	if a.socket.refused && a.login.Remedy != "" {
		return "close any other program that streams with this account, or " + a.login.Remedy
	}
	return "it is being retried; check the network if this lasts"
}

// report tells the sink and the log of any change of status.
func (m *Market) report() {
	changed := false
	for _, a := range m.accounts {
		changed = a.updateStatus() || changed
	}
	if changed || m.overviewStale {
		m.updateOverview()
	}
	if !changed {
		return
	}
	var statuses []Status
	for _, a := range m.accounts {
		statuses = append(statuses, a.status)
	}
	m.sink.SetStatus(statuses...)
}

// updateStatus logs a change of status, and reports whether there was one.
func (a *account) updateStatus() bool {
	status := a.currentStatus()
	status.Venue = a.traits.Name
	if status == a.status {
		return false
	}
	a.status = status
	switch {
	case status.State == Connecting: // fail has logged why
	case status.Detail == "":
		a.log.Info("the feed is " + string(status.State))
	default:
		a.log.Warn("the feed needs attention", "state", status.State, "detail", status.Detail)
	}
	return true
}
