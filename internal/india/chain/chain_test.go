package chain_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/india/black"
	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

const (
	index  market.Symbol = "NSE.X-INDEX"
	future market.Symbol = "NSE.XFUT"

	start  market.Time = 1_800_000_000_000
	expiry             = start + 7*86_400_000
)

var rights = map[instrument.Kind]black.Right{instrument.Call: black.Call, instrument.Put: black.Put}

// rig is a market in one expiry's options, and a window on it.
type rig struct {
	*chain.Window
	list   instrument.List
	quotes chain.Quotes
	now    market.Time
}

func option(kind instrument.Kind, strike market.Decimal, expiry market.Time) instrument.Spec {
	return instrument.Spec{Symbol: market.Symbol(fmt.Sprint("NSE.", kind, strike)), Kind: kind, Root: "X", Underlying: index, Expiry: expiry, Strike: strike}
}

// listed has strikes from 22000 to 26000, 50 apart.
func listed() instrument.List {
	list := instrument.List{
		{Symbol: index, Kind: instrument.Index, Root: "X"},
		{Symbol: future, Kind: instrument.Future, Root: "X", Underlying: index, Expiry: expiry},
	}
	for strike := int64(26000); strike >= 22000; strike -= 50 {
		list = append(list, option(instrument.Put, market.Int(strike), expiry), option(instrument.Call, market.Int(strike), expiry))
	}
	return list
}

func newRig(tb testing.TB, list instrument.List, strikes int) *rig {
	w, err := chain.NewWindow(list, chain.Request{Symbol: "NSE.X", Strikes: strikes}, start)
	if err != nil {
		tb.Fatal(err)
	}
	return &rig{Window: w, list: list, quotes: chain.Quotes{}, now: start}
}

// number is unknown for 0.
func number(f float64) market.Optional {
	if f == 0 {
		return market.Optional{}
	}
	return market.Some(market.NewDecimal(int64(math.Round(f*1e4)), 4))
}

func (r *rig) quote(symbol market.Symbol, bid, ask, last, volume float64) {
	r.quotes.Add(market.Quote{Symbol: symbol, Time: r.now, Bid: number(bid), Ask: number(ask), Last: number(last), Volume: number(volume)})
}

// price quotes every option at an IV of 20, a paisa either side.
func (r *rig) price(forward float64) {
	for _, s := range r.list.OfKind(instrument.Call, instrument.Put) {
		o := black.Option{Right: rights[s.Kind], Forward: forward, Strike: s.Strike.Float64(), Years: s.Expiry.Sub(r.now).Hours() / 24 / 365}
		r.quote(s.Symbol, o.Price(0.2)-0.01, o.Price(0.2)+0.01, o.Price(0.2), 100)
	}
}

// trading has a spot of 24000 and a forward of 24020.
func trading(tb testing.TB, strikes int) *rig {
	r := newRig(tb, listed(), strikes)
	r.quote(index, 0, 0, 24000, 0)
	r.price(24020)
	r.chain()
	return r
}

func (r *rig) chain() chain.Chain {
	r.Follow(r.quotes, r.now)
	return r.Chain(r.quotes, r.now)
}

func (r *rig) expectRows(t *testing.T, first, last int64) {
	t.Helper()
	rows := r.chain().Rows
	if rows[0].Strike != market.Int(first) || rows[len(rows)-1].Strike != market.Int(last) {
		t.Errorf("strikes run from %s to %s, want %d to %d", rows[0].Strike, rows[len(rows)-1].Strike, first, last)
	}
}

func TestAChainGivesBackTheModelThatPricedIt(t *testing.T) {
	r := trading(t, 10)
	c := r.chain()
	if c.Spot != number(24000) || c.Forward != number(24020) || c.ATM != number(24000) || c.Expiry != expiry || len(c.Rows) != 21 {
		t.Fatalf("got %+v", c)
	}
	for _, row := range c.Rows {
		for right, leg := range map[black.Right]chain.Leg{black.Call: row.Call, black.Put: row.Put} {
			want := black.Option{Right: right, Forward: 24020, Strike: row.Strike.Float64(), Years: 7.0 / 365}.Greeks(0.2)
			for _, ratio := range []float64{leg.IV / 20, leg.Delta / want.Delta, leg.Gamma / want.Gamma, leg.Theta / want.Theta, leg.Vega / want.Vega} {
				if !(math.Abs(ratio-1) < 1e-5) {
					t.Errorf("got %+v, want %+v", leg, want)
				}
			}
		}
	}
	if len(r.Symbols()) != 44 || r.MostSymbols() != 44 {
		t.Errorf("it holds %d symbols, of at most %d", len(r.Symbols()), r.MostSymbols())
	}
}

func TestBadQuotes(t *testing.T) {
	const outOfTheMoney, inTheMoney = "NSE.call24500", "NSE.put24500"
	for name, c := range map[string]struct {
		symbol         market.Symbol
		bid, ask, last float64
		tradedAgo      time.Duration // 0 if no trade was seen
		want           string
	}{
		"locked":                  {outOfTheMoney, 90, 90, 0, 0, "mid"},
		"no bid":                  {outOfTheMoney, 0, 90, 90, 0, "none"},
		"no ask, a fresh trade":   {outOfTheMoney, 90, 0, 90, 59 * time.Second, "last"},
		"crossed, a fresh trade":  {outOfTheMoney, 91, 90, 90, time.Second, "last"},
		"empty, an old trade":     {outOfTheMoney, 0, 0, 90, time.Minute, "none"},
		"above the forward":       {outOfTheMoney, 30000, 30001, 0, 0, "none"},
		"below intrinsic":         {inTheMoney, 400, 401, 0, 0, "mid"},
		"empty, but in the money": {inTheMoney, 0, 0, 0, 0, "mid"},
	} {
		r := trading(t, 10)
		volume := 100.0
		if c.tradedAgo > 0 {
			volume++
		}
		r.quote(c.symbol, c.bid, c.ask, c.last, volume)
		r.now = r.now.Add(c.tradedAgo)
		r.quote(c.symbol, c.bid, c.ask, c.last, volume) // a newer quote is no newer trade
		row := r.chain().Rows[20]
		got := cmp.Or(string(row.Call.IVFrom), "mid")
		if row.Call.IV == 0 && row.Call.Delta == 0 {
			got = "none"
		}
		if got != c.want || row.Put.IV != row.Call.IV || row.Put.IVFrom != row.Call.IVFrom {
			t.Errorf("%s: got %+v, want IV from %s", name, row, c.want)
		}
	}
}

