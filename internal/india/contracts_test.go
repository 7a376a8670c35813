package india_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/market"
)

func TestInstrumentsAreWhole(t *testing.T) {
	m := newSite().open(t)
	number := market.MustDecimal
	for _, want := range []instrument.Spec{
		{Symbol: "NSE.TWO-WHEEL-BE", Kind: instrument.Equity, Root: "TWO-WHEEL", Lot: 1, Tick: number("0.5")},
		{Symbol: "NSE.NIFTY50-INDEX", Kind: instrument.Index, Root: "NIFTY", Tick: number("0.05")},
		{
			Symbol: "NSE.NIFTY26DEC24000PE", Kind: instrument.Put, Root: "NIFTY", Underlying: "NSE.NIFTY50-INDEX",
			Expiry: market.TimeOf(at("2026-12-29 15:40")), Strike: number("24000"), Lot: 65, Tick: number("0.05"),
		},
		{
			Symbol: "NSE.CHFINR26DECFUT", Kind: instrument.Future, Root: "CHFINR", Underlying: "NSE.CHFINR",
			Expiry: market.TimeOf(at("2026-12-29 12:30")), Lot: 1, Tick: number("0.0025"),
		},
		{
			Symbol: "MCX.GOLD26DEC130000CE", Kind: instrument.Call, Root: "GOLD", Underlying: "MCX.GOLD27FEBFUT",
			Expiry: market.TimeOf(at("2026-12-31 23:55")), Strike: number("130000"), Lot: 1, Tick: number("0.5"),
		},
	} {
		if in, err := m.Find(t.Context(), want.Symbol); in.Spec != want || err != nil {
			t.Errorf("got %+v, %v\nwant %+v", in.Spec, err, want)
		}
	}
	if got := m.Calendar.For("NSE.CHFINR26DECFUT").Market().Segment; got != calendar.Currency {
		t.Errorf("a currency whose name is new has the hours of %s", got)
	}
}

func TestInstrumentsOfASymbol(t *testing.T) {
	s := newSite()
	m := s.open(t)
	check := func(symbol market.Symbol, want string) {
		t.Helper()
		list, err := m.Instruments(t.Context(), symbol)
		var got []string
		for _, in := range list {
			got = append(got, in.Symbol.Name())
		}
		if refusal, ok := errors.AsType[*feed.Refusal](err); ok {
			got = []string{string(refusal.Code)}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gave %v, %v, want %s", symbol, got, err, want)
		}
	}
	const monthly = "NIFTY26DECFUT NIFTY26DEC24000CE NIFTY26DEC24000PE"
	check("NSE.NIFTY50-INDEX", "NIFTY50-INDEX NIFTY26D2224000CE "+monthly)
	check("NSE.NIFTY", "NIFTY50-INDEX NIFTY26D2224000CE "+monthly)
	check("NSE.BANK-EQ", "BANK-EQ BANK26DECFUT")
	check("NSE.TWO-WHEEL-BE", "TWO-WHEEL-BE")
	check("NSE.NIFTY26DECFUT", "NIFTY26DECFUT")
	check("NSE.CHFINR", "CHFINR26DECFUT")
	check("MCX.GOLD", "GOLD26DEC130000CE GOLD27FEBFUT")
	check("MCX.GOLD27FEBFUT", "GOLD27FEBFUT GOLD26DEC130000CE")
	check("NSE.NOTHING", "unknown")

	s.now = at("2026-12-23 10:00")
	s.files = nil // so that the older masters stay in use
	check("NSE.NIFTY", "NIFTY50-INDEX "+monthly)
	check("NSE.NIFTY26D2224000CE", "unknown")
}

