package client

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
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
	return func(yield func(Event, error) bool) { c.Subscribe(sub).Events(ctx)(yield) }
}

// only yields the part of each event that pick finds, and an error for a stream that is starved.
func only[T any](ctx context.Context, c *Client, sub Subscription, pick func(Event) *T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		for e, err := range c.Stream(ctx, sub) {
			more := true
			switch part := pick(e); {
			case err != nil:
				more = yield(none, err)
			case e.Kind == KindStarved:
				more = yield(none, errorf(CodeTimeout, "no market data has come for %v", sub.Timeout))
			case len(e.Short) > 0:
				c.opts.Log.Warn("tickmux: there is less history than asked for", "symbols", e.Short, "failed", e.Failed)
			case part != nil:
				more = yield(*part, nil)
			}
			if !more {
				return
			}
		}
	}
}

// Stream is a subscription whose symbols can change. One loop may read it, and
// any goroutine may call its other methods.
type Stream struct {
	client *Client
	sub    Subscription

	handled    atomic.Uint64 // events that the loop has taken
	unattended atomic.Bool   // a replay has given up waiting for its loop

	// Client.mu guards the rest.
	members []*member
	markers markers
	quotes  quoteNeed

	loop loopState
	flow flowState

	filled  sync.Cond
	buffer  []Event
	pushed  uint64
	extra   int         // room added for a burst, until the loop takes the buffer
	dropped int         // since it was parked
	fedAt   market.Time // when data last came; 0 once the loop knows that it is starved

	subDue   bool   // some member has channels due
	requests int    // subs that have not been answered in full
	live     *Event // the KindLive that is owed once they have been, if any was granted
}

// loopState is what the program's loop over a stream is doing.
type loopState uint8

const (
	loopNotBegun loopState = iota
	loopBusy               // with the events that it has taken
	loopWaiting            // for an event
)

// flowState says whether a stream is given market data.
type flowState uint8

const (
	flowing flowState = iota

	// A parked stream is given none until its loop has caught up. Its symbols
	// stay subscribed, so the gateway records the bars that it will ask for then.
	parked

	// An ended stream is given nothing ever again. Its loop finishes what is buffered.
	ended
)

// quoteNeed says what a refusal of the quote channel means to a stream.
type quoteNeed uint8

const (
	quotesNamed   quoteNeed = iota // it is an error
	quotesDefault                  // the program did not ask for them, so it is a warning
	quotesWarned
)

// Subscribe begins a stream at once. It lasts until its loop ends, or Close. If
// sub cannot be right, the loop gets only the error.
func (c *Client) Subscribe(sub Subscription) *Stream {
	s := &Stream{client: c, sub: sub.withDefaults(), fedAt: c.now()}
	s.filled.L = &c.mu
	if sub.Channels == 0 {
		s.quotes = quotesDefault
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.sub.check(); err != nil {
		s.end(err)
		return s
	}
	s.add(sub.Symbols)
	for text, end := range sub.After {
		symbol, _ := market.ParseSymbol(string(text)) // one that is not a symbol is no member
		if m := s.member(symbol); m != nil {
			m.resumeAfter(end)
		}
	}
	for _, status := range c.states {
		s.push(&Event{Kind: KindStatus, Status: &status})
	}
	s.endIfEmpty()
	if c.over != nil {
		s.end(c.over)
	} else if c.conn.steps.over {
		s.end(errReplayOver)
	}
	c.streams = append(c.streams, s)
	c.room.Broadcast()
	return s
}

// Events is the stream's one loop. It yields as [Client.Stream] does, and closes
// the stream when it ends.
func (s *Stream) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		c := s.client
		if !s.claim() {
			yield(Event{}, errorf(CodeBadRequest, "this stream has had its one loop: subscribe again"))
			return
		}
		defer s.Close()
		defer context.AfterFunc(ctx, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			s.end(ctx.Err())
		})()
		var pending slicer
		for batch := s.take(nil); len(batch) > 0; batch = s.take(batch) {
			for i := range batch {
				if err := ctx.Err(); err != nil {
					yield(Event{}, err)
					return
				}
				s.attend()
				if !s.present(&batch[i], &pending, yield) {
					return
				}
			}
		}
	}
}

// claim reports whether the caller's is the stream's first loop.
func (s *Stream) claim() bool {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.loop != loopNotBegun {
		return false
	}
	s.loop = loopBusy
	return true
}

