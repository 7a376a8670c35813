package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/venue/fyers"
)

// product is a workload of `tickmux serve` as it is shipped, fed by the
// simulated FYERS. Each client holds its symbols on bar and on tick.
type product struct {
	name, title string
	share       int // it has one in so many of the symbols
	clients     int
	load        load
}

// load is what trades, and who holds it.
type load uint8

const (
	allSymbols load = iota
	fifthEach       // each client holds a random fifth, with the default queue
	noTrades
)

var products = []product{
	{name: "full", title: "5,000 symbols, 64 clients", share: 1, clients: 64},
	{name: "full-fifth", title: "5,000 symbols, 64 clients on a fifth each", share: 1, clients: 64, load: fifthEach},
	{name: "small", title: "100 symbols, 64 clients", share: 50, clients: 64},
	{name: "idle", title: "No client", share: 50, load: noTrades},
}

// longQueue allows for a hiccup of the machine: to a client of every symbol, the
// default is under a second.
const longQueue = "\n[limits]\nqueue_frames = 200000\n"

const memorySamples = 90 // in a run

func (p product) run(ctx context.Context, o options, dir string) (figures, error) {
	symbols := o.symbols / p.share
	venues, err := sim.Start(sim.Options{Dir: dir, Stocks: symbols, Interval: 1000 * time.Hour}) // only our ticks move it
	if err != nil {
		return nil, err
	}
	defer venues.Close()
	socket, profile := filepath.Join(dir, "md.sock"), o.profilePrefix(p.name)
	gateway, err := p.start(ctx, venues, o, socket, profile)
	if err != nil {
		return nil, err
	}
	length := o.short
	if p.share == 1 {
		length = o.long
	}
	m := newTicker(newAudience(ctx), venues.India.(*fyers.Simulator).Venue, symbols, p.load == noTrades, length)
	var found figures
	err = m.open(endpoint{dialect: framed{ticks: true}, network: "unix", address: socket}, p.clients, p.load == fifthEach)
	if err == nil {
		found, err = measureProduct(gateway, m, o.warmUp, length)
	}
	if err == nil {
		err = cmp.Or(gateway.askForHeapProfile(ctx, profile), checkStats(ctx, socket))
	}
	return found, gateway.stop(cmp.Or(m.leave(), err))
}

func (p product) start(ctx context.Context, venues *sim.Sim, o options, socket, profile string) (*process, error) {
	settings, err := venues.Settings()
	if err != nil {
		return nil, err
	}
	if p.load != fifthEach {
		settings = append(settings, longQueue...)
	}
	file := filepath.Join(filepath.Dir(socket), "config.toml")
	if err := os.WriteFile(file, settings, 0o600); err != nil {
		return nil, err
	}
	args := []string{"serve", "--config", file, "--socket", socket}
	if profile != "" {
		return startRole(ctx, cliRole, "", profile, args...)
	}
	return start(ctx, nil, o.binary(), args...)
}

// buildProduct builds the tickmux command, unless that has been done.
func buildProduct(ctx context.Context, binary string) error {
	if _, err := os.Stat(binary); err == nil {
		return nil
	}
	_, err := runAtRoot(ctx, "go", "build", "-o", binary, "./cmd/tickmux")
	return err
}

func measureProduct(gateway *process, m *ticker, warmUp, length time.Duration) (figures, error) {
	if err := m.play(warmUp, false); err != nil {
		return nil, err
	}
	var resident []float64
	began, before := time.Now(), m.played()
	cpu, err := gateway.cpuDuring(func() error {
		for range memorySamples {
			played := m.play(length/memorySamples, true)
			now, err := gateway.megabytes("VmRSS")
			if err := cmp.Or(played, err); err != nil {
				return err
			}
			resident = append(resident, now)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	found := figures{
		core:       100 * float64(cpu) / float64(time.Since(began)),
		middlePeak: slices.Max(resident[memorySamples/3 : 2*memorySamples/3]),
		lastPeak:   slices.Max(resident[2*memorySamples/3:]),
	}
	if !m.quiet { // it is under four if the machine could not keep up
		found[tickRate] = float64(m.played()-before) / float64(beat*beatsPerRound) / time.Since(began).Seconds()
	}
	took, err := m.settle()
	if err != nil {
		return nil, err
	}
	if len(took) > 0 {
		found[latencyP50] = quantile(took, 0.5)
		found[latencyP99] = quantile(took, 0.99)
	}
	found[peak], err = gateway.megabytes("VmHWM")
	return found, err
}

// checkStats fails a run in which the gateway saved itself work.
func checkStats(ctx context.Context, socket string) error {
	c := client.Open(client.Options{Socket: socket, Monitor: true})
	defer c.Close()
	stats, err := c.Stats(ctx)
	if err != nil {
		return err
	}
	for _, v := range stats.Venues {
		if v.Overflow > 0 || v.Reconnects > 0 {
			return fmt.Errorf("%s dropped %d messages and reconnected %d times", v.Venue, v.Overflow, v.Reconnects)
		}
	}
	return checkRecorder(*stats.Recorder)
}

func checkRecorder(health wire.RecorderStats) error {
	if health.Dropped > 0 || health.Error != "" {
		return fmt.Errorf("the recording is not whole: %+v", health)
	}
	return nil
}
