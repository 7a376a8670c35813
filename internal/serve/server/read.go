package server

import (
	"errors"
	"fmt"

	"github.com/tickmux/tickmux/internal/app/version"
	"github.com/tickmux/tickmux/internal/serve/wire"
)

// read takes the client's frames until it hangs up or the transport is closed.
func (c *Conn) read(authorize Authorize, onWelcome func()) {
	defer c.transport.Discard()
	if first := c.next(); first == nil || !c.greet(first, authorize) {
		return
	}
	onWelcome()
	for request := c.next(); request != nil; request = c.next() {
		switch r := request.(type) {
		case *wire.Ping:
			c.signs.notePing(*r)
			c.Send(wire.Pong{})
		case *wire.Pong:
		case *wire.Sub:
			c.hasSubbed.Store(true)
			c.enqueue(request)
		default:
			c.enqueue(request)
		}
	}
}

// next returns the next message, or nil once the connection has ended.
func (c *Conn) next() wire.Message {
	frame, err := c.transport.ReadFrame()
	if err != nil && !errors.Is(err, wire.ErrFrameTooLarge) {
		c.end(closedByClient)
		return nil
	}
	var request wire.Message
	if err == nil {
		request, err = wire.ParseRequest(frame)
	}
	if err != nil {
		c.Bye(wire.CodeMalformed, fmt.Sprintf("%.200s", err))
		return nil
	}
	if !c.listen(true) {
		return nil
	}
	return request
}

// listen restarts or suspends the silence timer, unless the connection has ended.
func (c *Conn) listen(on bool) bool {
	c.signs.setListening(on)
	select {
	case c.heard <- on:
		return true
	case <-c.ended.Done():
		return false
	}
}

func (c *Conn) enqueue(request wire.Message) {
	if len(c.requests) == requestsAhead {
		// The silence that follows is ours, not the client's.
		c.listen(false)
		defer c.listen(true)
	}
	select {
	case c.requests <- request:
	case <-c.ended.Done():
	}
}

func (c *Conn) greet(first wire.Message, authorize Authorize) bool {
	refuse := func(code, format string, args ...any) bool {
		c.end(ending{code: code, reason: fmt.Sprintf(format, args...), refusal: true})
		return false
	}
	hello, ok := first.(*wire.Hello)
	switch {
	case !ok:
		return refuse(wire.CodeHelloFirst, `the first message must be {"t":"hello","v":%d}`, wire.Version)
	case hello.Version != wire.Version:
		return refuse(wire.CodeVersion, "this gateway speaks protocol version %d, not %d", wire.Version, hello.Version)
	}
	if err := authorize.check(hello.Token); err != nil {
		reason := err.Error() + ": this listener needs its token in the hello: http.token in the gateway's data_dir, or http.token_file"
		c.end(ending{code: wire.CodeAuth, reason: reason, refusal: true, routine: errors.Is(err, ErrNoToken)})
		return false
	}
	if err := c.server.admit(c, hello); err != nil {
		return refuse(wire.CodeFull, "%v", err)
	}
	c.origin = c.server.origin()
	c.Send(wire.Welcome{
		Version: wire.Version, Server: version.Server(), Replay: c.server.opts.Replay,
		Simulated: c.origin == Simulated, Provisional: c.origin == UnknownOrigin,
	})
	return true
}

func (a Authorize) check(token string) error {
	if a == nil {
		return nil
	}
	return a(token)
}
