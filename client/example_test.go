package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/market"
)

func Example() {
	c := client.Open(client.Options{})
	defer c.Close()
	sub := client.Subscription{Symbols: []string{"NSE.SBIN-EQ"}, Timeframe: market.Minute1, History: 2}
	for e, err := range c.Stream(context.Background(), sub) {
		if err != nil {
			log.Println(err)
			return
		}
		switch e.Kind {
		case client.KindBar:
			fmt.Println(e.Bar.End, e.Bar.Close, e.Past)
		case client.KindLive:
			fmt.Println("warmed up")
			return // a strategy would carry on
		}
	}
	// Output:
	// 1970-01-01T00:01:00Z 813.1 true
	// 1970-01-01T00:02:00Z 812.7 true
	// warmed up
}
