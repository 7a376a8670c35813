// Package brokertest joins a broker's driver to its simulator over an in-memory network.
// Use it inside a testing/synctest bubble.
package brokertest

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// Simulator is one that has a simkit.Relay.
type Simulator interface {
	simkit.Simulator
	simkit.Faulty
	Token() string
	Conns() []*simkit.Conn
	Subscribed() []market.Symbol
	Stats() simkit.Stats
}

// Venue is all that a broker's driver can do.
type Venue interface {
	feed.Poller
	feed.CandleVenue
	feed.HoursVenue
}

// Rig is a broker that is logged in to its simulator.
type Rig struct {
	Venue
	Sim      Simulator
	Exchange *fyersim.Venue // with the hours of stocks
	Mux      *http.ServeMux // where a more exact pattern overrides the simulator's answer

	Settings venue.Settings
	Broker   *venue.Broker // within Settings
	Env      venue.Env

	t   *testing.T
	log lockedBuffer
}

// Run runs a test in fake time, from 11:00 on an ordinary trading day, with the sample
// market listed and trading.
func Run(t *testing.T, driver venue.Driver, test func(*testing.T, *Rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.December, 23, 11, 0, 0, 0, simkit.IST)))
		r := New(t, driver, fyersim.Sample(time.Now())...)
		r.Exchange.NewMarket().Step()
		test(t, r)
	})
}

// New lists the instruments, and opens the driver's venue.
func New(t *testing.T, driver venue.Driver, instruments ...fyersim.Instrument) *Rig {
	r := &Rig{t: t, Exchange: fyersim.New(fyersim.Options{Hours: fyersim.CashHours}), Mux: http.NewServeMux()}
	r.Exchange.List(instruments...)
	simulator, err := driver.Simulate(simkit.Options{Addr: "venue", Dir: t.TempDir(), Exchange: r.Exchange})
	check(r.t, err)
	r.Sim = simulator.(Simulator)
	r.Sim.Mount(r.Mux)
	r.Mux.Handle("/", r.Exchange)

	network := memnet.New()
	listener, err := network.Listen("venue:80")
	check(r.t, err)
	server := &http.Server{Handler: r.Mux}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = server.Serve(listener) })
	running.Go(func() { r.Sim.Run(ctx) })
	t.Cleanup(func() {
		_ = server.Close()
		stop()
		running.Wait()
	})

	r.Settings = r.Sim.Settings(true).(venue.Settings)
	r.Broker = r.Settings.(interface{ Common() *venue.Broker }).Common()
	r.Env = venue.Env{DataDir: t.TempDir(), Client: network.HTTPClient(), Now: time.Now, Log: slog.New(slog.NewTextHandler(&r.log, nil))}
	r.Env.India, err = india.Open(india.Options{DataDir: r.Env.DataDir, MastersURL: "http://venue", Client: r.Env.Client, Now: time.Now, Log: r.Env.Log})
	check(r.t, err)
	r.Reopen()
	return r
}

// Reopen replaces the Venue with one made from the Settings as they are now.
func (r *Rig) Reopen() {
	opened, err := r.Settings.Open(r.Env)
	check(r.t, err)
	r.Venue = opened.(Venue)
}

// MustLookUp fails the test unless every symbol is served.
func (r *Rig) MustLookUp(symbols ...market.Symbol) {
	r.t.Helper()
	for _, symbol := range symbols {
		_, err := r.Lookup(r.t.Context(), symbol)
		check(r.t, err)
	}
}

// WriteToken replaces the token file's text.
func (r *Rig) WriteToken(text string) {
	check(r.t, os.WriteFile(string(r.Broker.TokenFile), []byte(text), 0o600))
}

// TokenText returns the token file's text.
func (r *Rig) TokenText() string {
	text, err := os.ReadFile(string(r.Broker.TokenFile))
	check(r.t, err)
	return strings.TrimSpace(string(text))
}

// LogIn runs `tickmux login` with input to paste, and returns what it printed.
func (r *Rig) LogIn(input io.Reader, force bool) (string, error) {
	var printed bytes.Buffer
	err := r.Settings.(venue.Login).LogIn(r.t.Context(), r.Env, login.Terminal{In: input, Out: &printed, Err: &printed, Force: force})
	return printed.String(), err
}

// Answer has every request that matches an http.ServeMux pattern get this reply.
func (r *Rig) Answer(pattern string, status int, body string) {
	r.Mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	})
}

// Logged returns all that the venue has logged.
func (r *Rig) Logged() string {
	r.log.mu.Lock()
	defer r.log.mu.Unlock()
	return r.log.text.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}
