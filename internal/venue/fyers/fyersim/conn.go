package fyersim

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
)

const (
	maxRequestSize = 128 << 10
	maxDataSize    = 32 << 10 // a data message is sealed once it is this long
	maxBacklog     = 32 << 20 // bytes; a connection further behind is dropped and counted
	idleLimit      = 120 * time.Second
)

// A conn is one feed connection. The venue's mutex guards its fields.
type conn struct {
	ws   *websocket.Conn
	end  context.CancelFunc
	wake chan struct{} // tells the writer that there is something to send

	authenticated bool
	ignored       bool // requests get no answer, as when the upgrade had an Authorization header
	silent        bool // nothing is sent but pongs
	hung          bool // nor pongs
	paused, lite  uint64
	subs          map[*topic]*subscription
	freeIDs       []uint16 // released topic ids, which are used again first

	queue   [][]byte // whole messages
	data    []byte   // the data message being filled, which follows them
	packets int      // in data
	number  uint32   // of the latest data message
	backlog int      // bytes not yet written, data aside
}

func (v *Venue) serveFeed(w http.ResponseWriter, r *http.Request) {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	c := &conn{
		end: end, wake: make(chan struct{}, 1), ignored: r.Header.Get("Authorization") != "",
		subs: map[*topic]*subscription{},
	}
	if !v.admit(c) {
		http.Error(w, "the feed is not available", http.StatusServiceUnavailable)
		return
	}
	defer v.handlers.Done()
	defer v.forget(c)
	idle := time.AfterFunc(idleLimit, end)
	defer idle.Stop()
	ws, err := websocket.Accept(w, r, &websocket.AcceptOptions{OnPingReceived: func(context.Context, []byte) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return !c.hung
	}})
	if err != nil {
		return
	}
	defer func() { _ = ws.CloseNow() }()
	ws.SetReadLimit(maxRequestSize)
	v.mu.Lock()
	c.ws = ws
	v.mu.Unlock()

	var writer sync.WaitGroup
	writer.Go(func() { v.write(ctx, c) })
	for {
		_, request, err := ws.Read(ctx)
		if err != nil {
			break
		}
		idle.Reset(idleLimit)
		v.handle(c, request)
	}
	end()
	writer.Wait()
}

func (v *Venue) admit(c *conn) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stats.Dials++
	if v.closed || v.outage || v.faults.Refuse {
		return false
	}
	v.stats.Connections++
	v.conns[c] = struct{}{}
	v.handlers.Add(1)
	return true
}

// forget ends a connection and releases its topics.
func (v *Venue) forget(c *conn) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.disconnect(c)
}

func (v *Venue) disconnect(c *conn) {
	c.end()
	c.ignored = true
	for t := range c.subs {
		c.unsubscribe(t)
	}
	delete(v.conns, c)
	v.notify()
}

func (v *Venue) write(ctx context.Context, c *conn) {
	defer c.end()
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}
		v.mu.Lock()
		c.seal()
		batch := c.queue
		c.queue = nil
		v.mu.Unlock()
		written := 0
		for _, m := range batch {
			if c.ws.Write(ctx, websocket.MessageBinary, m) != nil {
				return
			}
			written += len(m)
		}
		v.mu.Lock()
		c.backlog -= written
		v.notify()
		v.mu.Unlock()
	}
}

// reply queues a message behind the data that is waiting.
func (v *Venue) reply(c *conn, m []byte) {
	if !c.silent {
		c.seal()
		c.queue = append(c.queue, m)
		c.backlog += len(m)
		v.queued(c)
	}
}

// buffer returns the data message to append a packet to and pass to send.
func (c *conn) buffer() []byte {
	if c.data == nil {
		return make([]byte, dataHeaderSize, 1<<10)
	}
	return c.data
}

func (v *Venue) send(c *conn, data []byte) {
	c.data = data
	c.packets++
	if len(data) >= maxDataSize {
		c.seal()
	}
	v.queued(c)
}

func (v *Venue) queued(c *conn) {
	if c.backlog > maxBacklog {
		v.stats.Overflows++
		c.silent = true
		c.end()
	}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *conn) seal() {
	if c.packets > 0 {
		c.number++
		sealData(c.data, c.number, c.packets)
		c.queue = append(c.queue, c.data)
		c.backlog += len(c.data)
		c.data = nil
		c.packets = 0
	}
}
