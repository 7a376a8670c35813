package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/feed/wake"
)

const (
	failuresMax  = 3                // failed connects in a row before polling starts
	waitsMax     = 5                // connections in a row that do not last before polling starts
	redialDenied = 10 * time.Minute // after the socket refused the token
	stableAfter  = 30 * time.Second // a connection that lasts this long resets the ladder
	muteAfter    = 15 * time.Second // from the dial to the first snapshot
	keepUnused   = 30 * time.Second // an empty connection stays, in case the set is being swapped

	silenceMin = 30 * time.Second
	silenceMax = 10 * time.Minute

	// A socket that has missed a trade which another showed has stalled if it has
	// been silent for stalledAfter. It is given up after stallMax.
	stalledAfter = 2 * time.Second
	stallMax     = 10 * time.Second
)

var errStalled = errors.New("no data came, while another venue showed trades")

// socket is what an account remembers from one connection to the next.
type socket struct {
	conn     *connection   // nil between attempts
	redial   retry         // since the last stable connection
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
	state   connState

	dialled   time.Time
	liveSince time.Time // zero until data comes
	heard     time.Time // the last data, or the last moment that none was due
	busySince time.Time // the end of the last pause over silenceMin
	used      time.Time // the last moment that anything was wanted
}

type connState uint8

const (
	closed  connState = iota // it was given up, though Stream may have yet to return
	opening                  // no data has come
	flowing
	suspect // another venue has shown a trade that it lacks, and it has sent nothing since
	stalled // and has by now been silent for stalledAfter
)

func (s *socket) state() connState {
	if s.conn == nil {
		return closed
	}
	return s.conn.state
}

func (s *socket) live() bool { return s.state() > opening }

func (s *socket) stalled() bool { return s.state() == stalled }

// failed reports whether to poll. A socket that keeps coming up and dropping
// again has failed too, once the waits between grow long.
func (s *socket) failed() bool {
	return !s.live() && (s.refused || s.failures >= failuresMax || s.redial.waits >= waitsMax)
}

// hear notes that data came.
func (s *socket) hear(now time.Time) {
	c := s.conn
	if c.state == opening {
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
	c.state = flowing
}

// backOff sets the time of the next dial after the connection ended with err.
func (s *socket) backOff(now time.Time, err error, jitter float64) {
	if since := s.conn.liveSince; since.IsZero() {
		s.failures++
	} else if now.Sub(since) >= stableAfter {
		s.redial = retry{}
	}
	s.redial.fail(now, redialLadder, jitter)
	if errors.Is(err, ErrToken) {
		s.redial.at = now.Add(redialDenied)
	}
	s.refused = s.refused || errors.Is(err, ErrToken) || errors.Is(err, ErrRefused)
	s.err = err
}

// tendSocket dials when it is time to, and gives up a connection that is dead.
func (a *account) tendSocket(ctx context.Context, now time.Time) {
	s, c := &a.socket, a.socket.conn
	if c == nil {
		switch {
		case now.Before(s.redial.at):
		case len(a.subscriptions) == 0:
			a.startOver()
		case a.loginProblem() == "":
			a.dial(ctx, now)
		}
		return
	}
	if !a.sessions.anyOpen(a.market.instant.Wall) && c.state != stalled {
		c.heard = now
		c.state = min(c.state, flowing) // no longer suspect
	}
	a.checkSuspect(now)
	if len(a.subscriptions) > 0 {
		c.used = now
	}
	limit := silenceMin + s.silence
	switch {
	case c.state == closed:
	case len(a.subscriptions) == 0 && now.Sub(c.used) >= keepUnused, a.expired(c.expires):
		a.startOver()
	case len(a.subscriptions) == 0 && !s.live():
		a.hangUp()
	case !s.live() && now.Sub(c.dialled) >= muteAfter:
		a.fail(now, fmt.Errorf("no snapshot came within %v of connecting", muteAfter))
	case s.stalled() && now.Sub(c.heard) >= stallMax:
		a.fail(now, errStalled)
	case s.live() && now.Sub(c.heard) >= limit:
		// The symbols may just be thin, so allow twice the silence next time. That is
		// undone if the next snapshots show that something traded meanwhile.
		s.silence = min(2*limit, silenceMax) - silenceMin
		a.fail(now, fmt.Errorf("no data for %v in market hours", limit))
	}
}

func (a *account) dial(ctx context.Context, now time.Time) {
	ctx, cancel := context.WithCancel(ctx)
	c := &connection{
		cancel: cancel, changed: make(chan struct{}, 1), expires: a.login.deadline(), state: opening,
		dialled: now, heard: now, busySince: now, used: now,
	}
	a.socket.conn = c
	if a.socket.err != nil {
		a.counts.reconnects.Add(1)
	}
	changes := make(chan []Interest)
	a.market.workers.Go(func() { a.sendChanges(ctx, c, changes) })
	a.market.workers.Go(func() {
		err := a.venue.Stream(ctx, changes, func(u *Update) { a.deliver(c, u) })
		a.market.mu.Lock()
		defer a.market.mu.Unlock()
		if now := a.market.readClocks(); ctx.Err() == nil {
			a.fail(now, cmp.Or(err, errors.New("the venue closed the connection")))
		}
		a.socket.conn = nil
		wake.Up(a.market.wake)
	})
}

// deliver takes in one message of a connection.
func (a *account) deliver(c *connection, u *Update) {
	a.market.mu.Lock()
	defer a.market.mu.Unlock()
	now := a.market.readClocks()
	if c.state == closed {
		return
	}
	if len(u.Ticks)+len(u.Trades) > 0 { // books may come by another socket
		wasFlowing := a.socket.live() && !a.socket.stalled()
		a.socket.hear(now)
		if !wasFlowing {
			a.endPolls()
			a.market.streamBegan(now)
		}
	}
	a.countTicks(u)
	a.market.streamed(a, u, now)
}

// noteMissedTrade is told that another venue has shown a trade, and this socket has not.
func (a *account) noteMissedTrade(now time.Time) {
	if s := &a.socket; s.live() && !s.stalled() {
		s.conn.state = suspect
		a.checkSuspect(now)
	}
}

// checkSuspect calls a socket stalled once its silence has lasted. No second missed
// trade need come, since its symbols have left with the first.
func (a *account) checkSuspect(now time.Time) {
	s := &a.socket
	if s.state() == suspect && now.Sub(s.conn.heard) >= stalledAfter {
		s.conn.state = stalled
		s.silence = 0
		a.log.Warn("the socket has stalled, so other venues take over what they can")
		wake.Up(a.market.wake)
	}
}

// fail gives up the connection, and waits before the next.
func (a *account) fail(now time.Time, err error) {
	failedBefore := a.socket.failed()
	a.socket.backOff(now, err, a.market.opts.Jitter)
	a.log.Warn("lost the socket", "err", err, "retry_in", a.socket.redial.at.Sub(now).Round(time.Second/10))
	a.hangUp()
	if a.socket.failed() && !failedBefore {
		a.statusCall.forgetAnswer() // what ended the socket may have ended REST too
	}
}

// hangUp gives up the connection, if there is one.
func (a *account) hangUp() {
	wasLive := a.socket.live()
	if c := a.socket.conn; c != nil {
		c.state = closed
		c.cancel()
	}
	if wasLive {
		a.market.streamEnded(a)
	}
}

// startOver gives up the connection and forgets all failures and waits.
func (a *account) startOver() {
	a.hangUp()
	a.socket = socket{conn: a.socket.conn}
}
