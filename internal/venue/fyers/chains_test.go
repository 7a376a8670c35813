package fyers_test

import (
	"log/slog"
	"math"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

// The simulator prices its chains with code of its own, so it checks the model too.
func TestSimulatedChainsFollowTheirIndexWithASmile(t *testing.T) {
	now := start
	clock := func() time.Time { return now }
	sim := fyersim.New(fyersim.Options{Now: clock})
	sim.List(fyersim.WithChains(now)...)
	trading := sim.NewMarket()
	server := httptest.NewServer(sim)
	defer server.Close()
	m, err := india.Open(india.Options{DataDir: t.TempDir(), MastersURL: server.URL, Client: server.Client(), Now: clock, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}

	for index, atTheMoney := range map[market.Symbol]float64{nifty: 12, "NSE.NIFTYBANK-INDEX": 14} {
		list, err := m.Instruments(t.Context(), index)
		if err != nil {
			t.Fatal(err)
		}
		var dates []string
		for _, expiry := range list.Expiries() {
			dates = append(dates, instrument.Date(expiry)[5:])
		}
		if got := strings.Join(dates, " "); got != "12-29 01-05 01-12 01-19 01-26 02-23" || len(list.OfKind(instrument.Future)) != 3 {
			t.Errorf("%s has the expiries %s and the futures %v", index, got, list.OfKind(instrument.Future))
		}
		w, err := chain.NewWindow(list, chain.Request{Symbol: index, Strikes: 10}, market.TimeOf(now))
		if err != nil {
			t.Fatal(err)
		}
		for _, jump := range []int64{0, 300} {
			sim.Trade(index, sim.Quote(index).Last.OrZero().Add(market.Int(jump)), 0)
			trading.Step()
			quotes := chain.Quotes{}
			for _, in := range list {
				quotes.Add(sim.Quote(in.Symbol))
			}
			w.Follow(quotes, market.TimeOf(now))
			c := w.Chain(quotes, market.TimeOf(now))
			basis := c.Forward.OrZero().Float64()/c.Spot.OrZero().Float64() - 1
			low := c.Rows[0].Put
			middle := c.Rows[10].Call
			if !(0 < basis && basis < 0.002) || math.Abs(middle.IV-atTheMoney) > 0.3 || low.IV < middle.IV+1 || low.OpenInterest.OrZero().IsZero() {
				t.Errorf("%s: a basis of %v, %+v at the money and %+v below", index, basis, middle, low)
			}
		}
	}

	const put = "NSE.NIFTY2710524000PE"
	var candles market.Decimal
	for _, bar := range sim.Candles(put, 24*time.Hour, market.TimeOf(now.Add(-24*time.Hour)), market.TimeOf(now)) {
		candles = bar.Volume
	}
	if total := sim.Quote(put).Volume.OrZero(); total != candles || total.IsZero() {
		t.Errorf("the day's total is %s, and its candle has %s", total, candles)
	}
}
