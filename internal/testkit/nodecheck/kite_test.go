package nodecheck

import (
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/kite"
	"github.com/tickmux/tickmux/internal/venue/kite/kitesim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// kiteNames has an instrument of each layout and scale.
var kiteNames = map[market.Symbol]string{
	"NSE.M&M-EQ": "NSE:M&M", "BSE.SBIN-A": "BSE:SBIN", "NSE.NIFTY27JANFUT": "NFO:NIFTY27JANFUT",
	"NSE.USDINR27JANFUT": "CDS:USDINR27JANFUT", "NSE.NIFTY50-INDEX": "NSE:NIFTY 50",
}

func TestZerodhasClientReadsWhatWeRead(t *testing.T) {
	var clock atomic.Int64
	clock.Store(time.Date(2026, time.December, 23, 11, 0, 0, 0, simkit.IST).Unix())
	now := func() time.Time { return time.Unix(clock.Load(), 0) }
	exchange := fyersim.New(fyersim.Options{Now: now, Hours: fyersim.CashHours})
	exchange.List(fyersim.Sample(now())...)
	synthetic := exchange.NewMarket()
	synthetic.Step()
	broker := kitesim.New(exchange)
	mux := http.NewServeMux()
	mux.Handle("/", broker)
	mux.Handle("/sym_details/", exchange)
	server := httptest.NewServer(mux)
	defer server.Close()
	defer broker.Close()

	args := []string{"testdata/kite.js", server.URL, kitesim.APIKey, requestToken(broker), kitesim.Secret}
	for _, name := range kiteNames {
		args = append(args, name)
	}
	theirs := readWithNode(t, node(t, "TICKMUX_KITE_NODE", args...))
	await(t, func() bool { return len(broker.Subscribed()) == len(kiteNames) }, theirs)
	time.Sleep(time.Second) // Node has spent this second's calls
	ours := readWithDriver(t, server.URL, broker.Token(), now)

	const least = 4*(9+20+12+6) + 6 + 5 + 6 // of a tick, its book, a quote and a candle
	for range 30 {
		await(t, func() bool {
			got, want := theirs.copy(), ours.copy()
			maps.DeleteFunc(got, func(name, _ string) bool { return want[name] == "" })
			for _, name := range kiteNames {
				if want[name+" tick.exchange_timestamp"] != fmt.Sprint(clock.Load()) {
					return false
				}
			}
			return len(want) >= least && maps.Equal(got, want)
		}, theirs, ours)
		clock.Add(1)
		synthetic.Step()
	}
}

func await(t *testing.T, done func() bool, views ...*view) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			for _, v := range views {
				t.Log(len(v.copy()), v.copy())
			}
			t.Fatal("Node's view, and then ours, stayed as above")
		}
	}
}

func requestToken(broker http.Handler) string {
	page := httptest.NewRecorder()
	broker.ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/connect/login?v=3&api_key="+kitesim.APIKey, nil))
	_, token, _ := strings.Cut(page.Header().Get("Location"), "request_token=")
	return token
}

func readWithDriver(t *testing.T, origin, token string, now func() time.Time) *view {
	env := venue.Env{DataDir: t.TempDir(), Client: http.DefaultClient, Now: now, Log: slog.New(slog.DiscardHandler)}
	env.India = must(india.Open(india.Options{DataDir: env.DataDir, MastersURL: origin, Client: env.Client, Now: now, Log: env.Log}))
	if err := os.WriteFile(filepath.Join(env.DataDir, "kite.token"), []byte(token), 0o600); err != nil {
		t.Fatal(err)
	}
	driver := must(kite.New(kite.Settings{APIKey: kitesim.APIKey, Broker: venue.Broker{APIURL: origin, FeedURL: origin + kitesim.FeedPath}}, env))

	v := &view{values: map[string]string{}}
	var cursors []feed.Cursor
	var interests []feed.Interest
	today := market.TimeOf(now().Add(-11 * time.Hour))
	for symbol, name := range kiteNames {
		in := must(driver.Lookup(t.Context(), symbol))
		cursors = append(cursors, feed.Cursor{Symbol: symbol})
		interests = append(interests, feed.Interest{Symbol: symbol, Channels: in.Channels})
		b := must(driver.Candles(t.Context(), symbol, market.Day1, today.Add(-24*time.Hour), today))[0]
		for key, value := range map[string]market.Decimal{"date": seconds(b.Start), "open": b.Open, "high": b.High, "low": b.Low, "close": b.Close, "volume": b.Volume} {
			v.set(name, "candle."+key, value)
		}
	}
	var polled feed.Update
	if err := driver.Poll(t.Context(), cursors, &polled); err != nil {
		t.Fatal(err)
	}
	for _, tick := range polled.Ticks {
		v.setKiteTick("quote.", tick, "volume", "average_price")
	}

	changes := make(chan []feed.Interest, 1)
	changes <- interests
	var streaming sync.WaitGroup
	t.Cleanup(streaming.Wait)
	streaming.Go(func() { _ = driver.Stream(t.Context(), changes, v.setKiteUpdate) })
	return v
}

func (v *view) setKiteUpdate(u *feed.Update) {
	for _, tick := range u.Ticks {
		v.setKiteTick("tick.", tick, "volume_traded", "average_traded_price")
	}
	for _, book := range u.Books {
		for side, levels := range map[string][]market.Level{"buy": book.Bids, "sell": book.Asks} {
			for i, level := range levels {
				v.set(kiteNames[book.Symbol], fmt.Sprintf("tick.depth.%s.%d.price", side, i), level.Price)
				v.set(kiteNames[book.Symbol], fmt.Sprintf("tick.depth.%s.%d.quantity", side, i), level.Size)
			}
		}
	}
}

// setKiteTick takes the two keys that Zerodha's client spells differently in a tick and a quote.
func (v *view) setKiteTick(source string, tick feed.Tick, volume, average string) {
	moment := func(t market.Time) market.Optional {
		if t == 0 {
			return market.Optional{}
		}
		return market.Some(seconds(t))
	}
	for key, value := range map[string]market.Optional{
		"last_price": tick.Last, volume: tick.Volume, average: tick.AveragePrice, "oi": tick.OpenInterest,
		"ohlc.open": tick.Open, "ohlc.high": tick.High, "ohlc.low": tick.Low, "ohlc.close": tick.PrevClose,
		"depth.buy.0.price": tick.Bid, "depth.buy.0.quantity": tick.BidSize, "depth.sell.0.price": tick.Ask, "depth.sell.0.quantity": tick.AskSize,
		"lower_circuit_limit": tick.LowerCircuit, "upper_circuit_limit": tick.UpperCircuit,
		"exchange_timestamp": moment(tick.Time), "last_trade_time": moment(tick.TradeTime),
	} {
		if value.Known() {
			v.set(kiteNames[tick.Symbol], source+key, value)
		}
	}
}
