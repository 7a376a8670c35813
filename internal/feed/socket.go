package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	failuresMax  = 3                // failed connects in a row before polling starts
	redialSlow   = time.Minute      // between connects once the ladder is climbed
	redialDenied = 10 * time.Minute // after the socket refused the token
	stableAfter  = 30 * time.Second // a connection that lasts this long resets the ladder
	muteAfter    = 15 * time.Second // from the dial to the first snapshot
	keepUnused   = 30 * time.Second // an empty connection stays, in case the set is being swapped

	silenceMin = 30 * time.Second
	silenceMax = 10 * time.Minute
)

var ladder = []time.Duration{time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second}

// socket is what the Market remembers from one connection to the next.
type socket struct {
	conn     *connection // nil between attempts
	redialAt time.Time
	rung     int           // waits since the last stable connection
	failures int           // connects in a row that delivered nothing
	refused  bool          // one of those was refused on purpose
	err      error         // why the last connection ended
	silence  time.Duration // allowed beyond silenceMin, since the symbols proved thin
}

// connection is one call of Venue.Stream.
type connection struct {
	cancel  context.CancelFunc
	changed chan struct{} // the wanted set has changed
	expires time.Time     // of its credential
	cut     bool          // it was given up, and Stream has yet to return

	dialled   time.Time
	liveSince time.Time // zero until data comes
	heard     time.Time // the last data, or the last moment that none was due
	busySince time.Time // the end of the last pause over silenceMin
	used      time.Time // the last moment that anything was wanted
}

func (s *socket) live() bool { return s.conn != nil && !s.conn.cut && !s.conn.liveSince.IsZero() }

// failed reports whether to poll. A socket that keeps coming up and dropping
// again has failed too, once the waits between grow long.
func (s *socket) failed() bool {
	return !s.live() && (s.refused || s.failures >= failuresMax || s.rung >= len(ladder))
}

// hear notes that data came.
func (s *socket) hear(now time.Time) {
	c := s.conn
	if c.liveSince.IsZero() {
		c.liveSince = now
		s.failures = 0
		s.refused = false
	}
	if now.Sub(c.heard) >= silenceMin {
		c.busySince = now
	} else if now.Sub(c.busySince) >= silenceMax {
		s.silence = 0
	}
	c.heard = now
}

// backOff sets the time of the next dial after the connection ended with err.
func (s *socket) backOff(now time.Time, err error) {
	if since := s.conn.liveSince; since.IsZero() {
		s.failures++
	} else if now.Sub(since) >= stableAfter {
		s.rung = 0
	}
	wait := redialSlow
	if s.rung < len(ladder) {
		wait = ladder[s.rung]
	}
	if errors.Is(err, ErrToken) {
		wait = redialDenied
	}
	s.refused = s.refused || errors.Is(err, ErrToken) || errors.Is(err, ErrRefused)
	s.rung++
	s.err = err
	s.redialAt = now.Add(wait)
}

// tendSocket dials when it is time to, and gives up a connection that is dead.
func (r *Market) tendSocket(ctx context.Context, now time.Time) {
	s, c := &r.socket, r.socket.conn
	if c == nil {
		switch {
		case now.Before(s.redialAt):
		case len(r.held) == 0:
			r.startOver()
		case r.loginProblem() == "":
			r.dial(ctx, now)
		}
		return
	}
	if r.sessionEnd() == 0 {
		c.heard = now
	}
	if len(r.held) > 0 {
		c.used = now
	}
	limit := silenceMin + s.silence
	switch {
	case c.cut:
	case len(r.held) == 0 && now.Sub(c.used) >= keepUnused, r.expired(c.expires):
		r.startOver()
	case len(r.held) == 0 && !s.live():
		r.hangUp()
	case !s.live() && now.Sub(c.dialled) >= muteAfter:
		r.fail(now, fmt.Errorf("no snapshot came within %v of connecting", muteAfter))
	case s.live() && now.Sub(c.heard) >= limit:
		// Doubled for now: the next snapshots take it back if anything traded.
		s.silence = min(2*limit, silenceMax) - silenceMin
		r.fail(now, fmt.Errorf("no data for %v in market hours", limit))
	}
}

func (r *Market) dial(ctx context.Context, now time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	c := &connection{
		cancel: cancel, changed: make(chan struct{}, 1), expires: r.login.Expires,
		dialled: now, heard: now, busySince: now, used: now,
	}
	r.socket.conn = c
	if r.socket.err != nil {
		r.counts.reconnects.Add(1)
	}
	changes := make(chan []Interest)
	r.workers.Go(func() { r.sendChanges(ctx, c, changes) })
	r.workers.Go(func() {
		err := r.venue.Stream(ctx, changes, func(u *Update) { r.deliver(c, u) })
		r.mu.Lock()
		defer r.mu.Unlock()
		if now := r.readClocks(); ctx.Err() == nil {
			r.fail(now, cmp.Or(err, errors.New("the venue closed the connection")))
		}
		r.socket.conn = nil
		signal(r.wake)
	})
}

// fail gives up the connection, and waits before the next.
func (r *Market) fail(now time.Time, err error) {
	failedBefore := r.socket.failed()
	r.socket.backOff(now, err)
	r.log.Warn("lost the socket", "err", err, "retry_in", r.socket.redialAt.Sub(now))
	r.hangUp()
	if r.socket.failed() && !failedBefore {
		r.hours.forgetAnswer() // what ended the socket may have ended REST too
	}
}

// hangUp gives up the connection, if there is one.
func (r *Market) hangUp() {
	if r.socket.live() {
		r.interruptAll()
	}
	if c := r.socket.conn; c != nil {
		c.cut = true
		c.cancel()
	}
}

// startOver gives up the connection and forgets all failures and waits.
func (r *Market) startOver() {
	r.hangUp()
	r.socket = socket{conn: r.socket.conn}
}

// sendChanges keeps a connection's subscriptions equal to the wanted set. A
// difference that the venue has not taken yet is replaced, so nothing queues.
func (r *Market) sendChanges(ctx context.Context, c *connection, changes chan<- []Interest) {
	sent := map[market.Symbol]subscription{}
	for {
		r.mu.Lock()
		difference, next := r.difference(sent)
		r.mu.Unlock()
		out := changes
		if len(difference) == 0 {
			out = nil
		}
		select {
		case out <- difference:
			sent = next
		case <-c.changed:
		case <-ctx.Done():
			return
		}
	}
}

// subscription is what the venue was last told about a symbol.
type subscription struct {
	of       *holding
	channels Channels
}

// difference returns what to tell a venue that was told sent, and what it has
// been told after that. A symbol that was released and wanted again is
// released first, since its bars start from a new snapshot.
func (r *Market) difference(sent map[market.Symbol]subscription) ([]Interest, map[market.Symbol]subscription) {
	var difference []Interest
	next := make(map[market.Symbol]subscription, len(r.held))
	for symbol, s := range sent {
		if r.held[symbol] != s.of {
			difference = append(difference, Interest{Symbol: symbol})
		}
	}
	for symbol, h := range r.held {
		s, known := sent[symbol]
		if known && s.of != h {
			continue
		}
		next[symbol] = subscription{of: h, channels: h.channels}
		if s.channels != h.channels {
			difference = append(difference, Interest{Symbol: symbol, Channels: h.channels})
		}
	}
	slices.SortFunc(difference, func(a, b Interest) int { return cmp.Compare(a.Symbol, b.Symbol) })
	return difference, next
}
