package main

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// readBytes is as much as a busy socket gives at once.
const readBytes = 256 << 10

// audience is the readers of one run. They are the same for every contender:
// a goroutine, a buffer, and no decoding.
type audience struct {
	ctx     context.Context // ends, with the cause, when a reader fails
	fail    context.CancelCauseFunc
	reading sync.WaitGroup
}

// handler takes a bar or tick and the time of the read that brought it.
type handler func(body []byte, at time.Time) error

func newAudience(ctx context.Context) *audience {
	a := &audience{}
	a.ctx, a.fail = context.WithCancelCause(ctx)
	return a
}

// join returns once a new reader is subscribed. With no handler, it then stalls.
func (a *audience) join(e endpoint, symbols []string, every bool, handle handler) error {
	conn, err := e.dial(a.ctx)
	if err != nil {
		return err
	}
	context.AfterFunc(a.ctx, func() { conn.Close() })
	ready := make(chan struct{}, 1)
	a.reading.Go(func() {
		if err := read(conn, e.dialect, ready, handle); err != nil {
			a.fail(fmt.Errorf("a reader failed: %w", err))
		}
	})
	if _, err := conn.Write(e.subscribe(symbols, every)); err != nil {
		return err
	}
	return a.wait(ready)
}

// wait returns once the event has come.
func (a *audience) wait(event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-a.ctx.Done():
		return context.Cause(a.ctx)
	case <-time.After(patience):
		return fmt.Errorf("the readers still lack something after %v", patience)
	}
}

// leave ends the readers, and returns the first failure of one.
func (a *audience) leave() error {
	err := context.Cause(a.ctx)
	a.fail(nil)
	a.reading.Wait()
	return err
}

func read(conn net.Conn, d dialect, ready chan<- struct{}, handle handler) error {
	buf := make([]byte, readBytes)
	for have := 0; ; {
		if have == len(buf) {
			buf = append(buf, make([]byte, len(buf))...)
		}
		n, err := conn.Read(buf[have:])
		if err != nil {
			return err
		}
		rest, at := buf[:have+n], time.Now()
		for k, body, size := d.next(rest); size > 0; k, body, size = d.next(rest) {
			rest = rest[size:]
			switch k {
			case data:
				err = handle(body, at)
			case ping:
				_, err = conn.Write(d.pong())
			case farewell:
				err = fmt.Errorf("the server said %.300s", body)
			case subscribed:
				ready <- struct{}{}
				if handle == nil {
					return nil
				}
			}
			if err != nil {
				return err
			}
		}
		have = copy(buf, rest)
	}
}
