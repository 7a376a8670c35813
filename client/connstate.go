package client

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	retryEvery = time.Minute // for symbols rejected as capacity or unavailable

	// releaseDelay holds back an unsub, in case the program is on its way out:
	// the symbols of a connection that just closes linger for its restart.
	releaseDelay = 250 * time.Millisecond

	// symbolsPerRequest keeps a sub of the longest symbols, each with a time to
	// resume from, within wire.MaxClientFrame.
	symbolsPerRequest = 4000
)

// connState is the state that lasts for one connection. There is no queue of frames
// to send: the writer works them out from what is due. Client.mu guards it.
type connState struct {
	mode      connMode
	simulated bool
	pongDue   bool
	requests  map[int64]*request
	steps     steps

	released           map[holding]bool
	releaseAt, retryAt time.Time // zero if there is nothing to do
}

// connMode is what the gateway's welcome said that it is.
type connMode uint8

const (
	unwelcomed connMode = iota
	serving             // live data
	replaying
)

// request is a sub that has not been answered in full.
type request struct {
	stream   *Stream
	members  []*member
	channels Channels
	hasPast  bool
}

// holding is one symbol of one of the gateway's subscriptions.
type holding struct {
	sub    int64
	symbol market.Symbol
}

func (conn *connState) release(h holding) {
	if len(conn.released) == 0 {
		conn.released = map[holding]bool{}
		conn.releaseAt = time.Now().Add(releaseDelay)
	}
	conn.released[h] = true
}

func (conn *connState) retryLater() {
	if conn.retryAt.IsZero() {
		conn.retryAt = time.Now().Add(retryEvery)
	}
}

// outgoing returns the frames that are due, and when more will be.
func (c *Client) outgoing(now time.Time) (frames []byte, next time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	conn := &c.conn
	if conn.mode != unwelcomed && !conn.steps.asking {
		frames, next = c.requestsDue(now)
	}
	if conn.pongDue {
		frames = append(frames, wire.Frame(wire.Pong{})...)
		conn.pongDue = false
	}
	return frames, next
}

func (c *Client) requestsDue(now time.Time) (frames []byte, next time.Time) {
	conn := &c.conn
	if !conn.retryAt.IsZero() && !now.Before(conn.retryAt) {
		conn.retryAt = time.Time{}
		for _, s := range c.streams {
			for _, m := range s.members {
				m.askFor(m.refused)
			}
		}
	}
	// A replay is asked only once a loop waits, so that timing cannot split what the program adds.
	asking := conn.mode != replaying || slices.ContainsFunc(c.streams, (*Stream).wantsStep)
	for _, s := range c.streams {
		if asking && s.subDue && s.requests == 0 && s.flow == flowing {
			frames = c.appendSubs(frames, s)
		}
	}
	stepping := false
	if conn.mode == replaying {
		stepping, next = c.readyToStep(now)
	}
	if len(conn.released) > 0 && (len(frames) > 0 || stepping || !now.Before(conn.releaseAt)) {
		frames = c.withUnsubs(frames)
	}
	frames = c.appendCalls(frames)
	if len(frames) > 0 {
		frames = append(conn.steps.rewind(), frames...)
	}
	if stepping {
		frames = append(frames, c.advance()...)
	}
	return frames, earliest(next, earliest(conn.releaseAt, conn.retryAt))
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// appendSubs asks for all the bars that are due in one sub, so that their past
// comes merged and one run of markers covers them.
func (c *Client) appendSubs(frames []byte, s *Stream) []byte {
	s.subDue = false
	var withBars, without []*member
	for _, m := range s.members {
		switch {
		case m.due&Bars != 0:
			withBars = append(withBars, m)
		case m.due != 0:
			without = append(without, m)
		}
	}
	for _, group := range [][]*member{withBars, without} {
		for members := range slices.Chunk(group, symbolsPerRequest) {
			frames = append(frames, wire.Frame(c.request(s, members))...)
		}
	}
	return frames
}

// request takes what is due of members, and returns the sub that asks for it.
func (c *Client) request(s *Stream, members []*member) wire.Sub {
	r := &request{stream: s, members: members}
	sub := wire.Sub{ID: c.nextID()}
	for _, m := range members {
		sub.Symbols = append(sub.Symbols, string(m.symbol))
		r.channels |= m.due
		m.due = 0
	}
	sub.Channels = r.channels.names()
	for _, tf := range s.sub.Timeframes {
		sub.Timeframes = append(sub.Timeframes, tf.String())
	}
	if r.channels&Books != 0 {
		sub.Depth = s.sub.Depth
	}
	if r.channels&Chains != 0 {
		sub.Expiry = wire.Expiry(s.sub.Expiry)
		sub.Strikes = s.sub.Strikes
	}
	if r.channels&Bars != 0 {
		sub.Session = s.sub.Session
		askForPast(&sub, members)
		s.askForMarkers(&sub)
	}
	owner := cmp.Or(sub.Join, sub.ID)
	for _, m := range members {
		m.holdBy(owner, r.channels)
	}
	r.hasPast = sub.History > 0 || sub.After != nil
	c.conn.requests[sub.ID] = r
	s.requests++
	return sub
}

func askForPast(sub *wire.Sub, members []*member) {
	after := map[string]market.Time{}
	for _, m := range members {
		if m.begun {
			m.rewind()
			after[string(m.symbol)] = m.askedAfter
		}
		if m.warming {
			sub.History = m.stream.sub.History
		}
	}
	if len(after) > 0 {
		sub.After = &wire.After{Each: after}
	}
}

// withUnsubs puts the unsubs around subs. A symbol that no stream wants goes
// first, since the subs may need its capacity. Any other goes last, so that the
// gateway never lets go of it.
func (c *Client) withUnsubs(subs []byte) []byte {
	first, last := map[int64][]string{}, map[int64][]string{}
	for h := range c.conn.released {
		group := first
		if len(c.routes[h.symbol]) > 0 {
			group = last
		}
		group[h.sub] = append(group[h.sub], string(h.symbol))
	}
	c.conn.released = nil
	c.conn.releaseAt = time.Time{}
	return slices.Concat(c.unsubs(first), subs, c.unsubs(last))
}

func (c *Client) unsubs(bySub map[int64][]string) (frames []byte) {
	for _, sub := range slices.Sorted(maps.Keys(bySub)) {
		slices.Sort(bySub[sub])
		for symbols := range slices.Chunk(bySub[sub], symbolsPerRequest) {
			frames = append(frames, wire.Frame(wire.Unsub{ID: c.nextID(), Sub: sub, Symbols: symbols})...)
		}
	}
	return frames
}
