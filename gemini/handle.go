package gemini

import (
	"context"
	"strconv"
	"sync"
)

// State is where a Stream or Book is in its life.
type State uint8

// The states. Failed gives way only to Closed, and Closed is final.
const (
	Connecting   State = iota // waiting to be subscribed for the first time
	Active                    // receiving data
	Reconnecting              // waiting for the connection, or a book for its next snapshot
	Failed                    // ended by the error that Err returns
	Closed                    // ended by Close, its own or the client's
)

// String returns the state's name in lower case.
func (s State) String() string {
	if s > Closed {
		return "State(" + strconv.Itoa(int(s)) + ")"
	}
	return [...]string{"connecting", "active", "reconnecting", "failed", "closed"}[s]
}

// handle is what a Stream and a Book have in common. Its lock is taken after
// the session's, never before.
type handle struct {
	session *session
	sub     *subscription // nil if it failed before subscribing
	self    listener

	mu      sync.Mutex
	state   State
	err     error
	waiters chan struct{} // closed at the next change; nil if nobody waits
}

// open subscribes, or fails at once if invalid is not nil.
func (h *handle) open(s *session, self listener, name string, at route, invalid error) {
	h.session = s
	h.self = self
	s.mu.Lock()
	defer s.unlock()
	err := invalid
	if err == nil {
		h.sub, err = s.join(name, at, self)
	}
	if err != nil {
		self.setState(Failed, err)
		if s.role == roleDepth {
			s.close()
		}
	}
}

// State returns the current state.
func (h *handle) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state
}

// Err returns why it failed or is reconnecting, and otherwise nil.
func (h *handle) Err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// CorrelationID returns the id that the subscription's diagnostics carry. It is
// empty if the call was refused without subscribing.
func (h *handle) CorrelationID() string {
	if h.sub == nil {
		return ""
	}
	return h.sub.correlationID
}

// Ready waits until the state is Active. It fails if that will never be, or
// when ctx ends.
func (h *handle) Ready(ctx context.Context) error {
	return h.await(ctx, func() bool { return h.state == Active })
}

// Close ends it at once, discarding what is unread. If nothing else shares the
// subscription, it then unsubscribes and waits for the exchange's answer. An
// error concerns only that wait: everything is released regardless.
func (h *handle) Close(ctx context.Context) error {
	if h.sub == nil {
		h.self.setState(Closed, nil)
		return nil
	}
	return h.session.leave(ctx, h.sub, h.self)
}

// await calls done under the lock after each change, until it is true or the
// handle or ctx has ended.
func (h *handle) await(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		h.mu.Lock()
		if done() {
			h.mu.Unlock()
			return nil
		}
		if err := h.ended(); err != nil {
			h.mu.Unlock()
			return err
		}
		if h.waiters == nil {
			h.waiters = make(chan struct{})
		}
		changed := h.waiters
		h.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// The methods below need the lock.

func (h *handle) ended() error {
	switch h.state {
	case Failed:
		return h.err
	case Closed:
		return ErrClosed
	}
	return nil
}

// moveTo reports whether the state changed.
func (h *handle) moveTo(state State, err error) bool {
	if h.state >= Failed && state <= h.state {
		return false
	}
	changed := h.state != state
	h.state = state
	h.err = err
	h.wake()
	return changed
}

func (h *handle) wake() {
	if h.waiters != nil {
		close(h.waiters)
		h.waiters = nil
	}
}
