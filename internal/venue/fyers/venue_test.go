package fyers_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
	"github.com/tickmux/tickmux/market"
)

const (
	sbin   market.Symbol = "NSE.SBIN-EQ"
	tcs    market.Symbol = "NSE.TCS-EQ"
	nifty  market.Symbol = "NSE.NIFTY50-INDEX"
	future market.Symbol = "NSE.NIFTY27JANFUT"
	dollar market.Symbol = "NSE.USDINR27JANFUT"

	quotes = feed.Bars | feed.Quotes | feed.Ticks
)

// start is a Wednesday, in session.
var start = time.Date(2026, time.December, 23, 11, 32, 20, 0, calendar.IST())

// rig is a Venue that is logged in to a simulator and has looked up its symbols.
type rig struct {
	*fyers.Venue
	t        *testing.T
	sim      *fyersim.Venue
	settings fyers.Settings
	env      venue.Env
	symbols  []market.Symbol
	canned   http.HandlerFunc // if set, answers in the simulator's place
}

func newRig(t *testing.T, plan fyersim.Plan, now func() time.Time, serve func(http.Handler) (url string, client *http.Client)) *rig {
	r := &rig{t: t, sim: fyersim.New(fyersim.Options{Plan: plan, Hours: fyersim.CashHours, Now: now})}
	url, client := serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.canned != nil {
			r.canned(w, request)
		} else {
			r.sim.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(r.sim.Close)
	dir := t.TempDir()
	r.settings = fyers.Settings{
		AppID: fyersim.AppID, Plan: strings.ToLower(plan.Name), PublicURL: url,
		Broker: venue.Broker{
			TokenFile: config.Path(filepath.Join(dir, "token")), FeedURL: "ws" + strings.TrimPrefix(url, "http") + fyersim.FeedPath, APIURL: url,
		},
	}
	r.env = venue.Env{DataDir: dir, Client: rest.Identified(client), Now: now, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	r.writeToken(r.sim.Token())
	for _, in := range fyersim.Sample(start) {
		r.sim.List(in)
		r.symbols = append(r.symbols, in.Symbol)
	}
	r.restart()
	return r
}

// restart replaces the Venue, as a restart with the present settings would.
func (r *rig) restart() {
	var err error
	r.env.India, err = india.Open(india.Options{
		DataDir: r.env.DataDir, MastersURL: r.settings.PublicURL, CalendarFile: string(r.settings.CalendarFile),
		Client: r.env.Client, Now: r.env.Now, Log: r.env.Log,
	})
	if err != nil {
		r.t.Fatal(err)
	}
	r.Venue, err = fyers.New(r.settings, r.env)
	if err != nil {
		r.t.Fatal(err)
	}
	for _, symbol := range r.symbols {
		if _, err := r.Lookup(r.t.Context(), symbol); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *rig) writeToken(text string) {
	if err := os.WriteFile(string(r.settings.TokenFile), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// overTCP returns a rig on real sockets, whose wall clock stands at start.
func overTCP(t *testing.T) *rig {
	return newRig(t, fyersim.Prime, func() time.Time { return start }, func(h http.Handler) (string, *http.Client) {
		server := httptest.NewServer(h)
		t.Cleanup(server.Close)
		return server.URL, server.Client()
	})
}

// inFakeTime runs test with a rig whose clock runs from start.
func inFakeTime(t *testing.T, plan fyersim.Plan, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(start))
		test(t, newRig(t, plan, time.Now, func(h http.Handler) (string, *http.Client) {
			network := memnet.New()
			listener, err := network.Listen("fyers:80")
			if err != nil {
				t.Fatal(err)
			}
			server := &http.Server{Handler: h}
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(func() { server.Close() })
			return "http://fyers", network.HTTPClient()
		}))
	})
}

func price(text string) market.Optional { return market.Some(market.MustDecimal(text)) }

func TestLookup(t *testing.T) {
	r := overTCP(t)
	var venue feed.Venue = r.Venue
	for symbol, want := range map[market.Symbol]feed.Channels{"NSE.M&M-EQ": quotes | feed.Books, future: quotes | feed.Books, nifty: quotes} {
		if in, err := venue.Lookup(t.Context(), symbol); in.Symbol != symbol || in.Channels != want || err != nil {
			t.Errorf("got %+v, %v, want %s with channels %b", in, err, symbol, want)
		}
	}
	_, err := venue.Lookup(t.Context(), "NSE.RELAINCE-EQ")
	if refusal, ok := errors.AsType[*feed.Refusal](err); !ok || refusal.Code != feed.Unknown || !strings.Contains(refusal.Reason, "NSE.RELIANCE-EQ?") {
		t.Errorf("a misspelt symbol gave %v", err)
	}
	if found, err := venue.Search(t.Context(), "mahindra", 5); len(found) != 1 || found[0].Symbol != "NSE.M&M-EQ" || err != nil {
		t.Errorf("search gave %v, %v", found, err)
	}
	if stats := r.sim.Stats(); stats.Dials != 0 || stats.Calls["NSE_CM.csv"] != 1 {
		t.Errorf("looking up cost %+v", stats)
	}
}

func TestSettingsOverrideThePlan(t *testing.T) {
	r := overTCP(t)
	r.settings.MaxSymbols = 1
	r.settings.PerMinute = 3
	r.restart()
	want := quota.Limits{PerSecond: fyersim.Prime.PerSecond, PerMinute: 3, PerDay: fyersim.Prime.PerDay}
	if traits := r.Traits(); traits.Capacity != 1 || traits.Budget.Limits() != want {
		t.Errorf("got %d symbols and %+v", traits.Capacity, traits.Budget.Limits())
	}
}

// connection is a running Stream.
type connection struct {
	t       *testing.T
	changes chan []feed.Interest
	ticks   chan feed.Tick
	books   chan market.Book
	losses  chan feed.Loss
	ended   chan error
	close   func()
}

func (r *rig) connect(channels feed.Channels, symbols ...market.Symbol) *connection {
	ctx, cancel := context.WithCancel(r.t.Context())
	stopped := make(chan struct{})
	c := &connection{
		r.t, make(chan []feed.Interest, 1), make(chan feed.Tick, 4096), make(chan market.Book, 64), make(chan feed.Loss, 64), make(chan error, 1),
		func() { cancel(); <-stopped },
	}
	r.t.Cleanup(c.close)
	c.want(channels, symbols...)
	go func() {
		defer close(stopped)
		c.ended <- r.Stream(ctx, c.changes, func(u *feed.Update) {
			sendAll(c.ticks, u.Ticks)
			sendAll(c.books, u.Books)
			sendAll(c.losses, u.Losses)
		})
	}()
	return c
}

func (c *connection) want(channels feed.Channels, symbols ...market.Symbol) {
	var interests []feed.Interest
	for _, symbol := range symbols {
		interests = append(interests, feed.Interest{Symbol: symbol, Channels: channels})
	}
	c.changes <- interests
}

func sendAll[T any](to chan<- T, values []T) {
	for _, value := range values {
		to <- value
	}
}

func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(2 * time.Minute):
		t.Fatalf("no %T came", value)
	}
	return value
}
