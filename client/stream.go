package client

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// bufferEvents is how many events wait for one stream's loop, besides those
	// that the loop has taken and is working through. A stream of many symbols
	// has eventsPerSymbol for each, if that is more.
	bufferEvents    = 16_384
	eventsPerSymbol = 8

	// burstEvents is how many more may wait for a loop that keeps going round.
	burstEvents = 4 * bufferEvents

	// patience is how long a full stream may hold up the connection before it is
	// parked or, if its loop is going round, given more room.
	patience = 100 * time.Millisecond
)

// Stream yields the events of a subscription, which lasts for as long as the loop.
//
// A *RejectedError concerns one symbol: continue, and the others flow on. Any
// other error is the last thing yielded, and is ctx's or an *Error. The loop
// also ends, with no error, once a replay is over or every symbol has been
// rejected for good.
//
// The loop may take its time. If it falls far behind, it gets a KindLagged event
// and then the bars that it missed, and other streams are not held up.
func (c *Client) Stream(ctx context.Context, sub Subscription) iter.Seq2[Event, error] {
	sub.Channels = cmp.Or(sub.Channels, Bars|Quotes)
	sub.Depth = cmp.Or(sub.Depth, wire.DefaultDepth)
	return func(yield func(Event, error) bool) {
		if err := cmp.Or(sub.check(), ctx.Err()); err != nil {
			yield(Event{}, err)
			return
		}
		s := c.open(sub)
		defer c.release(s)
		defer context.AfterFunc(ctx, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			s.end(ctx.Err())
		})()
		for batch := s.take(nil); len(batch) > 0; batch = s.take(batch) {
			for i := range batch {
				if err := ctx.Err(); err != nil {
					yield(Event{}, err)
					return
				}
				s.handled.Add(1)
				if !yield(batch[i], batch[i].err) {
					return
				}
			}
		}
	}
}

// stream is the state of one loop over Stream. Client.mu guards it.
type stream struct {
	Subscription
	client  *Client
	members []*member
	served  int // members that are not rejected for good

	filled  sync.Cond
	buffer  []Event
	extra   int           // room added for a burst, until the loop takes the buffer
	handled atomic.Uint64 // events given to the loop
	ended   bool

	// A parked stream is given nothing until its loop has caught up. Its symbols
	// stay subscribed, so the gateway records the bars that it will ask for then.
	parked  bool
	dropped int

	dirty    bool // some member has channels due
	requests int  // subs that have not been answered in full
	joining  bool // a KindLive event is owed
	short    []market.Symbol
}

func (c *Client) open(sub Subscription) *stream {
	s := &stream{Subscription: sub, client: c, dirty: true}
	s.filled.L = &c.mu
	after := map[market.Symbol]market.Time{}
	for text, end := range sub.After {
		if symbol, err := market.ParseSymbol(string(text)); err == nil {
			after[symbol] = end
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, text := range sub.Symbols {
		symbol, err := market.ParseSymbol(text)
		if err != nil {
			s.push(&Event{err: &RejectedError{Symbol: text, Code: "unknown", Reason: err.Error()}})
		} else if s.member(symbol) == nil {
			m := newMember(s, symbol, after)
			s.members = append(s.members, m)
			c.routes[symbol] = append(c.routes[symbol], m)
		}
	}
	for _, status := range c.states {
		s.push(&Event{Kind: KindStatus, Status: &status})
	}
	s.served = len(s.members)
	if s.served == 0 {
		s.end(nil)
	} else if c.over != nil {
		s.end(c.over)
	}
	c.streams = append(c.streams, s)
	c.room.Broadcast()
	c.wakeWriter()
	return s
}

func (c *Client) release(s *stream) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.end(nil)
	s.forgetRequests()
	c.streams = slices.DeleteFunc(c.streams, func(other *stream) bool { return other == s })
	for _, m := range s.members {
		c.routes[m.symbol] = slices.DeleteFunc(c.routes[m.symbol], func(other *member) bool { return other == m })
		if len(c.routes[m.symbol]) == 0 {
			delete(c.routes, m.symbol)
		}
		c.link.release(m)
	}
	c.wakeWriter()
}

func (s *stream) member(symbol market.Symbol) *member {
	for _, m := range s.client.routes[symbol] {
		if m.stream == s {
			return m
		}
	}
	return nil
}

// take waits for events and returns them all, or none once the stream has ended.
// The previous batch becomes the buffer, so a steady stream allocates nothing.
func (s *stream) take(done []Event) []Event {
	clear(done)
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.parked && len(s.buffer) == 0 {
		s.push(&Event{Kind: KindLagged, Dropped: s.dropped})
		s.parked = false
		s.dropped = 0
		c.wakeWriter()
	}
	for len(s.buffer) == 0 && !s.ended {
		s.filled.Wait()
	}
	batch := s.buffer
	s.buffer = done[:0]
	s.extra = 0
	c.room.Broadcast()
	return batch
}

// push adds an event whether or not there is room.
func (s *stream) push(e *Event) {
	if !s.ended {
		s.buffer = append(s.buffer, *e)
		s.filled.Signal()
	}
}

// deliver adds market data. If that fills the buffer, the reader makes room
// before it handles another frame.
func (s *stream) deliver(e *Event) {
	if s.parked {
		s.dropped++
		return
	}
	s.push(e)
	if s.isFull() && !slices.Contains(s.client.full, s) {
		s.client.full = append(s.client.full, s)
	}
}

// end lets the loop finish what is buffered, then gives it err, if any.
func (s *stream) end(err error) {
	if err != nil {
		s.push(&Event{err: err})
	}
	s.ended = true
	s.filled.Signal()
	s.client.room.Broadcast()
}

// capacity is how many events may wait for the loop just now.
func (s *stream) capacity() int { return max(bufferEvents, eventsPerSymbol*len(s.members)) + s.extra }

func (s *stream) isFull() bool { return len(s.buffer) >= s.capacity() }

// makeRoom waits for the loop of each full stream. It waits without limit where
// the gateway does too: in a replay, and during the past of a stream that has the
// connection to itself. Otherwise, once patience has run out, a loop that has
// been going round gets more room, and any other is parked.
func (c *Client) makeRoom() {
	expired := false
	timer := time.AfterFunc(patience, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		expired = true
		c.room.Broadcast()
	})
	defer timer.Stop()
	handledBefore := make([]uint64, len(c.full))
	for i, s := range c.full {
		handledBefore[i] = s.handled.Load()
	}
	for i, s := range c.full {
		for s.isFull() && !s.ended && !s.parked {
			alone := len(c.streams) == 1 && len(c.calls) == 0
			paced := c.link.replay || alone && s.requests > 0
			switch {
			case paced || !expired:
				c.room.Wait()
			case s.handled.Load() > handledBefore[i] && s.extra < burstEvents:
				s.extra += bufferEvents
			default:
				s.park()
			}
		}
	}
	clear(c.full)
	c.full = c.full[:0]
}

func (s *stream) park() {
	s.parked = true
	s.startOver(allChannels &^ Bars)
}

// startOver has all of the stream asked for again. Only the channels in keep
// are passed on meanwhile.
func (s *stream) startOver(keep Channels) {
	s.forgetRequests()
	for _, m := range s.members {
		m.held &= keep
		m.due = m.want
		m.catchUp = 0
	}
	s.dirty = true
}

func (s *stream) forgetRequests() {
	for id, r := range s.client.link.requests {
		if r.stream == s {
			delete(s.client.link.requests, id)
		}
	}
	s.requests = 0
}
