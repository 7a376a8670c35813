package faultsim

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/daemon"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

const (
	socket       = "gateway.sock"
	calendarFile = "calendar.toml" // beside the settings
)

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
	downs  []downtime
}

// downtime is from a stop of the gateway to its next start.
type downtime struct {
	from, to market.Time
	crashed  bool
}

func (d *day) settings() string {
	text := `
data_dir = "data"
http.listen = ""
limits = { queue_frames = 30, linger = "20s" }
`
	if d.taped {
		text += "store.quotes = true\n"
	} else {
		text += fmt.Sprintf("record = [%q]\n", pinned)
	}
	for _, v := range d.venues {
		text += fmt.Sprintf("[%s]\n%s", v.name, v.settings())
	}
	if !slices.Contains(d.rows, fyersRow) {
		text += fmt.Sprintf("[fyers]\npublic_url = \"http://%s\"\n", d.rows[0].name)
	}
	return text
}

func newGateway(d *day) *gateway {
	file := filepath.Join(d.dir, "config.toml")
	must(d.T, os.WriteFile(file, []byte(d.settings()), 0o600))
	must(d.T, os.WriteFile(filepath.Join(d.dir, calendarFile), d.calendar(), 0o600))
	c, err := drivers.Load(file)
	must(d.T, err)
	g := &gateway{day: d, config: c, log: slog.New(slog.DiscardHandler), losses: map[market.Symbol][]series.Ends{}}
	if oneDay() {
		d.Log(d.settings())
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
	if len(g.downs) > 0 {
		g.downs[len(g.downs)-1].to = g.clock.now()
	}
	listener, err := g.network.Listen(socket)
	must(g.T, err)
	upstream := new(lines)
	g.upstream = upstream
	g.downstream = new(lines)
	g.crashing.Store(false)
	g.diskFailed.Store(false)
	g.running, err = daemon.Start(g.config, daemon.Options{
		ExactWaits: true,
		Log:        g.log, Now: g.clock.wall, Listener: lineListener{listener, g.downstream},
		Store: store.Options{MemoryMax: g.memoryMax, Fault: g.diskFault},
		Client: &http.Client{Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := upstream.add(g.network.Dial(ctx, network, address))
				if err == nil {
					conn.(*memnet.Conn).SpaceReads()
				}
				return conn, err
			},
		}},
	})
	must(g.T, err)
	g.pause()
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
	g.downs = append(g.downs, downtime{from: g.clock.now(), to: store.Forever, crashed: g.crashing.Load()})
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
	g.pause()
	if err == nil {
		return
	}
	if !g.crashing.Load() && !g.diskFull.Load() {
		g.Errorf("stopping with a sound disk: %v", err)
	}
	recording := g.recording()
	for _, symbol := range symbols {
		_, ends := recording.State(symbol)
		g.losses[symbol] = append(g.losses[symbol], ends)
	}
}

// recording opens what is on the disk of the live providers.
func (g *gateway) recording() store.Merged {
	all, err := store.OpenAll(string(g.config.DataDir))
	must(g.T, err)
	for _, damage := range all.Damage() {
		g.Error(damage)
	}
	return all.Only(store.Live)
}
