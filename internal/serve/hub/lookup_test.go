package hub

import (
	"fmt"
	"testing"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

func TestCloseMatchesOfAnyVenueComeFirst(t *testing.T) {
	matches := []wire.Match{{Symbol: "NSE.BBTC-EQ"}, {Symbol: "BSE.BBTC-A"}, {Symbol: "GEMINI.BTCUSD"}, {Symbol: "GEMINI.BTC"}}
	sortMatches(matches, "btc")
	if got := fmt.Sprint(matches); got != "[{GEMINI.BTC } {GEMINI.BTCUSD } {NSE.BBTC-EQ } {BSE.BBTC-A }]" {
		t.Errorf("got %s", got)
	}
}
