// Package daemon puts a gateway together from its settings, and owns the order
// in which the parts start and stop.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/tickmux/tickmux/internal/app/alerts"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/cluster"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/web"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
)

// Options are what a gateway takes from its surroundings. Only Log is required.
type Options struct {
	Log *slog.Logger

	// OpenDashboard generates no token, for a gateway with nothing to hide.
	OpenDashboard bool

	// These let a test replace the network, the clock and the disk.
	Listener net.Listener // in place of the Unix socket
	Client   *http.Client
	Now      func() time.Time
	Store    store.Options // its Fault and MemoryMax

	// ExactWaits leaves the jitter out of the waits after failures, so that a seeded day repeats.
	ExactWaits bool
}

// Gateway is a running gateway.
type Gateway struct {
	*server.Server
	Dashboard string // its URL, or "" if there is none
	Link      string // Dashboard with the token, so never to be logged

	config.Config
	Options
	now func() time.Time // Now, or else the machine's clock

	ownSocket *server.UnixListener // nil if it was given its Listener

	// Stop ends these in this order.
	feeding  stage
	closers  []func() error // from the last to the first
	serving  stage
	stopOnce func() error
}

// stage is goroutines that stop together.
type stage struct {
	ctx    context.Context
	cancel func()
	parts  sync.WaitGroup
}

func (s *stage) begin() { s.ctx, s.cancel = context.WithCancel(context.Background()) }

func (s *stage) end() {
	s.cancel()
	s.parts.Wait()
}

// gcPercent is how far the heap grows between collections. Go's 100 would double
// the memory of a gateway, which holds much and makes little garbage.
const gcPercent = 25

// TuneGC sets the garbage collector of a process that is a gateway, unless GOGC does.
func TuneGC() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
}

// Start returns once the gateway accepts clients.
func Start(c config.Config, opts Options) (*Gateway, error) {
	g := &Gateway{Config: c, Options: opts, now: opts.Now}
	if opts.Now == nil {
		g.now = time.Now
	}
	g.feeding.begin()
	g.serving.begin()
	g.stopOnce = sync.OnceValue(g.stop)
	if err := g.start(); err != nil {
		if g.Listener != nil {
			g.Listener.Close()
		}
		return nil, errors.Join(err, g.Stop())
	}
	return g, nil
}

// Stop closes the open bars, makes the recording whole on disk, and only then
// says bye to the clients. It may be called more than once.
func (g *Gateway) Stop() error { return g.stopOnce() }

func (g *Gateway) stop() (err error) {
	g.feeding.end()
	for _, closer := range slices.Backward(g.closers) {
		err = errors.Join(err, closer())
	}
	g.serving.end()
	return err
}

// start runs nothing until all that can fail has been done.
func (g *Gateway) start() error {
	site, err := g.newSite()
	if err != nil {
		return err
	}
	phone, err := alerts.NewEndpoint(g.Config, g.Client)
	if err != nil && !errors.Is(err, alerts.ErrOff) {
		return err
	}
	if g.Listener == nil {
		g.ownSocket, err = server.ListenUnix(string(g.Socket))
		if err != nil {
			return err
		}
		g.Listener = g.ownSocket
	}
	opts := hub.Options{
		InboxBars: g.Limits.InboxBars, QuoteInterval: g.Limits.QuoteInterval.Duration, Linger: g.Limits.Linger.Duration,
		Pinned: g.Record, Log: g.Log, Now: g.now,
	}
	simulated := g.Origin() != config.Real
	var upstreams []hub.Upstream
	var source *cluster.Source
	if g.NATS.URL != "" {
		nc, err := cluster.Connect(g.NATS, g.Log)
		if err != nil {
			return err
		}
		g.closers = append(g.closers, func() error {
			nc.Close()
			return nil
		})
		if g.IsEdge() {
			upstreams = edgeUpstreams(nc, g.Log)
		} else {
			source = cluster.NewSource(nc, g.Log)
			source.Simulated = simulated
			opts.Edges = source
		}
	}
	if !g.IsEdge() {
		recording, err := g.openStore()
		if err != nil {
			return err
		}
		opts.Absentees = g.readAbsentees()
		opts.Recorder = func() *wire.RecorderStats { return new(recording.Health()) }
		upstreams, err = g.venueUpstreams(recording)
		if err != nil {
			return err
		}
	}

	h := hub.New(upstreams, opts)
	g.Server = server.New(h, server.Options{
		MaxClients: g.Limits.MaxClients, QueueFrames: g.Limits.QueueFrames, Log: g.Log, Simulated: simulated,
	})
	drained, onDrained := context.WithCancel(context.Background())
	g.feeding.parts.Go(func() {
		defer onDrained()
		h.Run(g.feeding.ctx)
	})
	if !g.IsEdge() {
		g.feeding.parts.Go(func() { g.keepAbsentees(drained, h) })
	}
	if source != nil {
		g.feeding.parts.Go(func() { source.Run(drained, h, upstreams) })
	}
	if phone != nil {
		g.feeding.parts.Go(func() { alerts.Run(g.feeding.ctx, phone, g.Stats, g.Log) })
	}
	if site != nil {
		g.serveSite(site, h)
	}
	if g.ownSocket != nil {
		g.keepBeside(linkFile(g.Socket), []byte(g.Link), "`tickmux status` cannot be given the dashboard's link")
		g.shareVenues()
	}
	g.serving.parts.Go(func() { g.Serve(g.serving.ctx, g.Listener) })
	return nil
}

// newSite returns nil if the HTTP listener is off.
func (g *Gateway) newSite() (*web.Site, error) {
	if g.HTTP.Listen == "" {
		return nil, nil
	}
	site, err := web.New(g.HTTP, g.Log)
	if err != nil || g.OpenDashboard {
		return site, err
	}
	return site, site.GenerateToken(g.GeneratedTokenFile())
}

func (g *Gateway) openStore() (*store.Store, error) {
	dir := string(g.DataDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "gateway.lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another gateway is already recording into %s: stop it, or choose another folder with --data-dir", dir))
	}
	g.closers = append(g.closers, lock.Unlock)
	opts := g.Options.Store
	opts.Quotes = g.Config.Store.Quotes
	opts.Retention = g.Config.Store.Retention.Duration
	opts.Log = g.Log
	opts.Now = g.now
	recording, err := store.Open(dir, opts)
	if err == nil {
		g.closers = append(g.closers, recording.Close)
	}
	return recording, err
}

// serveSite carries on without a port that is taken: strategies do not need it.
func (g *Gateway) serveSite(site *web.Site, h *hub.Hub) {
	l, err := net.Listen("tcp", g.HTTP.Listen)
	if err != nil {
		g.Log.Warn("no dashboard, metrics or WebSocket: free the port or change http.listen; the socket is served as usual", "err", err)
		return
	}
	g.Dashboard = site.URL(l)
	g.Link = site.Link(l)
	g.serving.parts.Go(func() { site.Serve(g.serving.ctx, l, g.Server, h) })
}
