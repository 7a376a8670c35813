package gemini

import (
	"context"
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// Client holds the connections to the exchange.
type Client struct {
	opts    Options
	address url.URL
	prefix  string // keeps correlation ids apart from other clients'
	lastID  atomic.Int64
	running sync.WaitGroup // a goroutine for each session in use

	public, private, books *session

	mu       sync.Mutex
	closed   bool
	sessions map[*session]struct{} // those not yet closed
}

// New returns a Client. It dials nothing until a stream or request needs it.
func New(opts Options) (*Client, error) {
	address, err := url.Parse(opts.URL)
	if err != nil || address.Host == "" || address.Scheme != "ws" && address.Scheme != "wss" {
		return nil, errorf(ErrInvalid, "Options.URL must be Production, Sandbox or another ws:// or wss:// address")
	}
	if address.User != nil {
		return nil, errorf(ErrInvalid, "Options.URL holds a login, which public connections would send; use Options.Auth")
	}
	if err := opts.complete(); err != nil {
		return nil, err
	}
	opts.RESTURL, err = restBase(opts.RESTURL, address)
	if err != nil {
		return nil, err
	}
	c := &Client{opts: opts, address: *address, prefix: rand.Text()[:8] + "-", sessions: map[*session]struct{}{}}
	c.public = c.newSession(rolePublic)
	c.private = c.newSession(rolePrivate)
	c.books = c.newSession(roleBook)
	return c, nil
}

// Close ends every connection, request, stream and book at once, and returns
// when the client's goroutines have ended. The error is always nil.
func (c *Client) Close() error {
	c.mu.Lock()
	sessions := slices.Collect(maps.Keys(c.sessions))
	c.closed = true
	c.mu.Unlock()
	for _, s := range sessions {
		s.mu.Lock()
		s.close()
		s.unlock()
	}
	c.running.Wait()
	return nil
}

func (c *Client) newSession(role role) *session {
	s := &session{client: c, opts: &c.opts, role: role, subs: map[route]*subscription{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		s.cancel()
	} else {
		c.sessions[s] = struct{}{}
	}
	return s
}

func (c *Client) forget(s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.sessions, s)
}

// identify returns a fresh request id, and a label with a correlation id to match.
func (c *Client) identify(name string) (int64, label) {
	id := c.lastID.Add(1)
	return id, label{name, c.prefix + strconv.FormatInt(id, 10)}
}
