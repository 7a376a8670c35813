package gemini

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	// maxRequestBytes stays well below the size at which the exchange hangs up.
	maxRequestBytes = 2048
	// maxInFlight bounds the unanswered requests of one connection.
	maxInFlight = 10_000
)

// request is one message to the exchange, and the wait for its reply.
type request struct {
	id      int64
	text    []byte // nil if the parameters could not be encoded
	oneShot bool   // a caller waits for it, as opposed to a subscription
	sent    bool   // the writer has taken it
	timer   *time.Timer

	// done is called at most once, under the session's lock.
	done func(reply object, err error)
}

func newRequest(id int64, method string, params any) *request {
	text, err := json.Marshal(struct {
		ID     int64  `json:"id"`
		Method string `json:"method"`
		Params any    `json:"params,omitzero"`
	}{id, method, params})
	if err != nil {
		text = nil
	}
	return &request{id: id, text: text}
}

// send queues r on the current socket.
func (s *session) send(r *request, timeout time.Duration) {
	sock := s.socket
	sock.pending[r.id] = r
	sock.outbox = append(sock.outbox, r)
	r.timer = time.AfterFunc(timeout, func() {
		s.mu.Lock()
		defer s.unlock()
		sock.finish(r, nil, ErrTimeout)
	})
	signal(sock.wake)
}

func (sock *socket) finish(r *request, reply object, err error) {
	if sock.withdraw(r) {
		r.done(reply, err)
	}
}

// withdraw stops waiting for r, and reports whether it was still pending.
func (sock *socket) withdraw(r *request) bool {
	if sock.pending[r.id] != r {
		return false
	}
	delete(sock.pending, r.id)
	r.timer.Stop()
	return true
}

// roundTrip sends r on sock, or on no socket at all, and waits. It takes the lock.
func (s *session) roundTrip(ctx context.Context, sock *socket, r *request, timeout time.Duration) (reply object, err error) {
	finished := make(chan struct{})
	r.oneShot = true
	r.done = func(body object, failure error) {
		reply = body
		err = failure
		close(finished)
	}
	s.mu.Lock()
	switch {
	case ctx.Err() != nil:
		r.done(nil, ctx.Err())
	case s.socket != sock:
		r.done(nil, s.downError())
	case len(sock.pending) >= maxInFlight:
		r.done(nil, errorf(ErrOverflow, "%d requests are unanswered", maxInFlight))
	default:
		s.send(r, timeout)
	}
	s.unlock()
	select {
	case <-finished:
	case <-ctx.Done():
		s.mu.Lock()
		sock.finish(r, nil, ctx.Err())
		s.unlock()
	}
	return reply, err
}

func (s *session) downError() error {
	switch {
	case s.ctx.Err() != nil:
		return ErrClosed
	case s.outage == nil:
		return ErrDisconnected
	}
	return because(ErrDisconnected, s.outage)
}

// connected returns the current socket. It waits for a session's first dial but
// not for a reconnect. It takes the lock.
func (s *session) connected(ctx context.Context) (*socket, error) {
	s.mu.Lock()
	err := s.start()
	opened := s.opened
	s.unlock()
	if err != nil {
		return nil, err
	}
	select {
	case <-opened:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.unlock()
	if s.socket == nil {
		return nil, s.downError()
	}
	return s.socket, nil
}

// call makes one request, once, and has read take the reply apart. It takes the lock.
func (s *session) call(ctx context.Context, traffic Traffic, method string, params any, read func(*fields)) error {
	id, about := s.client.identify(method)
	r := newRequest(id, method, params)
	s.mu.Lock()
	s.note(slog.LevelDebug, traffic, "request", about, nil)
	s.unlock()

	reply, err := s.exchange(ctx, r)
	if err == nil && read != nil {
		f := newFields(reply)
		read(f)
		err = *f.err
	}
	if err != nil && traffic == TrafficMutation {
		err = mutationError(r, err)
	}

	s.mu.Lock()
	defer s.unlock()
	if err != nil {
		s.note(slog.LevelWarn, traffic, "request failed", about, err)
	} else {
		s.note(slog.LevelDebug, traffic, "request answered", about, nil)
	}
	return err
}

func (s *session) exchange(ctx context.Context, r *request) (object, error) {
	if r.text == nil || len(r.text) > maxRequestBytes {
		return nil, errorf(ErrInvalid, "a request must be valid UTF-8 of at most %d bytes", maxRequestBytes)
	}
	sock, err := s.connected(ctx)
	if err != nil {
		return nil, err
	}
	return s.roundTrip(ctx, sock, r, s.opts.RequestTimeout)
}

// mutationError says what became of the finished request r. Only a refusal that
// blames the request is certain: after an internal error the order may stand.
func mutationError(r *request, err error) error {
	if !r.sent {
		return because(ErrNotSent, err)
	}
	refusal, ok := errors.AsType[*APIError](err)
	if ok && refusal.Status >= http.StatusBadRequest && refusal.Status < http.StatusInternalServerError {
		return err
	}
	return because(ErrOutcomeUnknown, err)
}

// signal leaves one token in a channel of capacity 1.
func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
