package e2e

import (
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

func TestStrategyThatIsDownForMinutesLosesNoBar(t *testing.T) {
	const symbol = "NSE.SBIN-EQ"
	inBubble(t, "2026-12-23 10:00:00", fyersim.Prime, func(b *bubble) {
		sub := client.Subscription{Symbols: []string{symbol}, Channels: client.Bars}
		before := b.client()
		first := b.stream(before, sub)
		b.tradeFor(10, "800", symbol)
		synctest.Wait()
		first.stop()
		synctest.Wait()
		before.Close()
		had := first.bars(symbol)
		last := had[len(had)-1].End

		b.tradeFor(130, "801", symbol)
		sub.After = map[market.Symbol]market.Time{symbol: last}
		second := b.stream(b.client(), sub)
		b.tradeFor(5, "802", symbol)
		for _, bar := range second.bars(symbol) {
			if bar.Start != last || bar.Volume != market.Int(10) {
				b.t.Fatalf("after the bar that ends at %v came %+v", last, bar)
			}
			last = bar.End
		}
		if gaps := second.of(client.KindGap); len(gaps) > 0 || last < b.time("2026-12-23 10:02:20") {
			b.t.Errorf("the bars reach %v, with %d gaps", last, len(gaps))
		}
	})
}
