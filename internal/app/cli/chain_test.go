package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/market"
)

func TestTheChainTableMirrorsCallsAndPutsAndShowsNoFigureThatIsUnknown(t *testing.T) {
	price := func(text string) market.Optional { return market.Some(market.MustDecimal(text)) }
	call := client.Leg{Symbol: "NSE.C", Bid: price("160.9"), Ask: price("161"), Last: price("0.0025"), OpenInterest: price("650"), IV: 12.049, Delta: 0.52}
	put := client.Leg{Symbol: "NSE.P", Ask: price("0.05")}
	chain := client.Chain{
		Symbol: "NSE.NIFTY50-INDEX", ATM: price("24050"), Stale: true,
		Rows: []client.ChainRow{{Strike: market.Int(24050), Call: call, Put: put}},
	}
	lines := strings.Split(chainTable(chain, false), "\n")
	want := strings.Fields("650 0.52 12.05 161.00 160.90 0.0025 -> 24050 <- - - 0.05 - - -")
	if !strings.Contains(lines[0], "STALE") || !slices.Equal(strings.Fields(lines[3]), want) {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
}
