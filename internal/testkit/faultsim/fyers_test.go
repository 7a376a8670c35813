package faultsim

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

var fyersRow = &row{name: "fyers", symbols: indianSymbols, open: openFyers, faults: brokerFaults}

type fyers struct {
	*broker
	http.Handler
	plan fyersim.Plan
}

func openFyers(d *day) simulator {
	dice := newDice(d.seed, "fyers")
	plan := pick(dice, fyersim.Standard, fyersim.Prime)
	// The limits shrink with the day, so that they are reached. Every symbol and
	// its book just fit.
	plan.Symbols = 2 * len(indianSymbols)
	plan.PerMinute /= 5
	plan.PerDay /= pick(dice, 1, 100)
	b := newBroker(d, "fyers", fyersim.Options{Plan: plan, TokenLife: d.tokenLife})
	b.Faulty = b.exchange
	return &fyers{broker: b, Handler: b.exchange, plan: plan}
}

func (f *fyers) settings() string {
	return f.commonSettings() + fmt.Sprintf(`app_id = %q
plan = %q
max_symbols = %d
per_minute = %d
per_day = %d
feed_url = "ws://fyers%s"
api_url = "http://fyers"
public_url = "http://fyers"
`, fyersim.AppID, strings.ToLower(f.plan.Name), f.plan.Symbols, f.plan.PerMinute, f.plan.PerDay, fyersim.FeedPath)
}

func (f *fyers) garble(symbol market.Symbol, field fyersim.Field, value int32) {
	f.exchange.Garble(symbol, field, value)
}

func (f *fyers) subscribed() []string { return f.exchange.Subscribed() }
func (f *fyers) connections() int     { return f.exchange.Stats().Connections }
func (f *fyers) Close()               { f.exchange.Close() }

func (f *fyers) breach() error {
	if stats := f.exchange.Stats(); stats.Breaches > 0 || stats.OverCap > 0 {
		return fmt.Errorf("%d calls were over its rate limits, and %d symbols over its cap", stats.Breaches, stats.OverCap)
	}
	return nil
}
