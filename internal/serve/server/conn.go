package server

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// requestsAhead is how many requests wait for the handler. Past it the
	// connection is not read, which holds back that client alone.
	requestsAhead = 8

	// Stats, searches and the like cost far more than they take to send. Past this
	// rate they are answered with an error.
	queriesPerSecond = 100
	queryBurst       = 500

	byeWait      = 10 * time.Minute // for a stalled client to read on and learn why it was cut
	shutdownWait = time.Second      // the same, when the gateway is stopping
	hangUpWait   = 5 * time.Second  // for a client that has been sent everything to close its end
)

// ending is why a connection ends, and the frame that says so.
type ending struct {
	code, reason string
	refusal      bool // it is turned away rather than told bye
	routine      bool // it is not counted or logged as a cut
}

var closedByClient = ending{code: "closed", reason: "the client closed the connection", routine: true}

// Conn is one client's connection. Its methods may run concurrently.
type Conn struct {
	server    *Server
	transport Transport
	id        uint64
	hello     wire.Hello // set under server.mu, before the welcome
	origin    Origin     // as its welcome said
	since     market.Time
	hasSubbed atomic.Bool
	signs     signs
	out       *queue
	requests  chan wire.Message
	heard     chan bool // from the reader: true for a frame, false while the handler holds it up

	ended   context.Context
	stop    func()
	endOnce sync.Once
	why     ending // set before ended is done
	abandon func() // stop waiting for the client to read
}

// ID tells the connection apart from all others of its server.
func (c *Conn) ID() uint64 { return c.id }

// Name is what the client calls itself.
func (c *Conn) Name() string { return c.hello.Name }

// Transient reports whether the client's symbols are to be released when it goes.
func (c *Conn) Transient() bool { return c.hello.Transient }

// Steps reports whether a replay is to wait for the client's *wire.Next before each step.
func (c *Conn) Steps() bool { return c.hello.Steps }

// Context ends with the connection.
func (c *Conn) Context() context.Context { return c.ended }

// Requests yields the requests that are for the Handler, in the order sent, and
// answers the others itself.
func (c *Conn) Requests() iter.Seq[wire.Message] {
	return func(yield func(wire.Message) bool) {
		queries := rate.NewLimiter(queriesPerSecond, queryBurst)
		for request := c.nextRequest(); request != nil; request = c.nextRequest() {
			if id, err := c.check(request, queries); err != nil {
				c.Fail(id, err)
			} else if r, ok := request.(*wire.StatsRequest); ok {
				stats := c.server.Stats()
				stats.ID = r.ID
				c.Send(stats)
			} else if !yield(request) {
				return
			}
		}
	}
}

// check returns why a request cannot be carried out, if so, with its id.
func (c *Conn) check(request wire.Message, queries *rate.Limiter) (id int64, err error) {
	switch r := request.(type) {
	case *wire.Hello:
		return 0, fmt.Errorf("this connection has already said %s", r.Type())
	case *wire.Unknown:
		return r.ID, fmt.Errorf("unknown message type %.40q", r.Kind)
	case *wire.Overlong:
		return r.ID, fmt.Errorf("too many values in one request: the limit is %d symbols", wire.MaxSymbols)
	case *wire.Sub:
		if c.hello.Monitor {
			return r.ID, errors.New("a monitor cannot subscribe: connect as an ordinary client")
		}
	case *wire.StatsRequest:
		return r.ID, c.checkRate(queries)
	case *wire.SearchRequest:
		return r.ID, c.checkRate(queries)
	case *wire.InstrumentsRequest:
		return r.ID, c.checkRate(queries)
	case *wire.QuotesRequest:
		return r.ID, c.checkRate(queries)
	case *wire.Peek:
		return r.ID, c.checkRate(queries)
	}
	return 0, nil
}

func (c *Conn) checkRate(queries *rate.Limiter) error {
	if c.server.opts.Replay || queries.Allow() { // a replay is not bound to real time
		return nil
	}
	return fmt.Errorf("over %d requests for stats, search, peek, instruments or quotes a second: ask less often", queriesPerSecond)
}

// nextRequest returns nil at the end. What was sent before the end still
// counts, so that an unsub followed by a close releases its symbols.
func (c *Conn) nextRequest() wire.Message {
	select {
	case request := <-c.requests:
		return request
	case <-c.ended.Done():
		if len(c.requests) == 0 {
			return nil
		}
		return <-c.requests
	}
}

// Send queues a message. It never waits: a client that is too far behind is cut.
func (c *Conn) Send(message wire.Message) { c.SendFrames(wire.Frame(message), 1) }

// SendFrames is Send for count encoded frames, which it keeps.
func (c *Conn) SendFrames(frames []byte, count int) {
	if !c.out.push(piece{bytes: frames, frames: count, pinned: cap(frames)}) {
		c.cutSlow()
	}
}

