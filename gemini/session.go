package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// role is what a session is for.
type role string

const (
	rolePublic  role = "public"
	rolePrivate role = "private"
	roleBook    role = "book"
	roleDepth   role = "depth" // serves one stream and ends with it
)

// session is one logical connection: a succession of sockets, and the
// subscriptions that outlive them. Methods need mu unless they take it
// themselves, and none waits while holding it.
type session struct {
	client *Client
	opts   *Options
	role   role
	ctx    context.Context // ends when the session is closed
	cancel context.CancelFunc

	mu     sync.Mutex
	opened chan struct{} // closed once the first dial is decided; nil unless running
	socket *socket       // nil while down
	outage error         // why socket is nil, after the first dial
	subs   map[route]*subscription
	notes  []Diagnostic
}

// start has the session running. One that gave up starts afresh.
func (s *session) start() error {
	switch {
	case s.ctx.Err() != nil:
		return ErrClosed
	case s.role == rolePrivate && s.opts.Auth == nil:
		return errorf(ErrCredentials, "set Options.Auth")
	case s.opened == nil:
		opened := make(chan struct{})
		s.opened = opened
		s.outage = nil
		s.client.running.Go(func() { s.run(sync.OnceFunc(func() { close(opened) })) })
	}
	return nil
}

// run dials and serves until the session closes or the policy says to stop.
func (s *session) run(decided func()) {
	defer decided()
	var retries backoff
	for {
		conn, err := s.dial()
		if err == nil {
			retries.upSince = time.Now()
			err = s.serve(conn, decided)
		}
		if s.ctx.Err() != nil {
			return
		}
		wait, more := retries.next(&s.opts.Reconnect, time.Now())
		retry := s.opts.Reconnect.Retry(err)

		s.mu.Lock()
		if conn == nil {
			s.note(slog.LevelWarn, TrafficControl, "connect failed", label{}, err)
		}
		switch {
		case !retry:
			s.giveUp(err)
		case !more:
			s.giveUp(because(ErrGaveUp, err))
		default:
			s.interrupt(err)
			s.note(slog.LevelInfo, TrafficReconnect, "reconnect scheduled", label{}, nil)
		}
		s.unlock()
		decided()
		if !retry || !more || !sleep(s.ctx, wait) {
			return
		}
	}
}

// dial makes one attempt, without the lock.
func (s *session) dial() (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(s.ctx, s.opts.ConnectTimeout, errorf(ErrTimeout, "connecting"))
	defer cancel()
	var header http.Header
	if s.role == rolePrivate {
		var err error
		header, err = s.opts.Auth.sign(ctx, attempt{})
		if err != nil || ctx.Err() != nil {
			return nil, cmp.Or(context.Cause(ctx), because(ErrCredentials, err))
		}
	}
	//nolint:bodyclose // the websocket package owns the body
	conn, response, err := websocket.Dial(ctx, s.url(), &websocket.DialOptions{HTTPClient: s.opts.HTTPClient, HTTPHeader: header})
	switch {
	case ctx.Err() != nil:
		if conn != nil {
			conn.CloseNow() //nolint:errcheck // it opened too late to matter
		}
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, s.dialError(response, err)
	}
	conn.SetReadLimit(int64(s.opts.MaxMessageBytes))
	return conn, nil
}

func (s *session) dialError(response *http.Response, err error) error {
	if response == nil || response.StatusCode == http.StatusSwitchingProtocols {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err // the query string stays out of errors and logs
		}
		return fmt.Errorf("gemini: connect: %w", err)
	}
	err = &HandshakeError{response.StatusCode}
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		if s.role == rolePrivate {
			return because(ErrCredentials, err)
		}
	}
	return err
}

func (s *session) url() string {
	address := s.client.address
	query := address.Query()
	query.Del("snapshot") // it would pass off a whole book as a DepthUpdate
	switch {
	case s.role == roleBook:
		query.Set("snapshot", "-1")
	case s.role == rolePrivate && s.opts.CancelOnDisconnect:
		query.Set("cancelOnDisconnect", "true")
	}
	address.RawQuery = query.Encode()
	return address.String()
}

// interrupt tells every subscription of an outage.
func (s *session) interrupt(cause error) {
	s.outage = cause
	for _, sub := range s.subs {
		sub.setState(Reconnecting, cause)
	}
}

func (s *session) giveUp(cause error) {
	s.opened = nil
	s.outage = cause
	s.note(slog.LevelError, TrafficReconnect, "gave up", label{}, cause)
	for _, sub := range s.subs {
		s.fail(sub, cause)
	}
}

// close ends the session for good. Client.Close waits for its goroutines.
func (s *session) close() {
	if s.ctx.Err() != nil {
		return
	}
	for _, sub := range s.subs {
		delete(s.subs, sub.route)
		sub.detach()
		sub.setState(Closed, nil)
	}
	if sock := s.socket; sock != nil {
		s.socket = nil
		sock.end(ErrClosed, ErrClosed)
		s.note(slog.LevelInfo, TrafficControl, "closed", label{}, nil)
	}
	s.cancel()
	s.client.forget(s)
}

// replay subscribes to everything on a new socket, oldest first.
func (s *session) replay() {
	byAge := func(a, b *subscription) int { return cmp.Compare(a.id, b.id) }
	for _, sub := range slices.SortedFunc(maps.Values(s.subs), byAge) {
		s.subscribe(sub)
	}
}

// sleep waits for d and reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
