package feed_test

import (
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/dhan"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/gemini"
	"github.com/tickmux/tickmux/internal/venue/kite"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// simulated is a real Venue and the controls of its simulator.
type simulated struct {
	feed.Venue
	symbols    []market.Symbol // three that it lists
	trade      func(symbol market.Symbol, price market.Decimal, size int64)
	setBid     func(symbol market.Symbol, bid market.Level)
	cut        func(refuse bool) // drops the socket
	accept     func()            // stops refusing
	subscribed func() []market.Symbol

	// slowPolls is a limit of one poll a second. They are then a little further apart, so
	// one may show the trades of two seconds.
	slowPolls bool
}

// serve serves h as the host "venue" of an in-memory network.
func serve(t *testing.T, h http.Handler) *http.Client {
	network := memnet.New()
	listener, err := network.Listen("venue:80")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: h}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() { _ = server.Close(); serving.Wait() })
	return network.HTTPClient()
}

// fyersRig is the FYERS venue, logged in to its simulator.
type fyersRig struct {
	*fyers.Venue
	sim       *fyersim.Venue
	tokenFile string
	settings  fyers.Settings
	env       venue.Env
}

func newFyers(t *testing.T, plan fyersim.Plan, instruments ...fyersim.Instrument) *fyersRig {
	dir := t.TempDir()
	f := &fyersRig{sim: fyersim.New(fyersim.Options{Plan: plan, Hours: fyersim.CashHours}), tokenFile: filepath.Join(dir, "token")}
	f.sim.List(instruments...)
	f.logIn(t)
	f.settings = fyers.Settings{
		AppID: fyersim.AppID, Plan: strings.ToLower(plan.Name), PublicURL: "http://venue",
		Broker: venue.Broker{
			TokenFile: config.Path(f.tokenFile), FeedURL: "ws://venue" + fyersim.FeedPath, APIURL: "http://venue",
		},
	}
	f.env = venue.Env{DataDir: dir, Client: serve(t, f.sim), Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	f.reopen(t)
	t.Cleanup(f.sim.Close)
	return f
}

// reopen replaces the Venue, as a restart with the present settings would.
func (f *fyersRig) reopen(t *testing.T) {
	var err error
	f.env.India, err = india.Open(india.Options{
		DataDir: f.env.DataDir, MastersURL: f.settings.PublicURL, CalendarFile: string(f.settings.CalendarFile),
		Client: f.env.Client, Now: f.env.Now, Log: f.env.Log,
	})
	if err != nil {
		t.Fatal(err)
	}
	f.Venue, err = fyers.New(f.settings, f.env)
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fyersRig) logIn(t *testing.T) {
	if err := os.WriteFile(f.tokenFile, []byte(f.sim.NewToken()+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func simulatedFyers(t *testing.T) simulated {
	f := newFyers(t, fyersim.Prime, fyersim.Sample(time.Now())...)
	return simulated{
		Venue:   f.Venue,
		symbols: []market.Symbol{"NSE.BAJAJ-AUTO-EQ", "NSE.M&M-EQ", "NSE.USDINR27JANFUT"},
		trade:   f.sim.Trade,
		setBid: func(symbol market.Symbol, bid market.Level) {
			f.sim.PushBook(market.Book{Symbol: symbol, Bids: []market.Level{bid}})
		},
		cut:    func(refuse bool) { f.sim.SetFaults(simkit.Faults{Refuse: refuse, Shuffle: true}); f.sim.Drop() },
		accept: func() { f.sim.SetFaults(simkit.Faults{Shuffle: true}) },
		subscribed: func() (symbols []market.Symbol) {
			for _, name := range f.sim.Subscribed() {
				symbols = append(symbols, market.Symbol(name))
			}
			return symbols
		},
	}
}

func simulatedGemini(t *testing.T) simulated {
	exchange := geminitest.New(geminitest.Options{})
	env := venue.Env{DataDir: t.TempDir(), Client: serve(t, exchange), Now: time.Now, Log: slog.New(slog.DiscardHandler)}
	venue, err := gemini.New(gemini.Settings{WSURL: "ws://venue", RESTURL: "http://venue"}, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(exchange.Close)
	return simulated{
		Venue:   venue,
		symbols: []market.Symbol{"GEMINI.BTCUSD", "GEMINI.ETHUSD", "GEMINI.SOLUSD"},
		trade: func(symbol market.Symbol, price market.Decimal, size int64) {
			exchange.Trade(symbol.Name(), market.Buy, price, market.Int(size))
		},
		setBid: func(symbol market.Symbol, bid market.Level) {
			exchange.SetLevels(symbol.Name(), []market.Level{bid}, nil)
		},
		cut: func(refuse bool) {
			if refuse {
				exchange.SetFaults(geminitest.Faults{ConnectStatus: http.StatusServiceUnavailable})
			}
			for _, conn := range exchange.Conns() {
				conn.Drop()
			}
		},
		accept: func() { exchange.SetFaults(geminitest.Faults{}) },
		subscribed: func() (symbols []market.Symbol) {
			for _, conn := range exchange.Conns() {
				for _, stream := range conn.Subscriptions() {
					if name, ok := strings.CutSuffix(stream, "@trade"); ok {
						symbols = append(symbols, market.Symbol("GEMINI."+strings.ToUpper(name)))
					}
				}
			}
			slices.Sort(symbols)
			return symbols
		},
	}
}

// eachVenue runs a test in fake time, in market hours, against each real venue.
func eachVenue(t *testing.T, test func(*testing.T, simulated, *rig)) {
	for name, simulate := range map[string]func(*testing.T) simulated{
		"fyers": simulatedFyers, "kite": simulatedBroker(kite.Driver), "dhan": simulatedBroker(dhan.Driver), "gemini": simulatedGemini,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sleepUntil(wednesday(11, 0))
				v := simulate(t)
				test(t, v, run(t, v.Venue, time.Now))
			})
		})
	}
}