// Deliver is Send for the client's share of a batch, which it empties.
func (c *Conn) Deliver(batch *Batch, share *Share) {
	if !c.out.deliver(batch, share) {
		c.cutSlow()
	}
}

// SendPaced queues encoded frames, which it keeps, once the client has nearly
// caught up. They never make it too slow. It fails if the connection ends.
func (c *Conn) SendPaced(frames []byte) error { return c.out.pushPaced(c.ended, frames) }

// Fail answers a request that cannot be carried out.
func (c *Conn) Fail(id int64, why error) {
	c.Send(wire.Error{ID: id, Code: wire.CodeBadRequest, Reason: why.Error()})
}

// Bye ends the connection after what is already queued.
func (c *Conn) Bye(code, reason string) { c.end(ending{code: code, reason: reason}) }

func (c *Conn) cutSlow() { c.Bye(wire.CodeTooSlow, "too slow") }

func (c *Conn) end(why ending) {
	c.endOnce.Do(func() {
		var last wire.Message = wire.Bye{Code: why.code, Reason: why.reason}
		if why.refusal {
			last = wire.Refused{Code: why.code, Reason: why.reason}
		}
		// A client that is not reading gives its backlog's memory back at once.
		c.out.close(wire.Frame(last), why.code == wire.CodeTooSlow || why.code == wire.CodeSilent)
		c.why = why
		c.stop()
	})
}

// Authorize checks the token in a client's hello, and returns nil or one of the errors below.
type Authorize func(token string) error

// The failures of an Authorize. Giving no token is how a first visit to the dashboard learns that it needs one.
var (
	ErrNoToken    = errors.New("no token")
	ErrWrongToken = errors.New("wrong token")
)

// ServeConn serves one connection until it ends, or ctx does, and closes it. If
// authorize is not nil, it must accept the token in the client's hello.
func (s *Server) ServeConn(ctx context.Context, t Transport, authorize Authorize) {
	c := &Conn{
		server: s, transport: t, since: market.TimeOf(time.Now()), out: newQueue(t, s.opts.QueueFrames),
		requests: make(chan wire.Message, requestsAhead), heard: make(chan bool),
	}
	c.ended, c.stop = context.WithCancel(context.Background())
	abandoned, abandon := context.WithCancel(context.Background())
	c.abandon = abandon
	s.arrive(c)

	var parts sync.WaitGroup
	welcomed := make(chan struct{})
	written := make(chan struct{})
	hungUp := make(chan struct{})
	parts.Go(func() {
		defer close(written)
		if c.out.drain() != nil {
			c.end(closedByClient)
		}
	})
	parts.Go(func() {
		defer close(hungUp)
		c.read(authorize, func() {
			close(welcomed)
			parts.Go(func() { s.handler.Serve(c) })
		})
	})

	c.heartbeat(ctx, welcomed)
	s.depart(c, c.why)

	wait := func(event <-chan struct{}, limit time.Duration) {
		select {
		case <-event:
		case <-abandoned.Done():
		case <-ctx.Done():
		case <-time.After(limit):
		}
	}
	if c.why != closedByClient {
		wait(written, byeWait)
	}
	select {
	case <-written:
		// Closing now could fail a pong of the client's before it reads the bye.
		if t.CloseWrite() {
			wait(hungUp, hangUpWait)
		}
	case <-abandoned.Done():
	case <-time.After(shutdownWait):
	}
	t.Close()
	parts.Wait()
	abandon()
	s.forget(c)
}

// heartbeat pings, and watches for silence and stalls, until the connection ends.
func (c *Conn) heartbeat(ctx context.Context, welcomed <-chan struct{}) {
	silence := time.NewTimer(wire.SilenceLimit)
	defer silence.Stop()
	var pings, lagChecks <-chan time.Time
	for {
		select {
		case <-welcomed:
			welcomed = nil
			pings = time.Tick(wire.PingEvery)
		case <-c.out.overLimit:
			lagChecks = c.checkLag()
		case <-lagChecks:
			lagChecks = c.checkLag()
		case <-pings:
			c.Send(wire.Ping{})
		case listening := <-c.heard:
			silence.Stop()
			if listening {
				silence.Reset(wire.SilenceLimit)
			}
		case <-silence.C:
			c.Bye(wire.CodeSilent, fmt.Sprintf("it stopped responding for %v: the program was paused or frozen, or its machine slept", wire.SilenceLimit))
		case <-ctx.Done():
			c.Bye(wire.CodeShutdown, "the gateway is stopping")
			return
		case <-c.ended.Done():
			return
		}
	}
}

// checkLag cuts a client that is past its limit and has stopped reading. It
// returns when to look again, or nil if the client is within the limit.
func (c *Conn) checkLag() <-chan time.Time {
	overLimit, stalled := c.out.lag()
	if !overLimit {
		return nil
	}
	if stalled >= stallLimit {
		c.cutSlow()
	}
	return time.After(stallCheck)
}
