package gemini

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

func TestExtremeValuesReachAClientExactly(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		upstream := new(hubtest.Source).Upstream() // for its recording
		upstream.Source = feed.NewMarket("test", []feed.Venue{r.venue}, feed.Options{})
		h := hub.New([]hub.Upstream{upstream}, hub.Options{InboxBars: 100, QuoteInterval: time.Second, Log: r.env.Log})
		listener, err := r.network.Listen("gateway")
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		var wg sync.WaitGroup
		defer wg.Wait()
		defer cancel()
		wg.Go(func() { h.Run(ctx) })
		wg.Go(func() {
			server.New(h, server.Options{MaxClients: 1, QueueFrames: 100, Log: r.env.Log}).Serve(ctx, listener)
		})
		c := client.Open(client.Options{Socket: "gateway", Dial: r.network.Dial})
		defer c.Close()

		price, size := dec("9000000000000"), dec("0.0000000001")
		r.SetLevels("BTCUSD", nil, level(price.String(), size.String()))
		var id int64
		var book market.Book
		var tick market.Quote
		var trade market.Trade
		channels := client.Bars | client.Ticks | client.Trades | client.Books
		for event, err := range c.Stream(ctx, client.Subscription{Symbols: []string{"gemini.btcusd"}, Channels: channels}) {
			must(t, err)
			switch event.Kind {
			case client.KindBook:
				book = *event.Book
				time.Sleep(time.Second)
				id = r.Trade("BTCUSD", market.Buy, price, size)
			case client.KindTick:
				tick = *event.Quote
			case client.KindTrade:
				trade = *event.Trade
			}
			if event.Kind == client.KindBar {
				equal(t, "bar", [2]market.Decimal{event.Bar.High, event.Bar.Volume}, [2]market.Decimal{price, size})
				break
			}
		}
		equal(t, "a float would round the id", id != int64(float64(id)), true)
		equal(t, "trade", trade, market.Trade{Symbol: btc, Time: epoch + 1000, ID: strconv.FormatInt(id, 10), Price: price, Size: size, Side: market.Buy})
		equal(t, "tick", tick, market.Quote{Symbol: btc, Time: epoch + 1000, Last: market.Some(price), Ask: market.Some(price), AskSize: market.Some(size)})
		equal(t, "book", fmt.Sprint(book.Bids, book.Asks, book.Stale), "[] [{9000000000000 0.0000000001}] false")
	})
}
