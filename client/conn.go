package client

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

// The wait between attempts to connect doubles from the first to the last.
const firstRedial, lastRedial = 500 * time.Millisecond, 5 * time.Second

func (c *Client) keepConnected(ctx context.Context) {
	for wait := firstRedial; ; wait = min(2*wait, lastRedial) {
		err := c.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		if c.link.up {
			wait = firstRedial
		}
		c.disconnected(err)
		c.mu.Unlock()
		if errors.Is(err, errReplayOver) {
			return
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Client) disconnected(why error) {
	c.link = link{}
	if errors.Is(why, errReplayOver) {
		c.finish(why)
		return
	}
	c.failCalls(why)
	status := Status{State: Connecting, Detail: why.Error()}
	if failure, ok := errors.AsType[*Error](why); ok {
		status.Code = failure.Code
	}
	if status.Code == CodeSimulated && !slices.Contains(c.states, status) {
		c.opts.Log.Warn("tickmux: "+status.Detail, "socket", c.opts.Socket)
	}
	c.setStatus(status)
	c.states = c.states[:1] // the venues' are no longer known
	for _, s := range c.streams {
		s.startOver(0)
	}
}

// connect runs one connection and returns why it ended.
func (c *Client) connect(ctx context.Context) error {
	dialing, cancel := context.WithTimeout(ctx, wire.SilenceLimit)
	defer cancel()
	conn, err := c.opts.Dial(dialing, "unix", c.opts.Socket)
	if err != nil {
		return errorf(CodeUnreachable, "no gateway answers at %s; is `tickmux serve` running? (%w)", c.opts.Socket, err)
	}
	var parts sync.WaitGroup
	defer parts.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	parts.Go(func() { c.write(ctx, conn) })
	parts.Go(func() {
		<-ctx.Done()
		conn.Close()
	})

	frames := wire.NewReader(silenceLimited{conn}, wire.MaxServerFrame)
	for {
		frame, err := frames.Next()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errorf(CodeSilent, "the gateway was silent for %v", wire.SilenceLimit)
		case errors.Is(err, io.EOF):
			return errorf(CodeDisconnected, "the gateway closed the connection")
		case errors.Is(err, wire.ErrFrameTooLarge):
			return malformed(err)
		case err != nil:
			return errorf(CodeDisconnected, "reading from the gateway: %w", err)
		}
		if err := c.receive(frame); err != nil {
			return err
		}
	}
}

// silenceLimited times each read, so that time spent not reading is never held
// against the gateway.
type silenceLimited struct{ net.Conn }

func (s silenceLimited) Read(b []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(wire.SilenceLimit)) // if it fails, so does the read
	return s.Conn.Read(b)
}

// write sends the hello, then heartbeats and whatever falls due. If a write
// fails it only stops: the reader may have data and a bye still to read.
func (c *Client) write(ctx context.Context, conn net.Conn) {
	pings := time.NewTicker(wire.PingEvery)
	defer pings.Stop()
	frames := wire.Frame(wire.Hello{Version: wire.Version, Name: c.opts.Name, Monitor: c.opts.Monitor})
	var alarm <-chan time.Time
	for {
		if len(frames) > 0 {
			if _, err := conn.Write(frames); err != nil {
				return
			}
		}
		select {
		case <-pings.C:
			frames = wire.Frame(wire.Ping{})
			continue
		case <-c.wake:
		case <-alarm:
		case <-ctx.Done():
			return
		}
		var next time.Time
		frames, next = c.outgoing(time.Now())
		if !next.IsZero() {
			alarm = time.After(time.Until(next))
		}
	}
}