func TestWhatIsUnknownIsLeftOut(t *testing.T) {
	r := newRig(t, append(listed()[:2], option(instrument.Put, market.Int(100), expiry)), 1)
	expect := func(want string) {
		t.Helper()
		c := r.chain()
		c.Time = 1
		c.Expiry = 2
		if got, err := json.Marshal(c); string(got) != `{"s":"NSE.X","ts":1,"expiry":2,`+want+`}` {
			t.Errorf("got %s, %v", got, err)
		}
	}
	expect(`"rows":[]`)
	r.quote(index, 0, 0, 101, 0)
	r.quote("NSE.put100", 1, 2, 0, 0)
	const prices = `"rows":[{"strike":100,"put":{"s":"NSE.put100","bid":1,"ask":2}}]`
	expect(`"spot":101,` + prices)
	r.quote(future, 102, 103, 0, 0)
	r.now = expiry
	expect(`"spot":101,"forward":102.5,"atm":100,` + prices)
}

func TestForward(t *testing.T) {
	r := trading(t, 1)
	r.quote(future, 24030, 24031, 0, 0)
	expect := func(why string, want float64) {
		t.Helper()
		if got := r.Chain(r.quotes, r.now).Forward; got != number(want) {
			t.Errorf("%s: got %s, want %v", why, got, want)
		}
	}
	r.quote("NSE.call24000", 1, 2, 0, 0)
	expect("one wild quote", 24020)
	r.quote("NSE.call24000", 0, 2, 0, 0)
	expect("two two-sided strikes", 24030.5)
	r.quote(future, 0, 0, 24030, 0)
	expect("and a future with only an old trade", 0)
}

func TestACommoditysForwardIsItsFuture(t *testing.T) {
	list := listed()[1:]
	list[0].Expiry = expiry.Add(30 * 24 * time.Hour)
	for i := range list[1:] {
		list[1+i].Underlying = future
	}
	r := newRig(t, list, 2)
	r.price(24020)
	r.quote(future, 24100, 24102, 24100, 0)
	r.expectRows(t, 24000, 24200)
	if c := r.chain(); c.Forward != number(24101) || c.Spot.Known() || len(r.Symbols()) != 11 {
		t.Errorf("got %+v from %v", c, r.Symbols())
	}
}

func TestTheWindowFollowsTheMoneyWithoutFlapping(t *testing.T) {
	r := newRig(t, listed(), 2)
	if got := r.Symbols(); !slices.Equal(got, []market.Symbol{index, future}) {
		t.Errorf("it starts with %v", got)
	}
	r.quote(index, 0, 0, 23800, 0)
	r.expectRows(t, 23700, 23900)
	for _, step := range []struct {
		after   time.Duration
		forward float64
		centre  int64
	}{
		{0, 24000, 24000},
		{time.Minute, 24030, 24000},
		{time.Minute, 24020, 24000},
		{time.Minute, 24037, 24000},
		{time.Minute, 24038, 24050},
		{time.Minute, 24013, 24050},
		{time.Minute, 24300, 24300},
		{0, 24400, 24400},
		{4 * time.Second, 24200, 24400},
		{time.Second, 24200, 24200},
	} {
		r.now = r.now.Add(step.after)
		r.price(step.forward)
		r.expectRows(t, step.centre-100, step.centre+100)
	}

	// With no forward it moves as spot does, and not to spot.
	r.now = r.now.Add(time.Minute)
	clear(r.quotes)
	r.expectRows(t, 24100, 24300)
	r.quote(index, 0, 0, 23800, 0)
	r.expectRows(t, 24100, 24300)
	r.quote(index, 0, 0, 23900, 0)
	r.expectRows(t, 24200, 24400)
	r.quote(index, 0, 0, 99999, 0)
	r.expectRows(t, 25900, 26000)
}

func TestAWindowCountsListedStrikes(t *testing.T) {
	list := listed()[:1]
	for _, strike := range []int64{100, 600, 900, 1000, 1500} {
		list = append(list, option(instrument.Call, market.Int(strike), expiry))
	}
	for strikes, want := range map[int][2]int64{1: {600, 1000}, math.MaxInt: {100, 1500}} {
		r := newRig(t, list, strikes)
		r.quote(index, 0, 0, 800, 0)
		r.expectRows(t, want[0], want[1])
		if len(r.Symbols()) > r.MostSymbols() || r.MostSymbols() > len(list) {
			t.Errorf("it holds %v, of at most %d", r.Symbols(), r.MostSymbols())
		}
	}
	if _, err := chain.NewWindow(list, chain.Request{Symbol: index}, start); err == nil {
		t.Error("a window of no strikes was made")
	}
}

// BenchmarkChain is a whole chain of 41 strikes, from quotes. bench/brentq.py solves
// the same one.
func BenchmarkChain(b *testing.B) {
	r := trading(b, 20)
	b.ReportAllocs()
	for b.Loop() {
		r.Chain(r.quotes, r.now)
	}
}
