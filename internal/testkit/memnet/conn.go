package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"
)

// Conn is one end of a connection.
type Conn struct {
	network       *Network
	in, out       *pipe
	local, remote address
	firstWrite    *sync.Once // of either end
}

func newPair(n *Network, from, to address) (client, server *Conn) {
	route := n.route.by(string(to)).by(strconv.FormatInt(time.Now().UnixNano(), 10))
	up := &pipe{route: route.by("up")}
	down := &pipe{route: route.by("down")}
	firstWrite := new(sync.Once)
	client = &Conn{network: n, in: down, out: up, local: from, remote: to, firstWrite: firstWrite}
	server = &Conn{network: n, in: up, out: down, local: to, remote: from, firstWrite: firstWrite}
	return client, server
}

func (c *Conn) Read(b []byte) (int, error) {
	n, err := c.in.read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		return n, opError("read", c.remote, err)
	}
	return n, err
}

func (c *Conn) Write(b []byte) (int, error) {
	c.firstWrite.Do(func() { c.routeByFirstLine(b) })
	n, err := c.out.write(b)
	if err != nil {
		return n, opError("write", c.remote, err)
	}
	return n, nil
}

// routeByFirstLine parts connections that were dialled in one instant, such as
// two HTTP requests. Later lines may hold random keys.
func (c *Conn) routeByFirstLine(b []byte) {
	line, _, _ := bytes.Cut(b, []byte("\n"))
	for _, p := range []*pipe{c.in, c.out} {
		p.update(func() { p.route = p.route.by(string(line)) })
	}
}

// SpaceReads gives each Write of the peer an instant of its own to be read in,
// so that all which one message sets off has settled before the next comes.
func (c *Conn) SpaceReads() {
	c.in.update(func() { c.in.spacing = time.Microsecond })
}

// HoldReads delays what arrives for a while. It then comes in a burst.
func (c *Conn) HoldReads(length time.Duration) {
	c.in.update(func() { c.in.reader.heldUntil = c.in.route.arrival(time.Now().Add(length)) })
}

// HoldWrites blocks Write for a while, as a peer that has stopped reading does.
func (c *Conn) HoldWrites(length time.Duration) {
	c.out.update(func() { c.out.writer.heldUntil = c.out.route.arrival(time.Now().Add(length)) })
}

// Closed reports whether this end has been closed.
func (c *Conn) Closed() bool {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	return c.in.reader.closed
}

// Close lets the peer read what was already written, and then io.EOF.
func (c *Conn) Close() error {
	var again bool
	c.in.update(func() {
		again = c.in.reader.closed
		c.in.reader.closed = true
		c.in.buf = bytes.Buffer{}
	})
	if again {
		return opError("close", c.remote, net.ErrClosed)
	}
	c.network.mu.Lock()
	c.network.open--
	c.network.mu.Unlock()
	return c.CloseWrite()
}

// CloseWrite ends this side's writing and leaves its reading open.
func (c *Conn) CloseWrite() error {
	c.out.update(func() {
		if !c.out.writer.closed {
			c.out.writer.closed = true
			c.out.eofAt = c.out.route.arrival(time.Now())
		}
	})
	return nil
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.reader.deadline = t })
	return nil
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writer.deadline = t })
	return nil
}

// LocalAddr implements net.Conn.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr implements net.Conn.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }
