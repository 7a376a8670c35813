package geminitest

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
)

const (
	requestBytesMax = 4096     // a longer message closes the connection with 1009
	backlogBytesMax = 64 << 20 // a client that falls further behind is dropped
	lateRepliesMax  = 10_000   // a client with more replies held back is dropped
)

// Conn is one client's WebSocket.
type Conn struct {
	// Header and Query are those of the upgrade request. Do not change them.
	Header http.Header
	Query  url.Values

	exchange      *Exchange
	authenticated bool
	snapshot      int // levels a side that start a depth stream: 0 for no snapshot, -1 for all
	stalled       atomic.Bool
	wake          chan struct{} // tells the writer of a backlog
	ctx           context.Context
	cancel        context.CancelFunc
	wg            sync.WaitGroup

	// Guarded by exchange.mu.
	ended        bool
	streams      []stream
	backlog      []message
	backlogBytes int
	lateReplies  int
}

// message is a frame to write or, if code is set, the close frame with its reason.
type message struct {
	kind websocket.MessageType
	data []byte
	code websocket.StatusCode
}

func (e *Exchange) serveSocket(w http.ResponseWriter, r *http.Request) {
	c, status := e.admit(r)
	if c == nil {
		http.Error(w, http.StatusText(status), status)
		return
	}
	defer e.wg.Done()
	defer c.wg.Wait()
	defer c.Drop()
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OnPingReceived: func(context.Context, []byte) bool { return !c.stalled.Load() },
	})
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(requestBytesMax)
	c.wg.Go(func() { c.write(socket) })
	for {
		_, data, err := socket.Read(c.ctx)
		if err != nil {
			return
		}
		if !c.stalled.Load() {
			c.handle(data)
		}
	}
}

// admit returns a new connection, or the status that refuses it. It is listed
// before the handshake ends, so a client that has dialled is always in Conns.
func (e *Exchange) admit(r *http.Request) (*Conn, int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dials++
	if e.ctx.Err() != nil {
		return nil, http.StatusServiceUnavailable
	}
	if e.faults.ConnectStatus != 0 {
		return nil, e.faults.ConnectStatus
	}
	offered, valid := e.authenticate(r.Header)
	if offered && !valid {
		return nil, http.StatusUnauthorized
	}
	c := &Conn{Header: r.Header.Clone(), Query: r.URL.Query(), exchange: e, authenticated: valid, wake: make(chan struct{}, 1)}
	c.snapshot, _ = strconv.Atoi(c.Query.Get("snapshot")) // absent means 0
	c.ctx, c.cancel = context.WithCancel(e.ctx)
	e.conns = append(e.conns, c)
	e.wg.Add(1)
	return c, 0
}

func (c *Conn) write(socket *websocket.Conn) {
	defer c.cancel()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.wake:
		}
		c.exchange.mu.Lock()
		backlog := c.backlog
		c.backlog = nil
		c.backlogBytes = 0
		c.exchange.mu.Unlock()
		for _, m := range backlog {
			if m.code != 0 {
				_ = socket.Close(m.code, string(m.data)) // the connection ends either way
				return
			}
			if socket.Write(c.ctx, m.kind, m.data) != nil {
				return
			}
		}
	}
}

// The methods below need exchange.mu.

func (c *Conn) send(frame []byte) { c.enqueue(message{kind: websocket.MessageText, data: frame}) }

func (c *Conn) sendAfter(delay time.Duration, frame []byte) {
	c.lateReplies++
	if c.lateReplies > lateRepliesMax {
		c.drop()
		return
	}
	c.wg.Go(func() {
		select {
		case <-c.ctx.Done():
		case <-time.After(delay):
			c.exchange.mu.Lock()
			defer c.exchange.mu.Unlock()
			c.lateReplies--
			c.send(frame)
		}
	})
}

func (c *Conn) enqueue(m message) {
	if c.ended || c.stalled.Load() && m.code == 0 {
		return
	}
	if c.backlogBytes > backlogBytesMax {
		c.cancel() // not drop, which would cancel orders in the middle of a match
		return
	}
	c.backlog = append(c.backlog, m)
	c.backlogBytes += len(m.data)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *Conn) drop() {
	c.end()
	c.cancel()
}

func (c *Conn) close(code websocket.StatusCode, reason string) {
	c.enqueue(message{code: code, data: []byte(reason)})
	c.end()
}

// end takes the connection out of the exchange; its socket may linger.
func (c *Conn) end() {
	if c.ended {
		return
	}
	e := c.exchange
	c.ended = true
	e.conns = slices.DeleteFunc(e.conns, func(other *Conn) bool { return other == c })
	if c.Query.Get("cancelOnDisconnect") == "true" {
		e.cancelWhere(func(o *order) bool { return o.conn == c })
	}
}
