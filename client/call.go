package client

import (
	"context"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// call is a request with one answer. Client.mu guards it.
type call struct {
	// waits makes it outlast a lost connection, and be sent again on the next. Otherwise it fails.
	waits bool

	frame   []byte
	sent    bool
	entries []Event     // the bars and gaps that have come ahead of the answer
	answer  chan answer // has room for it
}

func (c *call) keep(entry Event) {
	entry.Past = true
	c.entries = append(c.entries, entry)
}

type answer struct {
	frame []byte
	err   error
}

func query[T any](ctx context.Context, c *Client, call *call, request func(id int64) wire.Message) (result T, err error) {
	call.answer = make(chan answer, 1)
	c.mu.Lock()
	id := c.nextID()
	call.frame = wire.Frame(request(id))
	c.calls[id] = call
	if c.over != nil {
		c.failCalls(c.over)
	}
	c.room.Broadcast()
	c.wakeWriter()
	c.mu.Unlock()

	select {
	case a := <-call.answer:
		if a.err != nil {
			return result, a.err
		}
		return decode[T](a.frame)
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, id)
		c.wakeWriter()
		return result, ctx.Err()
	}
}

func (c *Client) appendCalls(frames []byte) []byte {
	for _, call := range c.calls {
		if !call.sent {
			frames = append(frames, call.frame...)
			call.sent = true
		}
	}
	return frames
}

func (c *Client) answer(id int64, a answer) {
	if call := c.calls[id]; call != nil {
		call.answer <- a
		delete(c.calls, id)
		c.wakeWriter() // a replay may have been waiting for it
	}
}

// interruptCalls deals with the end of a connection. A monitor is told at once that the gateway is away.
func (c *Client) interruptCalls(why error) {
	for id, call := range c.calls {
		if call.waits && !c.opts.Monitor {
			call.sent = false
			call.entries = nil
		} else {
			c.answer(id, answer{err: why})
		}
	}
}

func (c *Client) failCalls(why error) {
	for id := range c.calls {
		c.answer(id, answer{err: why})
	}
}
