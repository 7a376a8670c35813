package gemini

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"
)

// rateLimitWindow is the period over which the exchange adds up requests.
const rateLimitWindow = 10 * time.Second

// subscription is one stream name on a session, shared by its listeners. The
// session's lock guards it.
type subscription struct {
	label
	id        int64 // of its SUBSCRIBE, kept for replays
	route     route
	listeners []listener
	book      *bookSync // nil unless it feeds an order book

	state     State
	err       error
	wasActive bool

	// On the current socket:
	request *request    // the SUBSCRIBE; while it is nil, any frame is left over from an earlier one
	timer   *time.Timer // a next step that is due; see after
	initial any         // the message that a later stream starts with, if any
}

// listener is a Stream or a Book. It is called under the session's lock.
type listener interface {
	setState(state State, err error)
}

// join adds a listener to the subscription of that name, making it if need be.
func (s *session) join(name string, at route, who listener) (*subscription, error) {
	if err := s.start(); err != nil {
		return nil, err
	}
	sub := s.subs[at]
	switch {
	case sub == nil:
		sub = &subscription{route: at}
		sub.id, sub.label = s.client.identify(name)
		if s.role == roleBook {
			sub.book = &bookSync{}
		}
		if s.outage != nil {
			sub.state = Reconnecting
			sub.err = s.outage
		}
		s.subs[at] = sub
		s.subscribe(sub)
	case sub.name != name:
		return nil, errorf(ErrInvalid, "%s cannot be told from %s on one connection; close that first", name, sub.name)
	}
	sub.listeners = append(sub.listeners, who)
	who.setState(sub.state, sub.err)
	if sub.initial != nil {
		who.(receiver).push(frame{value: sub.initial}, 0)
	}
	return sub, nil
}

// subscribe sends SUBSCRIBE, unless it has to wait for a socket or for the answer
// to an UNSUBSCRIBE. Names go singly, since a bad one fails its whole request.
func (s *session) subscribe(sub *subscription) {
	sock := s.socket
	if sock == nil || sock.unsubscribes[sub.route] == unsubscribing || sub.request != nil || sub.timer != nil {
		return
	}
	sub.request = newRequest(sub.id, "SUBSCRIBE", []string{sub.name})
	sub.request.done = func(_ object, err error) {
		if s.socket == sock { // otherwise the next socket subscribes again
			s.answered(sub, err)
		}
	}
	s.send(sub.request, s.opts.RequestTimeout)
	s.note(slog.LevelDebug, TrafficControl, "subscribing", sub.label, nil)
}

// answered acts on the outcome of a SUBSCRIBE.
func (s *session) answered(sub *subscription, err error) {
	_, refused := errors.AsType[*APIError](err)
	switch {
	case err == nil && sub.book != nil:
		s.awaitSnapshot(sub)
	case err == nil:
		s.activate(sub)
	case rateLimited(err):
		sub.detach()
		s.note(slog.LevelWarn, TrafficControl, "subscribe deferred", sub.label, err)
		s.after(sub, rateLimitWindow, func() { s.subscribe(sub) })
	case refused:
		sub.detach()
		s.fail(sub, err)
	case sub.state == Reconnecting && !s.socket.heard, sub.wasActive && sub.book != nil && sub.state != Active:
		s.drop(err) // the socket is at fault, not the name
	default:
		s.fail(sub, err)
	}
}

// activate is called for the acknowledgement and for each frame, since frames
// can come first and readers must hear of the subscription before its data.
func (s *session) activate(sub *subscription) {
	if sub.state == Active {
		return
	}
	message := "subscribed"
	if sub.wasActive {
		message = "resubscribed"
	}
	s.note(slog.LevelInfo, TrafficControl, message, sub.label, nil)
	sub.wasActive = true
	sub.setState(Active, nil)
}

// unsubscribe undoes SUBSCRIBE, if the exchange may have seen one. The channel
// gives the outcome.
func (s *session) unsubscribe(sub *subscription) <-chan error {
	outcome := make(chan error, 1)
	sock, subscribe := s.socket, sub.request
	sub.detach()
	if sock != nil && subscribe != nil {
		sock.withdraw(subscribe)
	}
	if sock == nil || subscribe == nil || !subscribe.sent {
		outcome <- nil
		return outcome
	}
	sock.unsubscribes[sub.route] = unsubscribing
	s.sendUnsubscribe(sub, outcome)
	return outcome
}

