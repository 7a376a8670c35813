package gemini_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

// simulate starts an exchange with a small book, and returns it and its
// address. A real program uses gemini.Production or gemini.Sandbox instead.
func simulate() (*geminitest.Exchange, string) {
	exchange, err := geminitest.Start(geminitest.Options{Keys: map[string]string{"account-demo": "secret"}})
	if err != nil {
		log.Fatal(err)
	}
	exchange.SetLevels("BTCUSD",
		[]market.Level{{Price: market.Int(64000), Size: market.Int(2)}},
		[]market.Level{{Price: market.Int(64001), Size: market.Int(3)}})
	return exchange, exchange.WebSocketURL()
}

func Example() {
	exchange, url := simulate()
	defer exchange.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	client, err := gemini.New(gemini.Options{URL: url})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	for event, err := range client.Trades("BTCUSD").Events(ctx) {
		if err != nil {
			panic(err)
		}
		switch event.Kind {
		case gemini.Subscribed:
			exchange.Trade("BTCUSD", market.Buy, market.MustDecimal("64000.50"), market.Int(1))
		case gemini.Interrupted, gemini.Lost:
			fmt.Println("some trades are missing:", event.Err)
		case gemini.Data:
			fmt.Println(event.Data.Side, event.Data.Size, "at", event.Data.Price)
			return
		}
	}
	// Output: buy 1 at 64000.5
}

func ExampleClient_OrderBook() {
	exchange, url := simulate()
	defer exchange.Close()
	client, err := gemini.New(gemini.Options{URL: url})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	book := client.OrderBook("BTCUSD")
	for range book.Changed() {
		bid, ask, err := book.Best()
		if err != nil {
			continue // stale until the next snapshot
		}
		fmt.Println("spread", ask.Price.Sub(bid.Price))
		break
	}
	// Output: spread 1
}

func ExampleClient_PlaceOrder() {
	exchange, url := simulate()
	defer exchange.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	client, err := gemini.New(gemini.Options{
		URL:                url,
		Auth:               gemini.HMAC("account-demo", "secret"),
		CancelOnDisconnect: true,
	})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	orders := client.Orders(gemini.AccountScope)
	if err := orders.Ready(ctx); err != nil {
		panic(err)
	}
	details, err := client.SymbolDetails(ctx, "BTCUSD")
	if err != nil {
		panic(err)
	}
	_, err = client.PlaceOrder(ctx, gemini.Order{
		Symbol: "BTCUSD", Side: market.Buy, ClientOrderID: "first",
		Size:  details.RoundSize(market.MustDecimal("0.5")),
		Price: details.RoundPrice(market.Buy, market.MustDecimal("64001.004")),
	})
	switch {
	case errors.Is(err, gemini.ErrNotSent):
		fmt.Println("safe to place again:", err)
	case errors.Is(err, gemini.ErrOutcomeUnknown):
		fmt.Println("it may stand; check before placing again:", err)
	case err != nil:
		fmt.Println("refused:", err)
	}

	for event, err := range orders.Events(ctx) {
		if err != nil {
			panic(err)
		}
		if order := event.Data; order.Status == gemini.OrderFilled {
			fmt.Println(order.ClientOrderID, "filled at", order.FillPrice)
			break
		}
	}
	// Output: first filled at 64001
}

func ExampleClient_FindOrders() {
	exchange, url := simulate()
	defer exchange.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := gemini.New(gemini.Options{URL: url, Auth: gemini.HMAC("account-demo", "secret")})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	bid := gemini.Order{Symbol: "BTCUSD", Side: market.Buy, ClientOrderID: "first", Size: market.Int(5), Price: market.Int(64001)}
	if _, err := client.PlaceOrder(ctx, bid); err != nil {
		panic(err)
	}

	found, err := client.FindOrders(ctx, "first")
	if err != nil {
		panic(err) // still unknown, so do not place it again
	}
	for _, order := range found {
		fmt.Println(order.Status, order.Executed, "of", order.Size)
	}
	// Output: PARTIALLY_FILLED 3 of 5
}
