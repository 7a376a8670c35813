package simkit

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/feed/wake"
)

const (
	// MaxRequestBytes bounds a client's message or call.
	MaxRequestBytes = 128 << 10

	maxBodyBytes    = 32 << 10 // packets make a message once they are this long
	maxBacklogBytes = 32 << 20 // a connection further behind is dropped and counted
)

// Conn is one connection of a Feed. Its methods may run concurrently, and none but
// Requests and Ping waits.
type Conn struct {
	feed    *Feed
	ws      *websocket.Conn
	ctx     context.Context
	end     context.CancelFunc
	pack    func(body []byte, packets int) []byte
	wake    chan struct{} // tells the writer that there is something to send
	workers sync.WaitGroup

	// The Feed's mutex guards the rest.
	health        health
	subscriptions int
	queue         []message
	backlog       int    // the bytes of the queue, and of what the writer has taken from it
	body          []byte // the packets that follow the queue
	packets       int    // in body
}

type health uint8

const (
	working health = iota
	stalled        // it sends only heartbeats and pongs
	hung           // it sends nothing
)

type message struct {
	kind websocket.MessageType
	data []byte
	last bool // the connection ends after it
}

// Requests yields the client's messages until the connection ends.
func (c *Conn) Requests() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			_, request, err := c.ws.Read(c.ctx)
			if err != nil || !yield(request) {
				return
			}
		}
	}
}

// Packet sends a copy of packet, in one message with any others that are waiting.
func (c *Conn) Packet(packet []byte) {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	if c.health != working {
		return
	}
	c.body = append(c.body, packet...)
	c.packets++
	if len(c.body) >= maxBodyBytes {
		c.seal()
	}
	c.wakeWriter()
}

// Binary sends a message of its own, behind the packets that are waiting.
func (c *Conn) Binary(data []byte) {
	c.send(message{kind: websocket.MessageBinary, data: data}, working)
}

// Text is Binary for a text message.
func (c *Conn) Text(data []byte) { c.send(message{kind: websocket.MessageText, data: data}, working) }

// Heartbeat is Binary, even on a connection that has stalled.
func (c *Conn) Heartbeat(data []byte) {
	c.send(message{kind: websocket.MessageBinary, data: data}, stalled)
}

// Farewell is Heartbeat, and then ends the connection.
func (c *Conn) Farewell(data []byte) {
	c.send(message{kind: websocket.MessageBinary, data: data, last: true}, stalled)
}

func (c *Conn) send(m message, worstHealth health) {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	if c.health <= worstHealth {
		c.seal()
		c.enqueue(m)
		c.wakeWriter()
	}
}

func (c *Conn) seal() {
	if c.packets > 0 {
		packed := c.pack(c.body, c.packets)
		c.body = c.body[:0]
		c.packets = 0
		c.enqueue(message{kind: websocket.MessageBinary, data: packed})
	}
}

func (c *Conn) enqueue(m message) {
	c.queue = append(c.queue, m)
	c.backlog += len(m.data)
	if c.backlog > maxBacklogBytes && c.health != hung {
		c.feed.stats.Overflows++
		c.drop()
	}
}

func (c *Conn) wakeWriter() {
	wake.Up(c.wake)
}

func (c *Conn) write() {
	defer c.Drop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-c.wake:
		}
		written := 0
		for _, m := range c.take() {
			if err := c.ws.Write(c.ctx, m.kind, m.data); err != nil || m.last {
				return
			}
			written += len(m.data)
		}
		c.feed.mu.Lock()
		c.backlog -= written
		c.feed.notify()
		c.feed.mu.Unlock()
	}
}

// take returns all that is waiting to be sent.
func (c *Conn) take() []message {
	if moving := c.feed.Moving; moving != nil {
		moving.Lock()
		defer moving.Unlock()
	}
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	c.seal()
	waiting := c.queue
	c.queue = nil
	return waiting
}

// Every calls do at intervals until the connection ends.
func (c *Conn) Every(interval time.Duration, do func()) {
	c.workers.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-c.ctx.Done():
				return
			case <-ticker.C:
				do()
			}
		}
	})
}

// Ping ends the connection unless the client answers a ping in time. One that has hung sends none.
func (c *Conn) Ping(within time.Duration) {
	ctx, cancel := context.WithTimeout(c.ctx, within)
	defer cancel()
	if !c.isHung() && c.ws.Ping(ctx) != nil {
		c.Drop()
	}
}

// SetSubscriptions notes how many the connection has.
func (c *Conn) SetSubscriptions(n int) {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	c.subscriptions = n
	c.feed.notify()
}

// Stall is Feed.Stall for one connection.
func (c *Conn) Stall() {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	c.health = max(c.health, stalled)
}

func (c *Conn) isHung() bool {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	return c.health == hung
}

// Drop is Feed.Drop for one connection.
func (c *Conn) Drop() {
	c.feed.mu.Lock()
	defer c.feed.mu.Unlock()
	c.drop()
}

func (c *Conn) drop() {
	c.health = hung
	c.end()
	c.feed.conns = slices.DeleteFunc(c.feed.conns, func(other *Conn) bool { return other == c })
	c.feed.notify()
}
