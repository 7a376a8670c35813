package wire

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/feed/series"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

func TestDataFramesAreAsDocumented(t *testing.T) {
	d := market.MustDecimal
	bar := series.Entry{Bar: market.Bar{Symbol: "NSE.M&M-EQ", Start: 1000, End: 2000, Open: d("812.5"), High: d("812.65"), Low: d("812.4"), Close: d("812.6"), Volume: d("250")}}
	gap := series.OfGap(market.Gap{Symbol: "NSE.SBIN-EQ", Timeframe: market.Minute1, Start: 1, End: 2, Reason: market.GapRestart})
	quote := market.Quote{Symbol: "GEMINI.BTCUSD", Time: 5, Ask: market.Some(d("9000000000000.00000")), AskSize: market.Some(d("0.0000000001"))}
	book := market.Book{Symbol: "GEMINI.BTCUSD", Time: 5, Bids: []market.Level{{Price: d("3"), Size: d("0.5")}, {Price: d("2"), Size: d("1")}, {Price: d("1"), Size: d("1")}}}
	const barText = `{"t":"bar","s":"NSE.M&M-EQ","start":1000,"end":2000,"o":812.5,"h":812.65,"l":812.4,"c":812.6,"v":250}`
	for want, got := range map[string][]byte{
		barText: AppendEntry(nil, &bar),
		`{"t":"gap","s":"NSE.SBIN-EQ","tf":"1m","start":1,"end":2,"reason":"restart","id":4}`:           AppendPast(nil, &gap, 4),
		`{"t":"tick","s":"GEMINI.BTCUSD","ts":5,"age":3,"ask":9000000000000,"ask_size":0.0000000001}`:   AppendQuote(nil, ChannelTick, &quote, 8),
		`{"t":"book","s":"GEMINI.BTCUSD","ts":5,"bids":[[3,0.5],[2,1]],"asks":[]}`:                      AppendBook(nil, &book, 2),
		`{"t":"book","s":"GEMINI.BTCUSD","bids":[],"asks":[],"stale":true}`:                             AppendBook(nil, &market.Book{Symbol: book.Symbol, Stale: true}, 2),
		`{"t":"snapshot","id":1,"quotes":[],"bars":[` + barText + `,` + barText + `]}`:                  AppendSnapshot(nil, 1, nil, []*series.Entry{&bar, &bar}, 0),
		`{"t":"trade","s":"GEMINI.BTCUSD","ts":5,"id":"9007199254740993","p":1.5,"q":0.1,"side":"buy"}`: AppendTrade(nil, &market.Trade{Symbol: book.Symbol, Time: 5, ID: "9007199254740993", Price: d("1.5"), Size: d("0.1"), Side: market.Buy}),
	} {
		if frame, err := NewReader(bytes.NewReader(got), MaxServerFrame).Next(); err != nil || string(frame) != want || len(got) != HeaderSize+len(want) {
			t.Errorf("got  %q, %v\nwant %s", got, err, want)
		}
	}
}

func TestBarEncoderAgreesWithTheLibrary(t *testing.T) {
	type plain struct {
		Type   string           `json:"t"`
		Symbol market.Symbol    `json:"s"`
		Frame  market.Timeframe `json:"tf,omitzero"`
		Start  market.Time      `json:"start"`
		End    market.Time      `json:"end"`
		Open   market.Decimal   `json:"o"`
		High   market.Decimal   `json:"h"`
		Low    market.Decimal   `json:"l"`
		Close  market.Decimal   `json:"c"`
		Volume market.Decimal   `json:"v"`
		OI     *market.Decimal  `json:"oi,omitempty"`
		Flags  []string         `json:"f,omitempty"`
	}
	decimal := rapid.Custom(func(t *rapid.T) market.Decimal {
		return market.NewDecimal(rapid.Int64Range(-9e15, 9e15).Draw(t, "digits"), rapid.IntRange(0, 12).Draw(t, "places"))
	})
	rapid.Check(t, func(t *rapid.T) {
		symbol, _ := market.ParseSymbol("NSE." + rapid.String().Draw(t, "name"))
		b := market.Bar{
			Symbol: cmp.Or(symbol, "NSE.M&M-EQ"), Timeframe: market.Timeframe(rapid.IntRange(0, 11).Draw(t, "tf")),
			Flags: market.Flags(rapid.IntRange(0, 63).Draw(t, "flags")),
			Start: market.Time(rapid.Int64().Draw(t, "start")), End: market.Time(rapid.Int64().Draw(t, "end")),
			Open: decimal.Draw(t, "o"), High: decimal.Draw(t, "h"), Low: decimal.Draw(t, "l"), Close: decimal.Draw(t, "c"), Volume: decimal.Draw(t, "v"),
		}
		oi := rapid.Ptr(decimal, true).Draw(t, "oi")
		if oi != nil {
			b.OpenInterest = market.Some(*oi)
		}
		want, err := json.Marshal(plain{"bar", b.Symbol, b.Timeframe, b.Start, b.End, b.Open, b.High, b.Low, b.Close, b.Volume, oi, slices.Collect(b.Flags.Names())})
		if got := AppendEntry(nil, &series.Entry{Bar: b})[HeaderSize:]; err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got  %s\nwant %s, %v", got, want, err)
		}
	})
}

func BenchmarkAppendEntry(b *testing.B) {
	d := market.MustDecimal
	bar := series.Entry{Bar: market.Bar{
		Symbol: "NSE.RELIANCE-EQ", Start: 1_797_998_400_000, End: 1_797_998_401_000,
		Open: d("1412.5"), High: d("1412.65"), Low: d("1412.4"), Close: d("1412.6"), Volume: d("250"),
	}}
	var frame []byte
	for b.Loop() {
		frame = AppendEntry(frame[:0], &bar)
	}
}
