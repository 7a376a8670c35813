package fyers_test

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/tickmux/tickmux/internal/app/version"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/market"
)

func TestOnlyPlainStatusesOfTheNormalMarketCount(t *testing.T) {
	r := overTCP(t)
	r.answer(200, `{"s":"ok","marketStatus":[
		{"exchange":10,"segment":10,"market_type":"AUCTION","status":"CLOSE"},
		{"exchange":10,"segment":10,"market_type":"NORMAL","status":"OPEN"},
		{"exchange":10,"segment":11,"market_type":"NORMAL","status":"PREOPEN_CLOSED"},
		{"exchange":"BSE","segment":null,"market_type":"NORMAL","status":7},
		{"exchange":11,"segment":20,"market_type":"NORMAL","status":"CLOSED"}]}`)
	want := map[feed.ExchangeSegment]bool{{Exchange: "NSE", Segment: calendar.Cash}: true, {Exchange: "MCX", Segment: calendar.Commodity}: false}
	if got, err := r.MarketStatus(t.Context()); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestHoursAreThoseOfMostRowsOrOfTheProduct(t *testing.T) {
	r := overTCP(t)
	r.canned = func(w http.ResponseWriter, request *http.Request) {
		for _, row := range map[string][][3]string{
			"NSE_CM.csv": {{"1010000000001", "0100-0200", "NSE:ODD-EQ"}, {"1010000000002", "0915-1535", "NSE:A-EQ"}, {"1010000000003", "0915-1535", "NSE:B-EQ"}},
			"MCX_COM.csv": {
				{"1120270129001", "0900-1800", "MCX:CARDAMOM27JANFUT"}, {"1120270129002", "0900-2330", "MCX:GOLD27JANFUT"},
				{"1120270129003", "0000-0000", "MCX:ZINC27JANFUT"},
			},
		}[filepath.Base(request.URL.Path)] {
			fmt.Fprintf(w, "%s,,0,1,0.1,,%s|1815-1915:,2026-12-23,,%s,,,,,,,,\n", row[0], row[1], row[2])
		}
	}
	r.env.DataDir = t.TempDir()
	want := map[market.Symbol]string{
		"NSE.ODD-EQ": "09:15-15:35", "MCX.CARDAMOM27JANFUT": "09:00-18:00", "MCX.GOLD27JANFUT": "09:00-23:30", "MCX.ZINC27JANFUT": "09:00-23:55",
	}
	check := func(when string) {
		for symbol, hours := range want {
			if got := r.Traits().Calendar.For(symbol).Hours(market.TimeOf(start)).String(); got != hours {
				t.Errorf("%s, %s has %s, want %s", when, symbol, got, hours)
			}
		}
	}
	r.symbols = slices.Collect(maps.Keys(want))
	r.restart()
	check("after the download")

	if err := os.WriteFile(filepath.Join(r.env.DataDir, "fyers", "hours.json"), []byte("[{"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.canned = http.NotFound
	r.restart()
	check("from the cached masters, with the saved hours damaged")
}

func TestEveryRequestNamesTickmux(t *testing.T) {
	r := overTCP(t)
	var mu sync.Mutex
	agents := map[string]string{}
	r.canned = func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		agents[request.URL.Path] = request.UserAgent()
		if request.URL.Path == "/api/v3/generate-authcode" {
			r.sim.ServeHTTP(w, request)
		} else {
			http.NotFound(w, request)
		}
	}
	_, _ = r.poll(sbin)
	_, _ = r.Lookup(t.Context(), "NSE.GOLD27JANFUT")
	_ = r.Stream(t.Context(), nil, nil)
	_ = r.logIn(login.Terminal{Force: true})

	mu.Lock()
	defer mu.Unlock()
	for _, path := range []string{"/data/quotes", "/sym_details/NSE_COM.csv", fyersim.FeedPath, "/api/v3/validate-authcode"} {
		if agents[path] != "tickmux/"+version.Number {
			t.Errorf("%s came from %q", path, agents[path])
		}
	}
}
