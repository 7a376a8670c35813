package fuzzy

import (
	"testing"

	"github.com/tickmux/tickmux/market"
)

func TestTheBestMatchIsWhatWasMeant(t *testing.T) {
	type listed struct {
		symbol      market.Symbol
		description string
	}
	all := []listed{
		{"NSE.NIFTY26NOVFUT", ""}, {"NSE.NIFTY26DECFUT", ""}, {"NSE.NIFTY1-EQ", "A FUND"}, {"NSE.NIFTYIT-INDEX", ""},
		{"NSE.BANKNIFTY1-EQ", "A FUND"}, {"NSE.NIFTYBANK-INDEX", WithAlias("", "BANKNIFTY")}, {"NSE.NIFTY50-INDEX", WithAlias("", "NIFTY")},
		{"BSE.SBIN-A", "STATE BANK"}, {"NSE.SBIN-EQ", "STATE BANK"}, {"GEMINI.BTCEUR", ""}, {"GEMINI.BTCUSD", ""},
	}
	for _, c := range []struct {
		text        string
		want        market.Symbol
		named, more bool
	}{
		{"nifty", "NSE.NIFTY50-INDEX", true, true},
		{"Bank Nifty", "NSE.NIFTYBANK-INDEX", true, true},
		{"nifty fut", "NSE.NIFTY26NOVFUT", false, true},
		{"SBIN", "NSE.SBIN-EQ", true, true},
		{"SBI", "NSE.SBIN-EQ", false, true},
		{"bse:sbin", "BSE.SBIN-A", true, false},
		{"btc", "GEMINI.BTCUSD", true, true},
	} {
		q := ParseQuery(c.text, "NSE", "BSE")
		var matches []listed
		for _, l := range all {
			if q.Matches(l.symbol, l.description) {
				matches = append(matches, l)
			}
		}
		best, more := Best(q, matches, 1, func(l listed) (market.Symbol, string) { return l.symbol, l.description })
		if named := q.Names(best[0].symbol, best[0].description); best[0].symbol != c.want || named != c.named || more != c.more {
			t.Errorf("got %v, named %v, more %v; want %+v", best, named, more, c)
		}
	}
}
