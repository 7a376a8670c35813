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

// link is one socket and all that dies with it. The session's lock guards it.
type link struct {
	conn   *websocket.Conn
	ctx    context.Context // its cause is why the link ended
	cancel context.CancelCauseFunc
	wake   chan struct{} // tells the writer of the outbox

	pending map[int64]*request
	outbox  []*request
	heard   bool // some message has arrived

	// leaving is true for a route whose UNSUBSCRIBE is unanswered. A book's then
	// stays as false, to show that this socket has carried it before.
	leaving map[route]bool
}

// serve runs one socket to its end and returns the cause.
func (s *session) serve(conn *websocket.Conn, opened func()) error {
	l := &link{conn: conn, wake: make(chan struct{}, 1), pending: map[int64]*request{}, leaving: map[route]bool{}}
	l.ctx, l.cancel = context.WithCancelCause(s.ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer conn.CloseNow() //nolint:errcheck // the socket has already failed or is unwanted

	s.mu.Lock()
	if s.ctx.Err() == nil {
		s.link = l
		s.outage = nil
		s.note(slog.LevelInfo, TrafficControl, "connected", label{}, nil)
		s.replay()
	}
	s.unlock()
	opened()

	workers.Go(func() { s.abort(l, s.write(l)) })
	if !s.opts.Liveness.Disabled {
		workers.Go(func() { s.abort(l, s.checkLiveness(l)) })
	}
	s.abort(l, s.read(l))
	return context.Cause(l.ctx)
}

// abort is drop for those who do not hold the lock.
func (s *session) abort(l *link, cause error) {
	s.mu.Lock()
	defer s.unlock()
	if s.link == l {
		s.drop(cause)
	}
}

// drop gives up the current link. From here on nothing that it says is heard.
func (s *session) drop(cause error) {
	l := s.link
	s.link = nil
	s.note(slog.LevelWarn, TrafficReconnect, "disconnected", label{}, cause)
	for _, sub := range s.subs {
		sub.unwire()
	}
	s.interrupt(cause)
	l.end(cause, because(ErrDisconnected, cause))
}

// end closes the socket and fails its requests with err.
func (l *link) end(cause, err error) {
	l.cancel(cause)
	for _, r := range l.pending {
		l.finish(r, nil, err)
	}
}

func (s *session) read(l *link) error {
	var text bytes.Buffer
	var frames decoder
	for {
		text.Reset()
		kind, message, err := l.conn.Reader(l.ctx)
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
		s.receive(l, frames.decode(text.Bytes()), text.Len())
	}
}

// receive hands one frame of size bytes to whoever waits for it.
func (s *session) receive(l *link, f frame, size int) {
	s.mu.Lock()
	defer s.unlock()
	if s.link != l {
		return
	}
	l.heard = true
	switch f.route.kind {
	case kindUnknown:
	case kindReply:
		reply := f.value.(*reply)
		if r := l.pending[reply.id]; r != nil && r.sent {
			l.finish(r, reply.body, f.err)
		}
	case kindGarbage:
		// It may have been anybody's reply.
		for _, r := range l.pending {
			if r.sent && r.oneShot {
				l.finish(r, nil, f.err)
			}
		}
		s.unattributed(f)
	default:
		s.deliver(f, size)
	}
}

func (s *session) write(l *link) error {
	for l.ctx.Err() == nil {
		text := s.takeNext(l)
		if text == nil {
			select {
			case <-l.wake:
			case <-l.ctx.Done():
			}
			continue
		}
		ctx, cancel := context.WithTimeout(l.ctx, s.opts.RequestTimeout)
		err := l.conn.Write(ctx, websocket.MessageText, text)
		cancel()
		if err != nil {
			sleep(l.ctx, closeFrameGrace)
			return fmt.Errorf("gemini: write: %w", err)
		}
	}
	return l.ctx.Err()
}

// takeNext returns the next request that is still wanted, or nil. Marking it
// under the lock, before the write, is what makes ErrNotSent certain.
func (s *session) takeNext(l *link) []byte {
	s.mu.Lock()
	defer s.unlock()
	for len(l.outbox) > 0 {
		r := l.outbox[0]
		l.outbox[0] = nil
		l.outbox = l.outbox[1:]
		if l.pending[r.id] == r {
			r.sent = true
			return r.text
		}
	}
	return nil
}

// checkLiveness returns when a ping goes unanswered. A refusal is an answer.
func (s *session) checkLiveness(l *link) error {
	for sleep(l.ctx, s.opts.Liveness.Interval) {
		id, _ := s.client.identify("ping")
		_, err := s.roundTrip(l.ctx, l, newRequest(id, "ping", nil), s.opts.Liveness.Timeout)
		if errors.Is(err, ErrTimeout) {
			return errorf(ErrTimeout, "liveness ping")
		}
	}
	return l.ctx.Err()
}
