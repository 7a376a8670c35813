package brokerkit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/rest"
	"github.com/tickmux/tickmux/market"
)

const (
	connectTimeout  = 10 * time.Second
	writeTimeout    = 10 * time.Second
	pingAfter       = 5 * time.Second // of silence
	pongTimeout     = 10 * time.Second
	maxMessageBytes = 4 << 20 // a packet of every instrument of a connection is under 1 MiB
)

// socket is one connection to the broker.
type socket struct {
	*Account
	conn   *websocket.Conn
	secret string
	heard  atomic.Bool // anything at all, since keepAlive last looked

	mu            sync.Mutex            // never held across I/O
	subscriptions map[Key]*subscription // only the stream's goroutine changes it, so that one reads it without the lock
	packets       int                   // of those subscriptions

	// These belong to the stream's goroutine.
	release, add []*Instrument // not yet sent
	quiet        quiet
}

// subscription is a symbol on a socket. The socket's mutex guards it.
type subscription struct {
	*Instrument
	socket *socket
	asked  time.Time // zero once its first packet has come
	book   bookState
	depth  Depth // the latest, since books may be wanted long after the last packet
}

type bookState uint8

const (
	bookUnwanted bookState = iota
	bookDue                // it is delivered even if it has not changed
	bookDelivered
)

func (a *Account) dial(ctx context.Context) (*socket, error) {
	a.mu.Lock()
	cooling := time.Now().Before(a.dialAfter)
	a.mu.Unlock()
	if cooling {
		return nil, fmt.Errorf("%w, so %s is left alone for %s", ErrTooMany, a.options.Name, a.options.Socket.Cooldown)
	}
	address, secret, err := a.options.Socket.Address()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	s := &socket{Account: a, secret: secret, subscriptions: map[Key]*subscription{}}
	conn, response, err := websocket.Dial(ctx, address, &websocket.DialOptions{HTTPClient: a.env.Client, OnPingReceived: s.pinged}) //nolint:bodyclose // Dial owns the body.
	if err != nil {
		return nil, a.coolDownAfter(rest.Redact(a.dialError(response, err), secret))
	}
	conn.SetReadLimit(maxMessageBytes)
	s.conn = conn
	return s, nil
}

func (a *Account) dialError(response *http.Response, err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // without the URL
	}
	if response != nil {
		switch response.StatusCode {
		case http.StatusUnauthorized, http.StatusForbidden:
			return fmt.Errorf("%w by %s's socket (HTTP %d)", feed.ErrToken, a.options.Name, response.StatusCode)
		case http.StatusTooManyRequests:
			return fmt.Errorf("%w (HTTP %d)", ErrTooMany, response.StatusCode)
		}
	}
	return fmt.Errorf("connecting to %s: %w", a.options.Name, err)
}

// coolDownAfter starts the Cooldown if err calls for one, and returns err.
func (a *Account) coolDownAfter(err error) error {
	if errors.Is(err, ErrTooMany) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.dialAfter = time.Now().Add(a.options.Socket.Cooldown)
	}
	return err
}

// run delivers until the connection or ctx ends, and says why.
func (s *socket) run(ctx context.Context, deliver func(*feed.Update)) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return s.read(deliver) })
	group.Go(func() error { return s.keepAlive(running) })
	<-running.Done()
	s.close() // ends the read, which spares it a context
	return s.coolDownAfter(rest.Redact(group.Wait(), s.secret))
}

func (s *socket) close() { _ = s.conn.CloseNow() }

// send reports no failure: it ends the connection, and so run reports that.
func (s *socket) send(ctx context.Context, messages [][]byte) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for _, message := range messages {
		if err := s.conn.Write(ctx, websocket.MessageText, message); err != nil {
			s.close()
			return
		}
	}
}

// read is the hot path. It allocates only for books.
func (s *socket) read(deliver func(*feed.Update)) error {
	var message bytes.Buffer
	var update feed.Update
	var state State
	var damaged, complaints int
	take := func(key Key, packet []byte) { s.take(key, packet, &state, &update) }
	for {
		kind, err := s.next(&message)
		if err != nil {
			return s.ended(err)
		}
		if kind == websocket.MessageText {
			s.logComplaint(message.Bytes(), &complaints)
			continue
		}
		update.Reset()
		s.mu.Lock()
		err = s.options.Socket.Split(message.Bytes(), take)
		s.mu.Unlock()
		if len(update.Ticks) > 0 {
			deliver(&update)
		}
		if errors.Is(err, ErrDamaged) {
			s.warnAtTimes(&damaged, "skipped the rest of a message", err)
		} else if err != nil {
			return err
		}
	}
}

func (s *socket) next(message *bytes.Buffer) (websocket.MessageType, error) {
	kind, reader, err := s.conn.Reader(context.Background())
	if err != nil {
		return 0, err
	}
	s.heard.Store(true)
	message.Reset()
	_, err = message.ReadFrom(reader)
	return kind, err
}

func (s *socket) ended(err error) error {
	if s.packetCount() == 0 {
		return fmt.Errorf("the connection to %s ended, and %w: %w", s.options.Name, ErrUnanswered, err)
	}
	return fmt.Errorf("the connection to %s ended: %w", s.options.Name, err)
}

func (s *socket) packetCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.packets
}

// take appends a packet to u, unless its instrument has been released. It needs the mutex.
func (s *socket) take(key Key, packet []byte, state *State, u *feed.Update) {
	sub := s.subscriptions[key]
	if sub == nil {
		return
	}
	s.packets++
	*state = State{}
	s.options.Socket.Decode(packet, sub.Instrument, state)
	sub.label(&state.Tick)
	state.Snapshot = !sub.asked.IsZero()
	sub.asked = time.Time{}
	u.Ticks = append(u.Ticks, state.Tick)

	bookChanged := sub.book == bookDue || sub.book == bookDelivered && sub.depth != state.Depth
	sub.depth = state.Depth
	if bookChanged {
		sub.appendBook(u)
	}
}

func (sub *subscription) appendBook(u *feed.Update) {
	u.Books = append(u.Books, sub.depth.Book(sub.Symbol, market.TimeOf(sub.socket.env.Now())))
	sub.book = bookDelivered
}

func (s *socket) logComplaint(message []byte, count *int) {
	if s.options.Socket.Complaint == nil {
		return
	}
	if text := s.options.Socket.Complaint(message); text != "" {
		s.warnAtTimes(count, "the broker's socket reports an error", rest.Redact(errors.New(text), s.secret))
	}
}

// warnAtTimes counts a trouble, and logs the 1st, 2nd, 4th and so on.
func (s *socket) warnAtTimes(count *int, what string, err error) {
	*count++
	if *count&(*count-1) == 0 {
		s.env.Log.Warn(what, "venue", s.options.Name, "error", fmt.Sprintf("%.300s", err), "times", *count)
	}
}

func (s *socket) pinged(context.Context, []byte) (answer bool) {
	s.heard.Store(true)
	return true
}

// keepAlive pings a silent connection. Brokers promise heartbeats or pings of their
// own and no pongs, so anything that comes counts as the answer.
func (s *socket) keepAlive(ctx context.Context) error {
	for {
		s.heard.Store(false)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pingAfter):
		}
		if s.heard.Load() {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, pongTimeout)
		err := s.conn.Ping(limited)
		cancel()
		if err != nil && !s.heard.Load() {
			return fmt.Errorf("%s has gone silent and answers no ping: %w", s.options.Name, err)
		}
	}
}
