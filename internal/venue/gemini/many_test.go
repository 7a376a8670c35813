package gemini

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// The venue allows a weight of 7,000 in 10 s, and does not say what a request weighs.
func TestNineHundredSymbolsUnderTheRateLimit(t *testing.T) {
	const symbols, allowed = 900, 7000 / 10
	var markets []geminitest.Market
	var interests []feed.Interest
	for i := range symbols {
		name := fmt.Sprintf("C%03dUSD", i)
		markets = append(markets, geminitest.Market{Symbol: name})
		interests = append(interests, feed.Interest{Symbol: market.Symbol("GEMINI." + name), Channels: everything})
	}
	withGateway(t, func(t *testing.T, g *gateway) {
		var mu sync.Mutex
		used := map[time.Time]int{}
		g.SetFaults(geminitest.Faults{Reject: func(r geminitest.Request) int {
			mu.Lock()
			defer mu.Unlock()
			window := r.Time.Truncate(10 * time.Second)
			used[window]++
			if used[window] > allowed {
				return -1003
			}
			return 0
		}})
		g.want(everything, interests[0].Symbol)
		check := func(when string, held int) {
			t.Helper()
			for range 45 { // a silent socket would be redialled
				g.Trade("C000USD", market.Buy, dec("1"), dec("1"))
				g.after(time.Second)
			}
			equal(t, when+": names", fmt.Sprint(len(g.conn(false).Subscriptions()), len(g.conn(true).Subscriptions())), fmt.Sprint(2*held, held))
			equal(t, when+": dials", g.Dials(), 2)
			equal(t, when+": dropped", len(g.after(0).drops), 0)
		}
		g.source.Want(interests)
		check("wanted", symbols)
		for i := range interests {
			interests[i].Channels = 0
		}
		g.source.Want(interests[1:])
		check("released", 1)
	}, markets...)
}
