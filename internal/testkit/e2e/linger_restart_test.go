package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

func TestAStrategysSymbolsStayRecordedThroughTheGatewaysRestarts(t *testing.T) {
	const symbol = "NSE.SBIN-EQ"
	dir := t.TempDir()
	run := func(start string, test func(*bubble)) {
		inBubbleWith(t, start, fyersim.Prime, func(_ *bubble, c *config.Config) { c.DataDir = config.Path(dir) }, test)
	}
	expectHeld := func(start string, want ...market.Symbol) {
		run(start, func(b *bubble) {
			b.tradeFor(3, "800", symbol)
			if got := b.gateway.Stats().Venues[0].Symbols; !slices.Equal(got, want) {
				b.t.Errorf("at %s the gateway holds %v, want %v", start, got, want)
			}
		})
	}
	run("2026-12-22 10:00:00", func(b *bubble) {
		strategy := b.client()
		b.stream(strategy, client.Subscription{Symbols: []string{symbol}, Channels: client.Bars})
		b.tradeFor(3, "800", symbol)
		synctest.Wait()
		check(b.t, b.gateway.Stop())
	})
	expectHeld("2026-12-22 14:00:00", symbol)
	expectHeld("2026-12-23 09:20:00", symbol)
	expectHeld("2026-12-23 10:30:00")

	check(t, os.WriteFile(filepath.Join(dir, "lingering.json"), []byte(`[{"name":`), 0o600))
	expectHeld("2026-12-23 11:00:00")
}
