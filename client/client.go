// Package client connects a Go program to a tickmux gateway.
//
// A Client keeps one connection up by itself and carries any number of streams
// over it. Whatever happens to the connection, each stream sees every bar of its
// symbols once and in order, or a gap that says why not.
package client

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Options configure a Client. The zero value finds a gateway that runs with
// its default settings.
type Options struct {
	// Socket is the path of the gateway's socket. The default is TICKMUX_SOCKET
	// from the environment, else the gateway's own default.
	Socket string

	// Name is how `tickmux status` shows this client. The default is the program's.
	Name string

	// Monitor is for a client that only asks questions. It gets in when the gateway
	// has all the clients that it allows, and never waits for one that is away. Its streams fail.
	Monitor bool

	// Log is warned of what no error reports, such as simulated prices. The default is slog's.
	Log *slog.Logger

	// Dial, if set, replaces the system's dialer. It is given "unix" and Socket.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Client is a connection to a gateway. Its methods may run concurrently.
type Client struct {
	opts    Options
	stop    func()
	stopped chan struct{}
	wake    chan struct{} // the writer may have something to send

	replayed atomic.Int64 // a replay's now, as a market.Time; 0 with a live gateway
	waiting  atomic.Int32 // loops that are waiting for an event

	mu      sync.Mutex
	room    sync.Cond // the reader waits here for a full stream's consumer
	over    error     // ErrClosed or errReplayOver, once there will be no more connections
	streams []*Stream
	full    []*Stream // filled by the frame that is being handled
	routes  map[market.Symbol][]*member
	calls   map[int64]*call
	states  []Status // the latest of the gateway, then of each venue
	lastID  int64
	dropped int // events that lagging loops have lost, in all
	conn    connState
	hadReal bool // it has been served real prices, so it will take no simulated ones
}

// Open returns a Client at once. It connects in the background and keeps trying
// for as long as the gateway is down, which streams see as a Status.
func Open(opts Options) *Client {
	opts.Socket = cmp.Or(opts.Socket, os.Getenv("TICKMUX_SOCKET"), wire.DefaultSocket())
	opts.Name = cmp.Or(opts.Name, filepath.Base(os.Args[0]))
	opts.Log = cmp.Or(opts.Log, slog.Default())
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	ctx, stop := context.WithCancel(context.Background())
	c := &Client{
		opts: opts, stop: stop, stopped: make(chan struct{}), wake: make(chan struct{}, 1),
		routes: map[market.Symbol][]*member{}, calls: map[int64]*call{},
	}
	c.room.L = &c.mu
	go func() {
		defer close(c.stopped)
		c.keepConnected(ctx)
	}()
	return c
}

// Close ends the connection, and every stream and request with ErrClosed. The
// gateway goes on recording the client's symbols, for a day by default, so a
// program that restarts can resume with nothing lost.
func (c *Client) Close() {
	c.mu.Lock()
	c.finish(ErrClosed)
	c.mu.Unlock()
	c.stop()
	<-c.stopped
}

// finish ends everything for good. It and all other unexported methods that do
// not lock c.mu themselves need it held.
func (c *Client) finish(why error) {
	c.over = why
	c.failCalls(why)
	if errors.Is(why, errReplayOver) {
		c.endReplayedStreams()
	} else {
		c.endStreams(why)
	}
	c.room.Broadcast()
}

// setStatus tells every stream of a change of state.
func (c *Client) setStatus(status Status) {
	i := slices.IndexFunc(c.states, func(known Status) bool { return known.Venue == status.Venue })
	switch {
	case i < 0:
		c.states = append(c.states, status)
	case c.states[i] == status:
		return
	default:
		c.states[i] = status
	}
	for _, s := range c.streams {
		if len(s.buffer) < s.capacity()+bufferEvents {
			s.push(&Event{Kind: KindStatus, Status: &status})
		} else {
			s.park()
			s.drop()
		}
	}
}

// now is the gateway's time: this machine's, which it shares, or a replay's.
func (c *Client) now() market.Time {
	if replayed := c.replayed.Load(); replayed != 0 {
		return market.Time(replayed)
	}
	return market.TimeOf(time.Now())
}

// waitAtMost is cond.Wait with a limit.
func waitAtMost(cond *sync.Cond, limit time.Duration) {
	timer := time.AfterFunc(limit, func() {
		cond.L.Lock()
		defer cond.L.Unlock()
		cond.Broadcast()
	})
	defer timer.Stop()
	cond.Wait()
}

func (c *Client) nextID() int64 {
	c.lastID++
	return c.lastID
}

func (c *Client) wakeWriter() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
