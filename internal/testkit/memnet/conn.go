package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// A signal is a condition variable whose wait can also end on a timer or a
// context. The caller's mutex guards it.
type signal struct{ c chan struct{} }

func (s *signal) broadcast() {
	if s.c != nil {
		close(s.c)
		s.c = nil
	}
}

func (s *signal) wait(mu *sync.Mutex, done <-chan struct{}, expired <-chan time.Time) {
	if s.c == nil {
		s.c = make(chan struct{})
	}
	c := s.c
	mu.Unlock()
	defer mu.Lock()
	select {
	case <-c:
	case <-done:
	case <-expired:
	}
}

// A pipe is one direction of a connection.
type pipe struct {
	mu                          sync.Mutex
	buf                         bytes.Buffer
	readClosed, writeClosed     bool
	readDeadline, writeDeadline time.Time
	writing                     bool // a Write is under way, and others must not interleave with it
	changed                     signal
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.broadcast()
}

func (p *pipe) wait(deadline time.Time) {
	var expired <-chan time.Time
	if !deadline.IsZero() {
		timer := time.NewTimer(time.Until(deadline))
		defer timer.Stop()
		expired = timer.C
	}
	p.changed.wait(&p.mu, nil, expired)
}

func passed(deadline time.Time) bool {
	return !deadline.IsZero() && !time.Now().Before(deadline)
}

type conn struct {
	network       *Network
	in, out       *pipe
	local, remote address
}

func newPair(n *Network, from, to address) (client, server *conn) {
	up, down := new(pipe), new(pipe)
	return &conn{n, down, up, from, to}, &conn{n, up, down, to, from}
}

func (c *conn) Read(b []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		switch {
		case p.readClosed:
			return 0, opError("read", c.remote, net.ErrClosed)
		case passed(p.readDeadline):
			return 0, opError("read", c.remote, os.ErrDeadlineExceeded)
		case p.buf.Len() > 0 || len(b) == 0:
			p.changed.broadcast()
			return p.buf.Read(b)
		case p.writeClosed:
			return 0, io.EOF
		}
		p.wait(p.readDeadline)
	}
}

func (c *conn) Write(b []byte) (written int, err error) {
	p := c.out
	p.mu.Lock()
	defer p.mu.Unlock()
	mine := false
	defer func() {
		if mine {
			p.writing = false
			p.changed.broadcast()
		}
	}()
	for {
		switch {
		case p.writeClosed:
			return written, opError("write", c.remote, net.ErrClosed)
		case p.readClosed:
			return written, opError("write", c.remote, syscall.EPIPE)
		case passed(p.writeDeadline):
			return written, opError("write", c.remote, os.ErrDeadlineExceeded)
		case (mine || !p.writing) && p.buf.Len() < BufferSize:
			mine, p.writing = true, true
			n := min(len(b)-written, BufferSize-p.buf.Len())
			p.buf.Write(b[written : written+n])
			if written += n; written == len(b) {
				return written, nil
			}
			p.changed.broadcast()
		}
		p.wait(p.writeDeadline)
	}
}

// Close lets the peer read what was already written, and then io.EOF.
func (c *conn) Close() error {
	var again bool
	c.in.update(func() {
		again, c.in.readClosed = c.in.readClosed, true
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
func (c *conn) CloseWrite() error {
	c.out.update(func() { c.out.writeClosed = true })
	return nil
}

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.update(func() { c.in.readDeadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.update(func() { c.out.writeDeadline = t })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }
