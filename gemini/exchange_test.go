package gemini_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

// These tests run against the simulated exchange, over real sockets.

func startExchange(t *testing.T, opts geminitest.Options, client gemini.Options) (context.Context, *geminitest.Exchange, *gemini.Client) {
	opts.Keys, opts.Tokens = map[string]string{"account-key": "secret"}, []string{"token"}
	exchange := must(geminitest.Start(opts))
	t.Cleanup(exchange.Close)
	client.URL = exchange.WebSocketURL()
	if client.Auth == nil {
		client.Auth = gemini.HMAC("account-key", "secret")
	}
	c := must(gemini.New(client))
	t.Cleanup(func() { c.Close() })
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx, exchange, c
}

// until reads on to the first message that matches.
func until[T any](ctx context.Context, t *testing.T, s *gemini.Stream[T], matches func(T) bool) T {
	t.Helper()
	for {
		event, err := s.Next(ctx)
		is(t, err)
		is(t, event.Err)
		if event.Kind == gemini.Data && matches(event.Data) {
			return event.Data
		}
	}
}

func anything[T any](T) bool { return true }

func level(price, size string) []market.Level {
	return []market.Level{{Price: dec(price), Size: dec(size)}}
}

func TestExtremeValuesComeThroughExactly(t *testing.T) {
	const firstID = 1<<53 + 1
	ctx, exchange, c := startExchange(t, geminitest.Options{FirstID: firstID}, gemini.Options{})
	book, tickers, trades := c.OrderBook("BTCUSD"), c.BookTicker("BTCUSD"), c.Trades("BTCUSD")
	updates, depths := c.DepthUpdates("BTCUSD", gemini.Every100ms), c.Depth("BTCUSD", 5, gemini.Every100ms)
	is(t, errors.Join(book.Ready(ctx), tickers.Ready(ctx), trades.Ready(ctx), updates.Ready(ctx), depths.Ready(ctx)))
	<-book.Changed()

	exchange.SetLevels("BTCUSD", nil, level("9000000000000.00000", "0.0000000001"))
	<-book.Changed()
	top := must(book.Top(5))
	want := fmt.Sprint("btcusd ", top.UpdateID, " [] [{9000000000000 0.0000000001}]")
	equal(t, top.UpdateID >= firstID, true)
	equal(t, show(top), want)
	equal(t, show(must(c.DepthSnapshot(ctx, "BTCUSD", 0))), want)
	equal(t, show(until(ctx, t, depths, func(d gemini.Depth) bool { return len(d.Asks) > 0 })), want)
	update := until(ctx, t, updates, anything)
	equal(t, fmt.Sprint("btcusd ", update.LastID, update.Bids, update.Asks), want)
	ticker := until(ctx, t, tickers, func(b gemini.BookTicker) bool { return b.Ask.Known() })
	equal(t, fmt.Sprint(ticker.Bid.Known(), ticker.Ask, ticker.AskSize), "false 9000000000000 0.0000000001")

	for range 2 { // of two ids in a row, a float64 would spoil one
		id := exchange.Trade("BTCUSD", market.Buy, dec("9000000000000"), dec("0.0000000001"))
		got := until(ctx, t, trades, anything)
		equal(t, fmt.Sprint(got.ID, got.Price, got.Size), fmt.Sprint(id, " 9000000000000 0.0000000001"))
	}
}

func TestTradingRoundTrip(t *testing.T) {
	ctx, exchange, c := startExchange(t, geminitest.Options{}, gemini.Options{})
	orders, balances := c.Orders(gemini.SessionScope), c.Balances(gemini.OnChange)
	is(t, errors.Join(orders.Ready(ctx), balances.Ready(ctx)))
	equal(t, fmt.Sprint(must(c.Private().Subscriptions(ctx))), "[orders@session balances@account]")
	equal(t, len(must(c.Public().Subscriptions(ctx))), 0)
	equal(t, len(must(c.Private().ConnInfo(ctx)).RateLimits) > 0, true)

	order := gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Size: dec("2"), Price: dec("100"), ClientOrderID: "mine"}
	id := must(c.PlaceOrder(ctx, order))
	exchange.Trade("BTCUSD", market.Sell, dec("100"), dec("0.5"))
	fill := until(ctx, t, orders, func(u gemini.OrderUpdate) bool { return u.Status == gemini.OrderPartiallyFilled })
	equal(t, fmt.Sprintln(fill.OrderID, fill.ClientOrderID, fill.Executed, fill.Remaining, fill.FillPrice), fmt.Sprintln(id, "mine 0.5 1.5 100"))
	is(t, c.CancelOrder(ctx, id))
	equal(t, until(ctx, t, orders, anything).Status, gemini.OrderCanceled)

	order.Size = dec("1000000")
	_, err := c.PlaceOrder(ctx, order)
	equal(t, as[*gemini.APIError](t, err).Code, -2010)
}

func TestRFQRoundTrip(t *testing.T) {
	const contract = "GEMI-DEMO-UP"
	ctx, exchange, c := startExchange(t, geminitest.Options{Markets: []geminitest.Market{{Symbol: contract}}}, gemini.Options{})
	rfqs, deliveries, positions, statuses := c.RFQs(), c.RFQDeliveries(gemini.AccountScope), c.Positions(gemini.OnChange), c.ContractStatus()
	is(t, errors.Join(rfqs.Ready(ctx), deliveries.Ready(ctx), positions.Ready(ctx), statuses.Ready(ctx)))

	exchange.OpenRFQ(contract, dec("10"))
	rfq := until(ctx, t, rfqs, anything)
	quote := must(c.SubmitQuote(ctx, gemini.Quote{RFQID: rfq.ID, Price: dec("0.4"), Size: rfq.Size.OrZero()}))
	equal(t, exchange.AcceptRFQ(rfq.ID), true)
	equal(t, until(ctx, t, deliveries, func(d gemini.RFQDelivery) bool { return d.Transition == "ACCEPTED" }).QuoteID, quote)
	is(t, c.ConfirmQuote(ctx, rfq.ID, quote, true))
	until(ctx, t, rfqs, func(r gemini.RFQ) bool { return r.State == gemini.RFQFinalized })
	report := until(ctx, t, positions, func(r gemini.PositionReport) bool { return len(r.Positions) > 0 })
	equal(t, report.Positions[0].Amounts[0].Value, dec("-10"))

	exchange.SetContractStatus(contract, "Closed")
	equal(t, until(ctx, t, statuses, anything).New, "Closed")
}

func TestWrongSecretIsRefused(t *testing.T) {
	ctx, exchange, c := startExchange(t, geminitest.Options{}, gemini.Options{Auth: gemini.HMAC("account-key", "wrong")})
	is(t, c.Private().Ping(ctx), gemini.ErrCredentials)
	equal(t, exchange.Dials(), 1)
}

func TestHundredsOfSymbolsShareTwoConnections(t *testing.T) {
	var markets []geminitest.Market
	for i := range 300 {
		markets = append(markets, geminitest.Market{Symbol: fmt.Sprintf("COIN%dUSD", i)})
	}
	ctx, exchange, c := startExchange(t, geminitest.Options{Markets: markets}, gemini.Options{})
	unlisted := c.Trades("NOPEUSD")
	var all []interface{ Ready(context.Context) error }
	for _, m := range markets {
		all = append(all, c.Trades(m.Symbol), c.BookTicker(m.Symbol), c.OrderBook(m.Symbol))
	}
	for _, s := range all {
		is(t, s.Ready(ctx))
	}
	equal(t, as[*gemini.APIError](t, unlisted.Ready(ctx)).Code, -1013)
	equal(t, exchange.Dials(), 2)
}

