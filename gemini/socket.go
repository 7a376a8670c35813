package gemini

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// closeFrameGrace is how long a failed write leaves the reader to find a close
// frame, whose code says more than a broken pipe does.
const closeFrameGrace = time.Second

// socket is one WebSocket, and the requests that end with it. The session's lock guards it.
type socket struct {
	conn   *websocket.Conn
	ctx    context.Context // its cause is why the socket ended
	cancel context.CancelCauseFunc
	wake   chan struct{} // tells the writer of the outbox

	pending map[int64]*request
	outbox  []*request
	heard   bool // some message has arrived

	unsubscribes map[route]unsubscribeState
}

// unsubscribeState is how far a route has been unsubscribed from on one socket.
type unsubscribeState uint8

const (
	neverUnsubscribed unsubscribeState = iota
	unsubscribing                      // the UNSUBSCRIBE is unanswered, so no SUBSCRIBE may be sent yet
	unsubscribed                       // kept only for a book, since a diff of it may still be on its way
)

// serve runs one socket to its end and returns the cause.
func (s *session) serve(conn *websocket.Conn, opened func()) error {
	sock := &socket{conn: conn, wake: make(chan struct{}, 1), pending: map[int64]*request{}, unsubscribes: map[route]unsubscribeState{}}
	sock.ctx, sock.cancel = context.WithCancelCause(s.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer conn.CloseNow() //nolint:errcheck // the socket has already failed or is unwanted

	s.mu.Lock()
	if s.ctx.Err() == nil {
		s.socket = sock
		s.outage = nil
		s.note(slog.LevelInfo, TrafficControl, "connected", label{}, nil)
		s.replay()
	}
	s.unlock()
	opened()

	workers.Go(func() { s.abort(sock, s.write(sock)) })
	if !s.opts.Liveness.Disabled {
		workers.Go(func() { s.abort(sock, s.checkLiveness(sock)) })
	}
	s.abort(sock, s.read(sock))
	return context.Cause(sock.ctx)
}

// abort takes the lock, and drops sock if it is still the current one.
func (s *session) abort(sock *socket, cause error) {
	s.mu.Lock()
	defer s.unlock()
	if s.socket == sock {
		s.drop(cause)
	}
}

// drop gives up the current socket. Whatever it delivers from here on is ignored.
func (s *session) drop(cause error) {
	sock := s.socket
	s.socket = nil
	s.note(slog.LevelWarn, TrafficReconnect, "disconnected", label{}, cause)
	for _, sub := range s.subs {
		sub.detach()
	}
	s.interrupt(cause)
	sock.end(cause, because(ErrDisconnected, cause))
}

// end closes the socket and fails its requests with err.
func (sock *socket) end(cause, err error) {
	sock.cancel(cause)
	for _, r := range sock.pending {
		sock.finish(r, nil, err)
	}
}

func (s *session) read(sock *socket) error {
	var text bytes.Buffer
	var frames decoder
	for {
		text.Reset()
		kind, message, err := sock.conn.Reader(sock.ctx)
		if err == nil {
			_, err = text.ReadFrom(message)
		}
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			return &CloseError{int(closed.Code), closed.Reason}
		}
		switch {
		case errors.Is(err, websocket.ErrMessageTooBig), text.Len() > s.opts.MaxMessageBytes:
			return errorf(ErrTooLarge, "over Options.MaxMessageBytes, %d", s.opts.MaxMessageBytes)
		case err != nil:
			return fmt.Errorf("gemini: read: %w", err)
		case kind != websocket.MessageText:
			return errorf(ErrMalformed, "binary, not text")
		}
		s.receive(sock, frames.decode(text.Bytes()), text.Len())
	}
}

// receive hands one frame of size bytes to whoever waits for it.
func (s *session) receive(sock *socket, f frame, size int) {
	s.mu.Lock()
	defer s.unlock()
	if s.socket != sock {
		return
	}
	sock.heard = true
	switch f.route.kind {
	case kindUnknown:
	case kindReply:
		reply := f.value.(*reply)
		if r := sock.pending[reply.id]; r != nil && r.sent {
			sock.finish(r, reply.body, f.err)
		}
	case kindGarbage:
		// It may have been anybody's reply.
		for _, r := range sock.pending {
			if r.sent && r.oneShot {
				sock.finish(r, nil, f.err)
			}
		}
		s.unattributed(f)
	default:
		s.deliver(f, size)
	}
}

func (s *session) write(sock *socket) error {
	for sock.ctx.Err() == nil {
		text := s.takeNext(sock)
		if text == nil {
			select {
			case <-sock.wake:
			case <-sock.ctx.Done():
			}
			continue
		}
		ctx, cancel := context.WithTimeout(sock.ctx, s.opts.RequestTimeout)
		err := sock.conn.Write(ctx, websocket.MessageText, text)
		cancel()
		if err != nil {
			sleep(sock.ctx, closeFrameGrace)
			return fmt.Errorf("gemini: write: %w", err)
		}
	}
	return sock.ctx.Err()
}

// takeNext returns the next request that is still wanted, or nil. Marking it
// under the lock, before the write, is what makes ErrNotSent certain.
func (s *session) takeNext(sock *socket) []byte {
	s.mu.Lock()
	defer s.unlock()
	for len(sock.outbox) > 0 {
		r := sock.outbox[0]
		sock.outbox[0] = nil
		sock.outbox = sock.outbox[1:]
		if sock.pending[r.id] == r {
			r.sent = true
			return r.text
		}
	}
	return nil
}

// checkLiveness returns when a ping goes unanswered. A refusal is an answer.
func (s *session) checkLiveness(sock *socket) error {
	for sleep(sock.ctx, s.opts.Liveness.Interval) {
		id, _ := s.client.identify("ping")
		_, err := s.roundTrip(sock.ctx, sock, newRequest(id, "ping", nil), s.opts.Liveness.Timeout)
		if errors.Is(err, ErrTimeout) {
			return errorf(ErrTimeout, "liveness ping")
		}
	}
	return sock.ctx.Err()
}
