package geminitest_test

import (
	"context"
	"fmt"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

func Example() {
	exchange, err := geminitest.Start(geminitest.Options{Keys: map[string]string{"account-bot": "secret"}})
	if err != nil {
		panic(err)
	}
	defer exchange.Close()

	// The bot bids for two bitcoin.
	bot, err := gemini.New(gemini.Options{URL: exchange.WebSocketURL(), Auth: gemini.HMAC("account-bot", "secret")})
	if err != nil {
		panic(err)
	}
	defer bot.Close()
	bid := gemini.Order{Symbol: "BTCUSD", Side: market.Buy, Price: market.Int(63000), Size: market.Int(2)}
	if _, err := bot.PlaceOrder(context.Background(), bid); err != nil {
		panic(err)
	}

	// Somebody sells half of one.
	exchange.Trade("BTCUSD", market.Sell, market.Int(63000), market.MustDecimal("0.5"))

	order := exchange.Orders()[0]
	fmt.Println(order.Status, order.Filled)
	// Output: PARTIALLY_FILLED 0.5
}
