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

	"github.com/cenkalti/backoff/v5"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

func (c *Client) keepConnected(ctx context.Context) {
	// There is no jitter: the gateway is on this machine and has few clients.
	redial := backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 2, MaxInterval: 5 * time.Second}
	for {
		err := c.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		c.mu.Lock()
		if c.conn.mode != unwelcomed {
			redial.Reset()
		}
		if c.conn.steps.over {
			err = errReplayOver // another connection would be played from the start
		}
		c.disconnected(err)
		c.mu.Unlock()
		if errors.Is(err, errReplayOver) {
			return
		}
		select {
		case <-time.After(redial.NextBackOff()):
		case <-ctx.Done():
			return
		}
	}
}

func (c *Client) disconnected(why error) {
	c.conn = connState{}
	if errors.Is(why, errReplayOver) {
		c.finish(why)
		return
	}
	c.replayed.Store(0)
	c.interruptCalls(why)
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
		for _, m := range s.members {
			m.holds = nil
		}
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
		if err != nil {
			return readFailure(err)
		}
		if err := c.receive(frame); err != nil {
			return err
		}
	}
}

func readFailure(err error) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errorf(CodeSilent, "the gateway was silent for %v", wire.SilenceLimit)
	case errors.Is(err, io.EOF):
		return errorf(CodeDisconnected, "the gateway closed the connection")
	case errors.Is(err, wire.ErrFrameTooLarge):
		return malformed(err)
	}
	return errorf(CodeDisconnected, "reading from the gateway: %w", err)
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
	frames := wire.Frame(wire.Hello{Version: wire.Version, Name: c.opts.Name, Monitor: c.opts.Monitor, Steps: true})
	var alarm <-chan time.Time
	for {
		if len(frames) > 0 {
			if _, err := conn.Write(frames); err != nil {
				return
			}
		}
		select {
		case <-pings.C:
			frames = wire.Frame(c.heartbeat())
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

// heartbeat tells the gateway how far behind the program is, which it cannot see.
func (c *Client) heartbeat() wire.Ping {
	c.mu.Lock()
	defer c.mu.Unlock()
	ping := wire.Ping{Dropped: c.dropped}
	for _, s := range c.streams {
		ping.Backlog += int(s.pushed - s.handled.Load())
	}
	return ping
}