// sendUnsubscribe gives outcome the first answer. One that meets the rate limit
// leaves the name subscribed, so it is sent again.
func (s *session) sendUnsubscribe(sub *subscription, outcome chan<- error) {
	sock := s.socket
	r := newRequest(s.client.lastID.Add(1), "UNSUBSCRIBE", []string{sub.name})
	r.done = func(_ object, err error) {
		switch {
		case s.socket != sock:
			err = nil // the subscription ended with the socket
		case rateLimited(err):
			s.note(slog.LevelWarn, TrafficControl, "unsubscribe deferred", sub.label, err)
			time.AfterFunc(rateLimitWindow, func() {
				s.mu.Lock()
				defer s.unlock()
				if s.socket == sock {
					s.sendUnsubscribe(sub, make(chan error, 1))
				}
			})
		default:
			s.unsubscribeAnswered(sub, err)
		}
		outcome <- err
	}
	s.send(r, s.opts.RequestTimeout)
}

func rateLimited(err error) bool {
	refusal, refused := errors.AsType[*APIError](err)
	return refused && refusal.Status == http.StatusTooManyRequests
}

func (s *session) unsubscribeAnswered(sub *subscription, err error) {
	delete(s.socket.unsubscribes, sub.route)
	if s.role == roleBook {
		s.socket.unsubscribes[sub.route] = unsubscribed
	}
	if err != nil {
		s.note(slog.LevelWarn, TrafficControl, "unsubscribe failed", sub.label, err)
	} else {
		s.note(slog.LevelInfo, TrafficControl, "unsubscribed", sub.label, nil)
	}
	if err != nil && s.role == roleBook {
		s.drop(err) // diffs may still flow, and one could pass for the next snapshot
	} else if next := s.subs[sub.route]; next != nil {
		s.subscribe(next)
	}
}

func (s *session) remove(sub *subscription) <-chan error {
	delete(s.subs, sub.route)
	return s.unsubscribe(sub)
}

func (s *session) fail(sub *subscription, err error) {
	s.note(slog.LevelError, TrafficControl, "subscription failed", sub.label, err)
	s.remove(sub)
	sub.setState(Failed, err)
	if s.role == roleDepth {
		s.close()
	}
}

// leave removes a listener, and waits for the exchange if it was the last. It
// takes the lock.
func (s *session) leave(ctx context.Context, sub *subscription, who listener) (err error) {
	s.mu.Lock()
	who.setState(Closed, nil)
	i := slices.Index(sub.listeners, who)
	if i >= 0 {
		sub.listeners = slices.Delete(sub.listeners, i, i+1)
	}
	if len(sub.listeners) > 0 || s.subs[sub.route] != sub {
		s.unlock()
		return nil
	}
	outcome := s.remove(sub)
	s.unlock()
	select {
	case err = <-outcome:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if s.role == roleDepth {
		s.mu.Lock()
		s.close()
		s.unlock()
	}
	return err
}

// after runs step under the lock in d, unless the subscription is detached or
// given another step first.
func (s *session) after(sub *subscription, d time.Duration, step func()) {
	sub.stopTimer()
	var timer *time.Timer
	timer = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.unlock()
		if sub.timer == timer {
			sub.timer = nil
			step()
		}
	})
	sub.timer = timer
}

func (sub *subscription) stopTimer() {
	if sub.timer != nil {
		sub.timer.Stop()
		sub.timer = nil
	}
}

// detach forgets all that tied the subscription to the current socket.
func (sub *subscription) detach() {
	sub.request = nil
	sub.initial = nil
	sub.stopTimer()
	if sub.book != nil {
		sub.book.clear()
	}
}

func (sub *subscription) setState(state State, err error) {
	sub.state = state
	sub.err = err
	for _, who := range sub.listeners {
		who.setState(state, err)
	}
}
