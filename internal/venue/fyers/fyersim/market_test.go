package fyersim_test

import (
	"context"
	"io"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

func runFor(m *fyersim.Market, length, interval time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), length+time.Millisecond)
	defer cancel()
	m.Run(ctx, interval)
}

func TestSeedDecidesTheMarket(t *testing.T) {
	play := func(seed uint64) (q market.Quote) {
		bubble(t, fyersim.Options{Seed: seed}, fyersim.Stocks(1000), func(t *testing.T, r *rig) {
			runFor(r.NewMarket(), 10*time.Second, 250*time.Millisecond)
			equal(t, "ticks", r.Stats().Ticks, 1000*4*10)
			q = r.Quote("NSE.SIM1000-EQ")
		})
		return q
	}
	if first := play(1); first != play(1) || first == play(2) {
		t.Error("the seed does not decide the prices")
	}
}

func TestMarketKeepsItsHoursAndStartsEachDayAfresh(t *testing.T) {
	bubble(t, fyersim.Options{Hours: fyersim.CashHours}, three, func(t *testing.T, r *rig) {
		m := r.NewMarket()
		runFor(m, 48*time.Hour, time.Minute)
		equal(t, "ticks at the weekend", r.Stats().Ticks, 0)
		r.expect("/data/marketStatus", 200, `"CLOSE"`)
		runFor(m, 24*time.Hour, time.Minute)
		equal(t, "ticks on Monday", r.Stats().Ticks, 3*375)
		monday, traded := r.Quote(sbin), r.Traded(sbin)
		equal(t, "Monday's total, early on Tuesday", monday.Volume.OrZero(), market.Int(traded))

		runFor(m, 4*time.Hour, time.Minute)
		r.expect("/data/marketStatus", 200, `"OPEN"`)
		equal(t, "Tuesday's total", r.Quote(sbin).Volume.OrZero(), market.Int(r.Traded(sbin)-traded))
		equal(t, "previous close", r.Quote(sbin).PrevClose, monday.Last)
	})
}

func TestTradedIgnoresStaleAndFallingTotals(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		push := func(total int64, ago time.Duration) {
			r.Push(market.Quote{Symbol: sbin, Volume: market.Some(market.Int(total))}, market.TimeOf(time.Now().Add(-ago)))
		}
		push(25776, 330*time.Minute) // at midnight
		for _, total := range []int64{15, 250, 100, 400} {
			push(total, 0)
		}
		equal(t, "traded", r.Traded(sbin), 400)
	})
}

// One operation is a tick of each of 5,000 symbols, sent over loopback.
func BenchmarkStep(b *testing.B) {
	v := fyersim.New(fyersim.Options{})
	v.List(fyersim.Stocks(5000)...)
	server := httptest.NewServer(v)
	defer server.Close()
	defer v.Close()
	ws, _, err := websocket.Dial(b.Context(), server.URL+fyersim.FeedPath, nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		b.Fatal(err)
	}
	for _, m := range append([][]byte{hsm.Auth(feedKey(v.Token()), "test")}, hsm.Subscribe(stockTopics(5000))...) {
		_ = ws.Write(b.Context(), websocket.MessageBinary, m)
	}
	go func() { _, _ = io.Copy(io.Discard, websocket.NetConn(b.Context(), ws, websocket.MessageBinary)) }()
	for len(v.Subscribed()) < 5000 {
		time.Sleep(time.Millisecond)
	}
	m := v.NewMarket()
	for b.Loop() {
		m.Step()
		if err := ws.Ping(b.Context()); err != nil { // keeps the reader in step
			b.Fatal(err)
		}
	}
}

// BenchmarkChains is what the demo's chains cost: to list late in the day, and for each
// round of ticks.
func BenchmarkChains(b *testing.B) {
	late := time.Date(2027, 1, 4, 18, 0, 0, 0, time.UTC)
	list := func() *fyersim.Market {
		v := fyersim.New(fyersim.Options{Now: func() time.Time { return late }})
		v.List(fyersim.WithChains(late)...)
		return v.NewMarket()
	}
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			list()
		}
	})
	b.Run("step", func(b *testing.B) {
		m := list()
		for b.Loop() {
			m.Step()
		}
	})
}