func TestASymbolWithNoSuchContractsIsToldWhichHave(t *testing.T) {
	m := newSite().open(t)
	for _, c := range []struct {
		symbol market.Symbol
		kind   instrument.Kind
		code   feed.Code
		named  string
	}{
		{"NSE.BANK-EQ", instrument.Call, feed.Unsupported, ": NSE.NIFTY"},
		{"NSE.TWO-WHEEL-BE", instrument.Future, feed.Unsupported, ": NSE.BANK, NSE.NIFTY, NSE.CHFINR"},
		{"NSE.NITFY", instrument.Future, feed.Unknown, ": NSE.NIFTY, NSE.BANK, NSE.CHFINR"},
	} {
		_, err := m.Derivatives(t.Context(), c.symbol, c.kind)
		if refusal, ok := errors.AsType[*feed.Refusal](err); !ok || refusal.Code != c.code || !strings.HasSuffix(refusal.Reason, c.named) {
			t.Errorf("%s gave %v", c.symbol, err)
		}
	}
	if list, err := m.Derivatives(t.Context(), "NSE.BANK", instrument.Future); len(list) != 2 || err != nil {
		t.Errorf("got %v, %v", list, err)
	}
}

// realSite has the real masters, at a time before any of their contracts expired.
func realSite(t *testing.T) *site {
	s := &site{now: at("2025-09-05 10:00"), files: map[string]string{}}
	for _, name := range []string{"NSE_CM", "BSE_CM", "NSE_FO_cut", "BSE_FO", "NSE_CD", "MCX_COM"} {
		s.files[strings.TrimSuffix(name, "_cut")+".csv"] = string(captures.Read(t, "fyers/masters/"+name+".csv.gz"))
	}
	return s
}

func TestRealContractsAreWhole(t *testing.T) {
	m := realSite(t).open(t)
	for _, segment := range []catalog.Segment{catalog.NSEDerivatives, catalog.BSEDerivatives, catalog.NSECurrencies, catalog.MCXCommodities} {
		contracts, err := m.Catalog.Instruments(t.Context(), segment)
		if err != nil {
			t.Fatal(err)
		}
		for in := range contracts {
			if in.Kind == instrument.Index {
				continue
			}
			onListed := segment.Class() == calendar.Derivatives || segment == catalog.MCXCommodities && in.Kind.IsOption()
			if in.Expiry == 0 || in.Lot < 1 || in.Tick.Sign() <= 0 || in.Kind.IsOption() != (in.Strike.Sign() > 0) || onListed == (in.Underlying == in.Family()) {
				t.Fatalf("%+v", in)
			}
		}
	}
}

func TestRealFuturesRoll(t *testing.T) {
	s := realSite(t)
	m := s.open(t)
	for _, c := range []struct {
		symbol, want market.Symbol
		until        string
	}{
		{"NSE.NIFTY-FUT1", "NSE.NIFTY26AUGFUT", "2026-08-25 15:40"},
		{"NSE.BAJAJ-AUTO-FUT2", "NSE.BAJAJ-AUTO26SEPFUT", "2026-08-25 15:40"},
		{"NSE.M&M-FUT3", "NSE.M&M26OCTFUT", "2026-08-25 15:40"},
		{"BSE.BANKEX-FUT1", "BSE.BANKEX25NOVFUT", "2025-11-27 15:30"},
		{"MCX.GOLD-FUT2", "MCX.GOLD25DECFUT", "2025-10-03 23:30"},
	} {
		rolling, _ := instrument.ParseRolling(c.symbol)
		list, err := m.Derivatives(t.Context(), rolling.Family, instrument.Future)
		if err != nil {
			t.Fatal(err)
		}
		if future, until, err := rolling.At(list, market.TimeOf(s.now)); future.Symbol != c.want || until != market.TimeOf(at(c.until)) {
			t.Errorf("%s is %s until %s, %v", c.symbol, future.Symbol, until, err)
		}
	}
	gold, err := m.Instruments(t.Context(), "MCX.GOLD25DECFUT")
	if err != nil || !slices.Contains(gold.Expiries(), market.TimeOf(at("2025-10-31 23:30"))) {
		t.Errorf("October's options are not on December's gold: %v, %v", gold.Expiries(), err)
	}
}
