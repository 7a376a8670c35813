package gemini

import (
	"context"
	"iter"
)

// EventKind says what an Event is.
type EventKind string

// The kinds.
const (
	Data         EventKind = "data"         // a message, in Event.Data
	Subscribed   EventKind = "subscribed"   // data flows from here on
	Interrupted  EventKind = "interrupted"  // the connection is down; what happens meanwhile is missed
	Resubscribed EventKind = "resubscribed" // data flows again
	Lost         EventKind = "lost"         // Event.Count messages belong here and were not delivered
)

// Event is a message, or a change of the stream's state, in order with its messages.
type Event[T any] struct {
	Kind  EventKind
	Data  T     // slices in it are shared with other streams of the same name
	Count int   // for Lost
	Err   error // the cause of Interrupted; ErrOverflow or ErrMalformed for Lost
}

// Stream is a subscription with a bounded buffer of its own, so a slow reader
// holds up nothing else. The methods that open one return at once; a failure
// comes from Ready, Next or Events. It lasts until it fails or is closed.
type Stream[T any] struct {
	handle
	buffer    buffer[T]
	wasActive bool
	isRepeat  func(T) bool // nil unless the exchange may send a message twice
}

func newStream[T any](s *session) *Stream[T] {
	return &Stream[T]{buffer: buffer[T]{limit: s.opts.Buffer}}
}

func openStream[T any](s *session, name string, at route, invalid error) *Stream[T] {
	stream := newStream[T](s)
	stream.open(s, stream, name, at, invalid)
	return stream
}

// Next waits for the next event. A stream that fails gives what it still holds
// and then its error; a closed one gives ErrClosed. The end of ctx ends only
// the wait. Each event goes to one caller.
func (s *Stream[T]) Next(ctx context.Context) (event Event[T], err error) {
	err = s.await(ctx, func() (ok bool) {
		event, ok = s.buffer.pop()
		return ok
	})
	return event, err
}

// Events ranges over Next. An error is the last thing that it yields, and
// closing the stream or the client ends it without one. Leaving the loop leaves
// the stream open.
func (s *Stream[T]) Events(ctx context.Context) iter.Seq2[Event[T], error] {
	return func(yield func(Event[T], error) bool) {
		for {
			event, err := s.Next(ctx)
			if err != nil && s.State() == Closed || !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func (s *Stream[T]) setState(state State, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.moveTo(state, err):
	case state < Failed && s.buffer.limit.Fail && s.buffer.full(0):
		s.moveTo(Failed, ErrOverflow) // the next frame takes it off the subscription
	case state == Active && s.wasActive:
		s.buffer.push(Event[T]{Kind: Resubscribed}, 0)
	case state == Active:
		s.wasActive = true
		s.buffer.push(Event[T]{Kind: Subscribed}, 0)
	case state == Reconnecting:
		s.buffer.push(Event[T]{Kind: Interrupted, Err: err}, 0)
	case state == Closed:
		s.buffer = buffer[T]{}
	}
}

func (s *Stream[T]) push(f frame, size int) (overflowed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	event := Event[T]{Kind: Lost, Count: 1, Err: f.err}
	if f.err == nil {
		event = Event[T]{Kind: Data, Data: f.value.(T)}
		if s.isRepeat != nil && s.isRepeat(event.Data) {
			return false
		}
	}
	if s.state == Failed || s.buffer.limit.Fail && s.buffer.full(size) {
		s.moveTo(Failed, ErrOverflow)
		return true
	}
	whole := s.buffer.lost == 0
	s.buffer.push(event, size)
	s.wake()
	return whole && s.buffer.lost > 0
}
