package simkit

import (
	"encoding/csv"
	"net/http"
	"slices"
	"time"
)

// account is a Relay's one user. A new token ends the one before.
type account struct {
	issued  int
	token   string
	expired bool
	calls   map[string][]time.Time // those of the last second, by name
}

// Token returns the latest access token, even if it has expired.
func (r *Relay) Token() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.account.token
}

// NewToken issues an access token, as a login does. Open connections carry on.
func (r *Relay) NewToken() string {
	now := r.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.account.issued++
	r.account.token = r.wire.Token(r.account.issued, now)
	r.account.expired = false
	return r.account.token
}

// ExpireToken kills the token before any stated time, and drops the feed.
func (r *Relay) ExpireToken() {
	r.mu.Lock()
	r.account.expired = true
	r.mu.Unlock()
	r.Drop()
}

// Accepts reports whether token is the valid one, and counts it if not.
func (r *Relay) Accepts(token string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	valid := token == r.account.token && !r.account.expired
	if !valid {
		r.stats.BadTokens++
	}
	return valid
}

// Reachable counts a call. If a fault keeps it from the broker, it answers it and returns false.
func (r *Relay) Reachable(w http.ResponseWriter, call string) bool {
	faults := r.count(call)
	switch {
	case faults.RESTDown || r.Away():
		Unavailable(w)
	case faults.Firewall:
		Blocked(w)
	default:
		return true
	}
	return false
}

func (r *Relay) count(call string) Faults {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stats.Calls[call]++
	return r.faults
}

// WithinLimit spends one of the calls of that name that a sliding second allows.
func (r *Relay) WithinLimit(call string, perSecond int) bool {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	recent := slices.DeleteFunc(r.account.calls[call], func(t time.Time) bool { return now.Sub(t) >= time.Second })
	r.account.calls[call] = recent
	if len(recent) >= perSecond {
		r.stats.Breaches++
		return false
	}
	r.account.calls[call] = append(recent, now)
	return !r.faults.Throttle
}

// ServeList answers with a list of instruments. row returns nil for one to leave out.
func (r *Relay) ServeList(w http.ResponseWriter, header []string, row func(*Instrument) []string) {
	if r.count("instruments").MastersDown {
		Unavailable(w)
		return
	}
	rows := [][]string{header}
	for _, in := range r.Instruments() {
		if fields := row(in); fields != nil {
			rows = append(rows, fields)
		}
	}
	w.Header().Set("Content-Type", "text/csv")
	_ = csv.NewWriter(w).WriteAll(rows) // fails only if the caller has left
}