// present gives the loop what e means to it now, and reports whether to go on.
func (s *Stream) present(e *Event, pending *slicer, yield func(Event, error) bool) bool {
	if e.from != nil && e.from.removed.Load() {
		return true
	}
	if s.sub.Slices {
		pending.keep(e)
	}
	e.from = nil
	if e.Quote != nil {
		e.Age = ageOf(e.Quote.Time, s.client.now())
	}
	if e.Chain != nil {
		e.Age = ageOf(e.Chain.Time, s.client.now())
	}
	if e.Kind != KindClosed {
		return yield(*e, e.err)
	}
	if s.sub.Closed && !yield(*e, nil) {
		return false
	}
	return !s.sub.Slices || yield(Event{Kind: KindSlice, Past: e.Past, Slice: pending.cut(e)}, nil)
}

// Add subscribes to more symbols. Each gets the stream's History, and then the
// loop gets a KindLive event. One that the stream has already is left alone.
func (s *Stream) Add(symbols ...string) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	if s.flow != ended {
		s.add(symbols)
	}
}

func (s *Stream) add(symbols []string) {
	c := s.client
	for _, text := range symbols {
		symbol, err := symbolOf(text)
		switch {
		case err != nil:
			s.push(&Event{err: &RejectedError{Symbol: text, Code: "unknown", Reason: err.Error()}})
		case s.member(symbol) != nil:
		case s.sub.marked() && len(s.members) == symbolsPerRequest:
			s.end(errorf(CodeBadRequest, "markers and slices cover up to %d symbols: split the stream", symbolsPerRequest))
			return
		default:
			m := newMember(s, symbol)
			s.members = append(s.members, m)
			c.routes[symbol] = append(c.routes[symbol], m)
		}
	}
	c.wakeWriter()
}

// Remove releases symbols, and the loop gets no more of their data. It goes on
// even if none is left. One that the stream does not have is ignored.
func (s *Stream) Remove(symbols ...string) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	for _, text := range symbols {
		symbol, _ := symbolOf(text) // one that is not a symbol is no member
		if m := s.member(symbol); m != nil {
			m.removed.Store(true)
			s.forget(m)
		}
	}
}

// Close releases the symbols. A loop ends once it has had what is waiting for it.
func (s *Stream) Close() {
	c := s.client
	c.mu.Lock()
	defer c.mu.Unlock()
	s.end(nil)
	s.forgetRequests()
	c.streams = slices.DeleteFunc(c.streams, func(other *Stream) bool { return other == s })
	for _, m := range s.members {
		m.leave()
	}
	s.members = nil
	c.wakeWriter()
}

func (s *Stream) member(symbol market.Symbol) *member {
	for _, m := range s.client.routes[symbol] {
		if m.stream == s {
			return m
		}
	}
	return nil
}

func (s *Stream) holdsAny(channels Channels) bool {
	return slices.ContainsFunc(s.members, func(m *member) bool { return m.held&channels != 0 })
}

func (s *Stream) forget(m *member) {
	s.members = slices.DeleteFunc(s.members, func(other *member) bool { return other == m })
	m.leave()
}

func (s *Stream) endIfEmpty() {
	if len(s.members) == 0 {
		s.end(nil)
	}
}

// report tells the loop of a rejection, or the log if it is of quotes that
// the program did not ask for.
func (s *Stream) report(m *member, why *RejectedError) {
	switch {
	case s.quotes == quotesNamed || why.Channel != wire.ChannelQuote || why.Retrying():
		s.push(&Event{err: why, from: m})
	case s.quotes == quotesDefault:
		s.client.opts.Log.Warn("tickmux: going on without quotes", "symbol", why.Symbol, "reason", why.Reason)
		s.quotes = quotesWarned
	}
}

// startOver has all of the stream asked for again. Only the channels in keep
// are passed on meanwhile.
func (s *Stream) startOver(keep Channels) {
	s.forgetRequests()
	for _, m := range s.members {
		m.held &= keep
		m.askFor(m.want)
		m.catchUp = 0
	}
	s.markers.sub = 0
}

func (s *Stream) forgetRequests() {
	for id, r := range s.client.conn.requests {
		if r.stream == s {
			delete(s.client.conn.requests, id)
		}
	}
	s.requests = 0
}
