package market_test

import (
	"strings"
	"testing"

	"github.com/tickmux/tickmux/market"
)

func TestParseSymbol(t *testing.T) {
	for text, want := range map[string]market.Symbol{
		" nse:m&m-eq ":              "NSE.M&M-EQ",
		"BSE:ITC25NOV407.5PE":       "BSE.ITC25NOV407.5PE",
		"NSE.NIFTY50 EQL WGT-INDEX": "NSE.NIFTY50 EQL WGT-INDEX",
		"gemini.btcusd":             "GEMINI.BTCUSD",

		"": "", "SBIN": "", ".SBIN": "", "NSE.": "", `NSE.A"B`: "", "NSE.A\nB": "", "NSE." + strings.Repeat("A", 97): "",
	} {
		if got, err := market.ParseSymbol(text); got != want || (err == nil) != (want != "") {
			t.Errorf("ParseSymbol(%q) = %q, %v; want %q", text, got, err, want)
		}
	}
	if s := market.Symbol("BSE.ITC25NOV407.5PE"); s.Exchange() != "BSE" || s.Name() != "ITC25NOV407.5PE" {
		t.Errorf("%s splits into %q and %q", s, s.Exchange(), s.Name())
	}
}
