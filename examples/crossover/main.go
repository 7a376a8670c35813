// Crossover is a small strategy. It warms two moving averages up on history, and
// prints a signal whenever they cross on a live bar.
//
//	go run ./examples/crossover NSE.SBIN-EQ GEMINI.BTCUSD
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/market"
)

const fast, slow = 5, 20 // bars in each average

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	c := client.Open(client.Options{})
	err := run(ctx, c, os.Args[1:], os.Stdout)
	c.Close()
	if err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
	stop()
}

func run(ctx context.Context, c *client.Client, symbols []string, out io.Writer) error {
	closes := map[market.Symbol][]float64{}
	for e, err := range c.Stream(ctx, client.Subscription{Symbols: symbols, Channels: client.Bars, History: slow}) {
		if err != nil {
			return err
		}
		switch e.Kind {
		case client.KindStatus:
			log.Println(e.Status.Venue, e.Status.State, e.Status.Detail)
		case client.KindGap:
			delete(closes, e.Gap.Symbol) // an average across a hole means nothing
		case client.KindBar:
			bar := e.Bar
			closes[bar.Symbol] = append(closes[bar.Symbol], bar.Close.Float64())
			if window := closes[bar.Symbol]; len(window) > slow {
				was, is := trend(window[:slow]), trend(window[1:])
				if is != was && !e.Past {
					fmt.Fprintln(out, bar.End, is, bar.Symbol, "at", bar.Close)
				}
				closes[bar.Symbol] = window[1:]
			}
		}
	}
	return nil
}

func trend(closes []float64) market.Side {
	if mean(closes[slow-fast:]) > mean(closes) {
		return market.Buy
	}
	return market.Sell
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}
