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

// A pipe is one direction of a connection.
type pipe struct {
	mu      sync.Mutex
	changed signal
	route   route

	buf     bytes.Buffer
	arrived int      // how much of buf may be read
	flights []flight // the rest of it, in order
	eofAt   time.Time
	spacing time.Duration // if not 0, flights land one at a time, this long after the last was read

	reader, writer pipeEnd
	writing        bool // a write is under way, and others must not interleave with it
}

// A flight is bytes on their way.
type flight struct {
	size    int
	arrival time.Time
}

type pipeEnd struct {
	closed    bool
	deadline  time.Time
	heldUntil time.Time
}

func (p *pipe) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.broadcast()
}

// wait returns when the pipe changes, or at the first of the times that is ahead.
func (p *pipe) wait(now time.Time, times ...time.Time) {
	var first time.Time
	for _, t := range times {
		if t.After(now) && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	var expired <-chan time.Time
	if !first.IsZero() {
		timer := time.NewTimer(time.Until(first))
		defer timer.Stop()
		expired = timer.C
	}
	p.changed.wait(&p.mu, nil, expired)
}

// land makes readable what has arrived, and returns the time of the next arrival.
func (p *pipe) land(now time.Time) time.Time {
	for len(p.flights) > 0 && (p.spacing == 0 || p.arrived == 0) {
		if p.flights[0].arrival.After(now) {
			return p.flights[0].arrival
		}
		p.arrived += p.flights[0].size
		p.flights = p.flights[1:]
	}
	return p.eofAt
}

func (p *pipe) read(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		now := time.Now()
		next := p.land(now)
		switch {
		case p.reader.closed:
			return 0, net.ErrClosed
		case passed(p.reader.deadline, now):
			return 0, os.ErrDeadlineExceeded
		case p.reader.heldUntil.After(now):
		case p.arrived > 0 || len(b) == 0:
			n := copy(b, p.buf.Next(min(len(b), p.arrived)))
			p.arrived -= n
			if p.arrived == 0 {
				p.reader.heldUntil = now.Add(p.spacing)
			}
			p.changed.broadcast()
			return n, nil
		case p.buf.Len() == 0 && passed(p.eofAt, now):
			return 0, io.EOF
		}
		p.wait(now, next, p.reader.deadline, p.reader.heldUntil)
	}
}

func (p *pipe) write(b []byte) (written int, err error) {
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
		now := time.Now()
		switch {
		case p.writer.closed:
			return written, net.ErrClosed
		case p.reader.closed:
			return written, syscall.EPIPE
		case passed(p.writer.deadline, now):
			return written, os.ErrDeadlineExceeded
		case p.writer.heldUntil.After(now):
		case (mine || !p.writing) && p.buf.Len() < BufferSize:
			mine = true
			p.writing = true
			n := min(len(b)-written, BufferSize-p.buf.Len())
			p.buf.Write(b[written : written+n])
			p.flights = append(p.flights, flight{size: n, arrival: p.route.arrival(now)})
			written += n
			if written == len(b) {
				return written, nil
			}
			p.changed.broadcast()
		}
		p.wait(now, p.writer.deadline, p.writer.heldUntil)
	}
}

func passed(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }
