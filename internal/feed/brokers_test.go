package feed_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// simulatedBroker is for any driver whose simulator relays the exchange.
func simulatedBroker(driver venue.Driver) func(*testing.T) simulated {
	return func(t *testing.T) simulated {
		r := brokertest.New(t, driver, fyersim.Sample(time.Now())...)
		return simulated{
			Venue:   r.Venue,
			symbols: []market.Symbol{"NSE.BAJAJ-AUTO-EQ", "NSE.M&M-EQ", "NSE.USDINR27JANFUT"},
			trade:   r.Exchange.Trade,
			setBid: func(symbol market.Symbol, bid market.Level) {
				r.Exchange.PushBook(market.Book{Symbol: symbol, Bids: []market.Level{bid}})
			},
			cut: func(refuse bool) {
				r.Sim.SetFaults(simkit.Faults{Refuse: refuse, Shuffle: true})
				r.Sim.Drop()
			},
			accept:     r.Sim.Heal,
			subscribed: r.Sim.Subscribed,
			slowPolls:  true,
		}
	}
}
