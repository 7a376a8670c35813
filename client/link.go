package client

import (
	"cmp"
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

// link is the state that lasts for one connection. There is no queue of frames
// to send: the writer works them out from what is due. Client.mu guards it.
type link struct {
	up        bool // welcomed
	replay    bool
	simulated bool
	pongDue   bool
	requests  map[int64]*request

	released           map[holding]Channels // by streams that have ended
	releaseAt, retryAt time.Time            // zero if there is nothing to do
}

// request is a sub that has not been answered in full.
type request struct {
	ask
	stream  *stream
	members []*member
}

type holding struct {
	symbol    market.Symbol
	timeframe market.Timeframe
}

func (l *link) release(m *member) {
	if !l.up || m.want == 0 {
		return
	}
	if l.released == nil {
		l.released = map[holding]Channels{}
		l.releaseAt = time.Now().Add(releaseDelay)
	}
	l.released[holding{symbol: m.symbol, timeframe: m.stream.Timeframe}] |= m.want
}

func (l *link) retryLater() {
	if l.retryAt.IsZero() {
		l.retryAt = time.Now().Add(retryEvery)
	}
}

// outgoing returns the frames that are due, and when more will be.
func (c *Client) outgoing(now time.Time) (frames []byte, next time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.link
	if !l.up {
		return nil, next
	}
	if !l.retryAt.IsZero() && !now.Before(l.retryAt) {
		l.retryAt = time.Time{}
		for _, s := range c.streams {
			for _, m := range s.members {
				m.askFor(m.refused)
			}
		}
	}
	for _, s := range c.streams {
		if s.dirty && !s.parked && !s.ended {
			frames = c.appendSubs(frames, s, now)
		}
	}
	// Unsubs go ahead of any sub, which may need the capacity that they free.
	if l.released != nil && (len(frames) > 0 || !now.Before(l.releaseAt)) {
		frames = append(c.unsubs(), frames...)
	}
	frames = c.appendCalls(frames)
	if l.pongDue {
		frames = append(frames, wire.Frame(wire.Pong{})...)
		l.pongDue = false
	}
	if l.released != nil {
		return frames, l.releaseAt
	}
	return frames, l.retryAt
}

func (c *Client) appendSubs(frames []byte, s *stream, now time.Time) []byte {
	s.dirty = false
	var asks []ask
	groups := map[ask][]*member{}
	for _, m := range s.members {
		if a := m.nextAsk(now); a.channels != 0 {
			if groups[a] == nil {
				asks = append(asks, a)
			}
			groups[a] = append(groups[a], m)
		}
	}
	for _, a := range asks {
		for members := range slices.Chunk(groups[a], symbolsPerRequest) {
			r := &request{ask: a, stream: s, members: members}
			id := c.nextID()
			c.link.requests[id] = r
			s.requests++
			frames = append(frames, wire.Frame(r.sub(id))...)
		}
	}
	return frames
}

func (r *request) sub(id int64) wire.Sub {
	sub := wire.Sub{ID: id, Channels: r.channels.names(), Timeframes: wire.Timeframes{r.stream.Timeframe.String()}, History: r.history}
	if r.channels&Bars != 0 {
		sub.Session = r.stream.Session
	}
	if r.channels&Books != 0 {
		sub.Depth = r.stream.Depth
	}
	if r.resume {
		sub.After = &wire.After{Each: map[string]market.Time{}}
	}
	for _, m := range r.members {
		sub.Symbols = append(sub.Symbols, string(m.symbol))
		if r.resume {
			sub.After.Each[string(m.symbol)] = cmp.Or(m.gate, m.resume)
		}
	}
	return sub
}

// unsubs gives up what was released and no remaining stream wants.
func (c *Client) unsubs() (frames []byte) {
	type selection struct {
		channels  Channels
		timeframe market.Timeframe
	}
	groups := map[selection][]string{}
	for h, channels := range c.link.released {
		for _, m := range c.routes[h.symbol] {
			if m.stream.Timeframe == h.timeframe {
				channels &^= m.want
			} else {
				channels &^= m.want &^ Bars
			}
		}
		if key := (selection{channels: channels, timeframe: h.timeframe}); channels != 0 {
			groups[key] = append(groups[key], string(h.symbol))
		}
	}
	c.link.released = nil
	for key := range groups {
		slices.Sort(groups[key])
		for symbols := range slices.Chunk(groups[key], symbolsPerRequest) {
			unsub := wire.Unsub{ID: c.nextID(), Symbols: symbols, Channels: key.channels.names(), Timeframes: wire.Timeframes{key.timeframe.String()}}
			frames = append(frames, wire.Frame(unsub)...)
		}
	}
	return frames
}