func TestBookIsReadWholeWhileItUpdates(t *testing.T) {
	ctx, exchange, c := startExchange(t, geminitest.Options{}, gemini.Options{Reconnect: gemini.Reconnect{Cap: time.Millisecond}})
	book := c.OrderBook("BTCUSD")
	is(t, book.Ready(ctx))
	const changes = 1000
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for size := 1; size <= changes; size++ {
			if size%300 == 0 {
				exchange.SkipDepth("BTCUSD")
			}
			exchange.SetLevels("BTCUSD", level("1", fmt.Sprint(size)), level("2", fmt.Sprint(size)))
		}
	})
	for ctx.Err() == nil {
		bid, ask, err := book.Best()
		if !errors.Is(err, gemini.ErrStale) {
			is(t, err)
		}
		equal(t, bid.Size, ask.Size)
		if bid.Size == market.Int(changes) {
			return
		}
	}
	t.Fatal("the book never caught up")
}

func TestNoOrderIsSentTwiceAcrossAThousandDrops(t *testing.T) {
	const drops, traders = 1000, 4
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	connected := make(chan struct{}, drops+1)
	ctx, exchange, c := startExchange(t, geminitest.Options{}, gemini.Options{
		Auth:      gemini.Bearer(func(context.Context) (string, error) { return "token", nil }),
		Reconnect: gemini.Reconnect{Attempts: gemini.Unlimited, Cap: time.Microsecond},
		OnDiagnostic: func(d gemini.Diagnostic) {
			if d.Message == "resubscribed" || d.Message == "subscribed" {
				connected <- struct{}{}
			}
		},
	})
	defer exchange.Close()
	defer c.Close()
	c.Orders(gemini.AccountScope)

	// The exchange keeps only its latest requests, so count them as they come.
	var mu sync.Mutex
	seen, random := map[string]int{}, rand.New(rand.NewPCG(1, 2))
	exchange.SetFaults(geminitest.Faults{Reject: func(r geminitest.Request) int {
		var order struct{ ClientOrderID string }
		if r.Method == "order.place" && json.Unmarshal([]byte(r.Params), &order) == nil {
			mu.Lock()
			defer mu.Unlock()
			seen[order.ClientOrderID]++
		}
		return 0
	}})

	var stop atomic.Bool
	var placing sync.WaitGroup
	defer placing.Wait()
	defer stop.Store(true)
	outcomes := make([][]error, traders)
	for trader := range traders {
		placing.Go(func() {
			for n := 0; !stop.Load(); n++ {
				order := gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Size: dec("1"), Price: dec("1"), TimeInForce: gemini.ImmediateOrCancel}
				order.ClientOrderID = fmt.Sprint(trader, "-", n)
				_, err := c.PlaceOrder(ctx, order)
				outcomes[trader] = append(outcomes[trader], err)
				if err != nil {
					time.Sleep(100 * time.Microsecond)
				}
			}
		})
	}
	for range drops {
		select {
		case <-connected:
		case <-ctx.Done():
			t.Fatal("the client did not come back")
		}
		time.Sleep(time.Duration(random.Int64N(int64(time.Millisecond))))
		for _, conn := range exchange.Conns() {
			conn.Drop()
		}
	}
	stop.Store(true)
	placing.Wait()
	c.Close()
	exchange.Close()

	var placed, unsent, unknown int
	for trader, errs := range outcomes {
		for n, err := range errs {
			switch times := seen[fmt.Sprint(trader, "-", n)]; {
			case err == nil && times == 1:
				placed++
			case errors.Is(err, gemini.ErrNotSent) && times == 0:
				unsent++
			case errors.Is(err, gemini.ErrOutcomeUnknown) && times <= 1:
				unknown++
			default:
				t.Fatalf("the exchange saw an order %d times, and its error was %v", times, err)
			}
		}
	}
	t.Logf("%d placed, %d not sent, %d unknown", placed, unsent, unknown)
	equal(t, min(placed, unsent, unknown) > 0, true)
}
