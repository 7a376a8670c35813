package faultsim

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	geminivenue "github.com/tickmux/tickmux/internal/venue/gemini"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

const socket = "gateway.sock"

// gateway is the product, through all its restarts.
type gateway struct {
	*day
	config config.Config
	log    *slog.Logger

	running              *daemon.Gateway // nil while it is down
	upstream, downstream *lines
	diskFull, crashing   atomic.Bool
	diskFailed           atomic.Bool // since the start

	losses map[market.Symbol][]series.Ends // where the disk stood at each end that lost data
}

func newGateway(d *day, verbose bool) *gateway {
	dir := d.TempDir()
	c := drivers.Default()
	c.Socket, c.DataDir, c.HTTP.Listen = socket, config.Path(filepath.Join(dir, "data")), ""
	c.Record = []market.Symbol{pinned}
	c.Limits.QueueFrames, c.Limits.Linger.Duration = 30, 20*time.Second
	c.Venues["gemini"] = &geminivenue.Settings{WSURL: "ws://gemini", RESTURL: "http://gemini"}
	broker := &fyers.Settings{
		AppID: fyersim.AppID, Plan: strings.ToLower(d.plan.Name), PublicURL: "http://fyers",
		Broker: venue.Broker{
			TokenFile: config.Path(d.venues.tokenFile), CalendarFile: config.Path(filepath.Join(dir, "calendar.toml")), MaxSymbols: d.plan.Symbols, PerMinute: d.plan.PerMinute, PerDay: d.plan.PerDay, FeedURL: "ws://fyers" + fyersim.FeedPath, APIURL: "http://fyers",
		},
	}
	c.Venues["fyers"] = broker
	must(d.T, os.WriteFile(string(broker.CalendarFile), d.calendarFile(), 0o600))
	g := &gateway{day: d, config: c, log: slog.New(slog.DiscardHandler), losses: map[market.Symbol][]series.Ends{}}
	if verbose {
		g.log = slog.New(slog.NewTextHandler(d.Output(), &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.String(a.Key, stamp(d.clock.now()))
			}
			return a
		}}))
	}
	return g
}

func (g *gateway) start() {
	if g.running != nil {
		return
	}
	listener, err := g.network.Listen(socket)
	must(g.T, err)
	upstream := new(lines)
	g.upstream, g.downstream = upstream, new(lines)
	g.crashing.Store(false)
	g.diskFailed.Store(false)
	g.running, err = daemon.Start(g.config, daemon.Options{
		Log: g.log, Now: g.clock.wall, Listener: lineListener{listener, g.downstream},
		Store: store.Options{MemoryMax: g.memoryMax, Fault: g.diskFault},
		Client: &http.Client{Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				time.Sleep(time.Millisecond) // as on a real network, the venue learns of an earlier close first
				return upstream.add(g.network.Dial(ctx, network, address))
			},
		}},
	})
	must(g.T, err)
}

func (g *gateway) diskFault(op, _ string) error {
	if g.crashing.Load() || g.diskFull.Load() && (op == "write" || op == "sync") {
		g.diskFailed.Store(true)
		return syscall.ENOSPC
	}
	return nil
}

// crash leaves the disk and the peers as a kill would: nothing more reaches them.
func (g *gateway) crash() {
	g.crashing.Store(true)
	g.upstream.kill()
	g.downstream.kill()
	g.stop()
}

func (g *gateway) stop() {
	if g.running == nil {
		return
	}
	stats := g.running.Stats()
	for code, n := range stats.Cuts {
		g.met[code] += n
	}
	for _, venue := range stats.Venues {
		g.met["set_aside"] += venue.SetAside
	}
	// The store turns away an entry whose end repeats, so only its count shows one.
	if dropped := stats.Recorder.Dropped; dropped > 0 && !g.diskFailed.Load() {
		g.Errorf("by %s the store had turned away %d entries, with a sound disk", stamp(g.clock.now()), dropped)
	}
	err := g.running.Stop()
	g.running = nil
	if err == nil {
		return
	}
	if !g.crashing.Load() && !g.diskFull.Load() {
		g.Errorf("stopping with a sound disk: %v", err)
	}
	for symbol, recording := range g.recordings() {
		_, ends := recording.State(symbol)
		g.losses[symbol] = append(g.losses[symbol], ends)
	}
}

// recordings opens what is on the disk.
func (g *gateway) recordings() map[market.Symbol]*store.Reader {
	open := func(provider string) *store.Reader {
		r, err := store.OpenReadOnly(string(g.config.DataDir), provider)
		must(g.T, err)
		for _, damage := range r.Damage() {
			g.Error(damage)
		}
		return r
	}
	fyers, gemini := open(store.Live.Of("fyers")), open(store.Live.Of("gemini"))
	readers := map[market.Symbol]*store.Reader{}
	for _, symbol := range symbols {
		if readers[symbol] = fyers; atGemini(symbol) {
			readers[symbol] = gemini
		}
	}
	return readers
}
