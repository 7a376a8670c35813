package simkit

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/coder/websocket"
)

// Feed is the connections to a simulated broker's socket, and what can go wrong with
// them. The zero value is ready. Its methods may run concurrently, and never call out,
// so a caller may hold a lock of its own.
type Feed struct {
	// Moving, if set, is held while prices move. A connection waits for it, so that
	// what changes together leaves in one message. It comes before mu.
	Moving sync.Locker

	handlers sync.WaitGroup

	mu      sync.Mutex // never held across a wait or I/O
	conns   []*Conn    // oldest first
	closed  bool
	away    bool
	stats   FeedStats
	changed chan struct{} // see await
}

// FeedStats is what a Feed has seen since it started.
type FeedStats struct {
	Dials       int // attempts to open the feed, refused ones included
	Connections int // those accepted
	Open        int // those still open
	Overflows   int // those dropped for reading too slowly
}

// Stats returns a copy of the counters.
func (f *Feed) Stats() FeedStats {
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := f.stats
	stats.Open = len(f.conns)
	return stats
}

// Conns returns the open connections, oldest first.
func (f *Feed) Conns() []*Conn {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.conns)
}

// Refuse answers a dial with an HTTP status.
func (f *Feed) Refuse(w http.ResponseWriter, status int) {
	f.mu.Lock()
	f.stats.Dials++
	f.mu.Unlock()
	http.Error(w, http.StatusText(status), status)
}

// Serve runs session on a new connection, and ends the connection when that returns.
// pack makes a binary message of packets, which follow each other in body, in new memory.
func (f *Feed) Serve(w http.ResponseWriter, r *http.Request, pack func(body []byte, packets int) []byte, session func(*Conn)) {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	c := &Conn{feed: f, ctx: ctx, end: end, pack: pack, wake: make(chan struct{}, 1)}
	if !f.admit(c) {
		f.Refuse(w, http.StatusServiceUnavailable)
		return
	}
	defer f.handlers.Done()
	defer c.workers.Wait()
	defer c.Drop()
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: func(context.Context, []byte) bool { return !c.isHung() }})
	if err != nil {
		return
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(MaxRequestBytes)
	c.ws = ws
	c.workers.Go(c.write)
	session(c)
}

func (f *Feed) admit(c *Conn) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.away {
		return false
	}
	f.stats.Dials++
	f.stats.Connections++
	f.conns = append(f.conns, c)
	f.handlers.Add(1)
	return true
}

// Drop cuts the open connections, with no closing handshake.
func (f *Feed) Drop() {
	for _, c := range f.Conns() {
		c.Drop()
	}
}

// Stall stops the prices on the open connections for good. They still answer pings and
// send heartbeats, and a new connection works.
func (f *Feed) Stall() {
	for _, c := range f.Conns() {
		c.Stall()
	}
}

// Hang is Stall with no pongs or heartbeats either, like a link that went dead.
func (f *Feed) Hang() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.conns {
		c.health = hung
	}
}

// Close ends the connections, which an http.Server does not, and waits for their goroutines.
func (f *Feed) Close() {
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.Drop()
	f.handlers.Wait()
}

// SetAway starts or ends an outage, in which there is no feed and the broker's REST
// should not answer either.
func (f *Feed) SetAway(away bool) {
	f.mu.Lock()
	f.away = away
	f.mu.Unlock()
	if away {
		f.Drop()
	}
}

// Away reports whether there is an outage.
func (f *Feed) Away() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.away
}

// Subscriptions returns the sum of what the open connections were told with SetSubscriptions.
func (f *Feed) Subscriptions() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscriptions()
}

func (f *Feed) subscriptions() (sum int) {
	for _, c := range f.conns {
		sum += c.subscriptions
	}
	return sum
}

// AwaitSubscriptions returns once there are at least n, or ctx ends.
func (f *Feed) AwaitSubscriptions(ctx context.Context, n int) {
	f.await(ctx, func() bool { return f.subscriptions() >= n })
}

// AwaitBacklog returns once no connection has more than bytes still to be sent, or ctx ends.
func (f *Feed) AwaitBacklog(ctx context.Context, bytes int) {
	f.await(ctx, func() bool {
		return !slices.ContainsFunc(f.conns, func(c *Conn) bool { return c.backlog+len(c.body) > bytes })
	})
}

// Drain waits until the subscribers have read all that was sent. A pong proves it, where
// a finished write does not: cutting a connection discards what is in flight.
func (f *Feed) Drain(ctx context.Context) {
	f.AwaitBacklog(ctx, 0)
	f.mu.Lock()
	subscribers := slices.DeleteFunc(slices.Clone(f.conns), func(c *Conn) bool { return c.subscriptions == 0 })
	f.mu.Unlock()
	for _, c := range subscribers {
		_ = c.ws.Ping(ctx) // a client that has left needs no waiting for
	}
}

// notify wakes those who await a change of the connections.
func (f *Feed) notify() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// await returns once ready, which runs under the lock, is true, or ctx ends.
func (f *Feed) await(ctx context.Context, ready func() bool) {
	for {
		f.mu.Lock()
		if ready() {
			f.mu.Unlock()
			return
		}
		if f.changed == nil {
			f.changed = make(chan struct{})
		}
		changed := f.changed
		f.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
