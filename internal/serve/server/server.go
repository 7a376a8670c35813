// Package server runs client connections: the handshake, heartbeats, and a
// bounded queue each, so that no client can make another wait. What is served
// is up to a Handler.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/app/version"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// spareConns bounds the connections that have not said hello, and again
	// those that wait to read their bye. Past it the oldest is closed, so
	// neither kind can crowd out a real client.
	spareConns = 128

	// maxMonitors bounds the connections that only ask, and take no client's seat.
	maxMonitors = 64

	crowdedOut = "too many connections are waiting to say hello"

	disconnectsKept = 50
	acceptPause     = 100 * time.Millisecond
)

// Handler serves connections that have been welcomed.
type Handler interface {
	// Serve answers c.Requests and returns when they end.
	Serve(c *Conn)

	// Describe adds the handler's part to the stats.
	Describe(stats *wire.Stats)
}

// Options configure a Server. The first three are required.
type Options struct {
	MaxClients  int
	QueueFrames int // a client further behind than this is cut if it stops reading
	Log         *slog.Logger

	// Clients are told these in the welcome.
	Replay    bool // it waits for each client, so none is too slow
	Simulated bool
}

// Server serves one Handler over any number of listeners.
type Server struct {
	handler Handler
	opts    Options
	started time.Time

	mu          sync.Mutex
	lastID      uint64
	greeting    []*Conn // each list is oldest first
	clients     []*Conn
	monitors    []*Conn
	leaving     []*Conn
	disconnects []wire.Disconnect
	cuts        map[string]uint64
}

// New returns a Server of h.
func New(h Handler, opts Options) *Server {
	if opts.Replay {
		opts.QueueFrames = math.MaxInt32
	}
	return &Server{handler: h, opts: opts, started: time.Now(), cuts: map[string]uint64{}}
}

// Serve accepts connections until ctx ends, then closes l, says bye to each
// client and waits for them all.
func (s *Server) Serve(ctx context.Context, l net.Listener) {
	var conns sync.WaitGroup
	defer conns.Wait()
	conns.Go(func() {
		<-ctx.Done()
		l.Close()
	})
	for {
		nc, err := l.Accept()
		switch {
		case err == nil:
			conns.Go(func() { s.ServeConn(ctx, NewStream(nc), nil) })
		case ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return
		default: // such as running out of file descriptors, which passes
			s.opts.Log.Warn("cannot accept a connection", "err", err)
			time.Sleep(acceptPause)
		}
	}
}

// Stats describes the server and its handler.
func (s *Server) Stats() wire.Stats {
	s.mu.Lock()
	stats := wire.Stats{
		Server: version.Server(), Now: market.TimeOf(time.Now()), Started: market.TimeOf(s.started),
		Disconnects: slices.Clone(s.disconnects), Cuts: maps.Clone(s.cuts), QueueLimit: s.opts.QueueFrames,
	}
	for _, c := range s.clients {
		frames, bytes := c.out.backlog()
		client := wire.ClientStats{ID: c.id, Name: c.Name(), Since: c.since, Backlog: frames, BacklogBytes: bytes}
		c.signs.describe(&client, s.opts.QueueFrames)
		stats.Clients = append(stats.Clients, client)
	}
	s.mu.Unlock()
	stats.Simulated = s.opts.Simulated
	s.handler.Describe(&stats)
	return stats
}

func (s *Server) arrive(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c.id = s.lastID
	s.greeting = s.addSpare(s.greeting, c)
}

// admit makes c a client or a monitor, if there is room.
func (s *Server) admit(c *Conn, hello *wire.Hello) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.hello = wire.Hello{Name: fmt.Sprintf("%.100s", hello.Name), Monitor: hello.Monitor, Transient: hello.Transient, Steps: hello.Steps}
	switch {
	case !remove(&s.greeting, c):
		return errors.New(crowdedOut)
	case hello.Monitor && len(s.monitors) >= maxMonitors:
		return fmt.Errorf("the gateway has its %d monitors: close one", maxMonitors)
	case hello.Monitor:
		s.monitors = append(s.monitors, c)
	case len(s.clients) >= s.opts.MaxClients:
		return fmt.Errorf("the gateway has its %d clients: close one, or raise limits.max_clients", s.opts.MaxClients)
	default:
		s.clients = append(s.clients, c)
	}
	return nil
}

// depart frees c's place while it is given time to read why.
func (s *Server) depart(c *Conn, why ending) {
	s.mu.Lock()
	remove(&s.greeting, c)
	remove(&s.clients, c)
	remove(&s.monitors, c)
	name := c.Name()
	s.leaving = s.addSpare(s.leaving, c)
	if !why.routine {
		s.cuts[why.code]++
	}
	// A monitor that calls every second would soon be all that the list shows.
	if c.hasSubbed.Load() || !why.routine {
		record := wire.Disconnect{Name: name, At: market.TimeOf(time.Now()), Code: why.code, Reason: why.reason}
		s.disconnects = slices.Insert(s.disconnects[:min(len(s.disconnects), disconnectsKept-1)], 0, record)
	}
	s.mu.Unlock()
	if !why.routine && why.code != wire.CodeShutdown && why.code != wire.CodeEnd {
		s.opts.Log.Warn("client cut", "client", cmp.Or(name, "unnamed"), "code", why.code, "reason", why.reason)
	}
}

func (s *Server) forget(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	remove(&s.leaving, c)
}

func (s *Server) addSpare(list []*Conn, c *Conn) []*Conn {
	if len(list) >= max(spareConns, s.opts.MaxClients) {
		list[0].end(ending{code: wire.CodeFull, reason: crowdedOut, refusal: true})
		list[0].abandon()
		list = slices.Delete(list, 0, 1)
	}
	return append(list, c)
}

func remove(list *[]*Conn, c *Conn) bool {
	i := slices.Index(*list, c)
	if i >= 0 {
		*list = slices.Delete(*list, i, i+1)
	}
	return i >= 0
}
