package geminitest

import (
	"slices"
	"time"

	"github.com/coder/websocket"
)

// Faults are the ways in which the whole exchange misbehaves. The zero value is
// a healthy one. The faults of one connection are methods of [Conn].
type Faults struct {
	// ConnectStatus, if not 0, is the HTTP status that refuses every WebSocket.
	ConnectStatus int

	// ReplyDelay holds back the reply to each request. The request takes effect
	// at once, so the frames that it causes overtake its reply.
	ReplyDelay time.Duration

	// Reject is asked about each WebSocket request. It returns the venue's error
	// code to refuse it with, such as -1003 for a rate limit, or 0 to let it
	// through. It may call the Exchange.
	Reject func(Request) (code int)

	// RESTStatus, if not 0, is the HTTP status that fails every REST call.
	RESTStatus int

	// RESTPerMinute, if not 0, is how many REST calls are served in any minute.
	// Further ones get 429 and a Retry-After header. The venue's limit is 120.
	RESTPerMinute int
}

// SetFaults replaces the faults in force.
func (e *Exchange) SetFaults(f Faults) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.faults = f
}

// SkipDepth loses the next change of a symbol's book on its way to depth
// subscribers, so that the one after it shows a sequence gap.
func (e *Exchange) SkipDepth(symbol string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.mustFind(symbol).skipDepth = true
}

// Drop cuts the connection with no close frame. Frames not yet written are lost.
func (c *Conn) Drop() {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	c.drop()
}

// Close ends the connection with a close code, after the frames already sent.
func (c *Conn) Close(code int) {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	c.close(websocket.StatusCode(code), "")
}

// Stall makes the connection half-open for good: it stays up, but sends nothing
// more and ignores requests and pings.
func (c *Conn) Stall() { c.stalled.Store(true) }

// Send sends any text as one message, be it a repeated, malformed or oversized frame.
func (c *Conn) Send(text string) { c.inject(websocket.MessageText, []byte(text)) }

// SendBinary sends a binary message, which the venue never does.
func (c *Conn) SendBinary(data []byte) { c.inject(websocket.MessageBinary, slices.Clone(data)) }

func (c *Conn) inject(kind websocket.MessageType, data []byte) {
	c.exchange.mu.Lock()
	defer c.exchange.mu.Unlock()
	c.enqueue(message{kind: kind, data: data})
}
