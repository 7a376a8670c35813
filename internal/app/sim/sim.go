// Package sim runs the simulated venues on one listener, for `tickmux sim` and
// the demo. A gateway reaches them only through its settings, so it runs the
// same code as it does against the real ones.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	defaultInterval = 250 * time.Millisecond
	headerTimeout   = 10 * time.Second
)

// Options configure a Sim. Only Dir is required.
type Options struct {
	Dir    string // an existing folder for the token, secret and calendar files
	Listen string // a free loopback port if ""

	// Brokers are those that a gateway has an account with, in order of
	// preference. The first of all the brokers if nil.
	Brokers []string

	// These are as in simkit.Options. Interval is 250 ms if 0.
	Interval time.Duration
	Stocks   int
	Ticks    string
	Speed    float64
}

// Sim is the running venues.
type Sim struct {
	Venues map[string]simkit.Simulator // by driver
	India  simkit.Maker

	// Suggested is a few symbols that are worth watching.
	Suggested []market.Symbol

	brokers []string
	shared  simkit.Options
	ports   Ports
	server  *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Brokers returns the Indian brokers that have a simulator.
func Brokers() (names []string) {
	for _, d := range drivers.All {
		if d.Simulate != nil && d.Market.Name == venue.India.Name {
			names = append(names, d.Name)
		}
	}
	return names
}

// Start runs the venues until Close.
func Start(opts Options) (*Sim, error) {
	listener, err := net.Listen("tcp", cmp.Or(opts.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("starting the simulator: %w", err)
	}
	s, err := Serve(listener, reachable(listener), opts)
	if err != nil {
		listener.Close()
	}
	return s, err
}

func reachable(listener net.Listener) string {
	addr := *listener.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		addr.IP = net.IPv4(127, 0, 0, 1)
	}
	return addr.String()
}

// Serve is Start on any listener, which a gateway reaches at addr.
func Serve(listener net.Listener, addr string, opts Options) (*Sim, error) {
	if opts.Brokers == nil {
		opts.Brokers = Brokers()[:1]
	}
	for _, name := range opts.Brokers {
		if !slices.Contains(Brokers(), name) {
			return nil, fmt.Errorf("there is no broker %.40q: choose from %s", name, strings.Join(Brokers(), ", "))
		}
	}
	s := &Sim{Venues: map[string]simkit.Simulator{}, brokers: opts.Brokers, shared: simkit.Options{
		Addr: addr, Dir: opts.Dir, Interval: cmp.Or(opts.Interval, defaultInterval), Stocks: opts.Stocks, Ticks: opts.Ticks, Speed: opts.Speed,
	}}
	mux := http.NewServeMux()
	for _, d := range drivers.All {
		if d.Simulate == nil {
			continue
		}
		simulator, err := d.Simulate(s.shared)
		if err != nil {
			return nil, err
		}
		if maker, ok := simulator.(simkit.Maker); ok {
			s.India = maker
			s.shared.Exchange = maker.Exchange()
		}
		simulator.Mount(mux)
		s.Venues[d.Name] = simulator
		s.Suggested = append(s.Suggested, simulator.Suggested()...)
	}
	mux.Handle("/sim/", s.controls())
	s.server = &http.Server{Handler: mux, ReadHeaderTimeout: headerTimeout}

	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.running.Go(func() { _ = s.server.Serve(listener) }) // ends with Close
	for _, simulator := range s.Venues {
		s.running.Go(func() { simulator.Run(ctx) })
	}
	return s, nil
}

// Close stops the venues and waits for them. It leaves the files in Options.Dir.
func (s *Sim) Close() {
	_ = s.server.Close() // nothing is lost if the listener fails to close
	s.stop()
	s.running.Wait()
	s.ports.Release()
}

// URL returns the scheme and host of everything that is served.
func (s *Sim) URL() string { return "http://" + s.shared.Addr }

// Apply replaces every setting of every venue. One that has no simulator is off.
func (s *Sim) Apply(c *config.Config) {
	c.Simulated = true
	c.Prefer = s.brokers
	c.Venues = drivers.Default().Venues
	for name, simulator := range s.Venues {
		c.Venues[name] = simulator.Settings(slices.Contains(s.brokers, name))
	}
}

// Settings returns a settings file that has what Apply sets, a data folder and a
// socket inside Options.Dir, and a port that is kept free. So made-up prices
// reach neither a real recording nor a strategy that waits for a real gateway.
func (s *Sim) Settings() ([]byte, error) {
	listen, err := s.ports.Reserve()
	if err != nil {
		return nil, fmt.Errorf("choosing the gateway's port: %w", err)
	}
	var c config.Config
	s.Apply(&c)
	file := map[string]any{
		"simulated": c.Simulated, "prefer": c.Prefer, "data_dir": s.shared.File("data"), "socket": s.Socket(),
		"http": map[string]any{"listen": listen},
	}
	for name := range s.Venues {
		file[name] = c.Venues[name]
	}
	return toml.Marshal(file)
}

// Socket returns the gateway's socket in Settings.
func (s *Sim) Socket() config.Path { return s.shared.File("sim.sock") }
