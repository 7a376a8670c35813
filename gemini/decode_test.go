package gemini

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/market"
)

var (
	dec        = market.MustDecimal
	nano, mill = time.Unix(0, 1800000000000000001).UTC(), time.UnixMilli(1800000000001).UTC()
)

func some(text string) market.Optional { return market.Some(dec(text)) }

// samples has every field of every frame, each with a value of its own, so that
// a mix-up of keys that differ only by case shows.
var samples = map[string]any{
	`{"E":1800000000000000001,"s":"XY","t":9007199254740993,"p":"9000000000000.00000","q":"0.0000000001","m":true}`: Trade{
		"xy", nano, 9007199254740993, dec("9000000000000"), dec("0.0000000001"), market.Sell,
	},
	`{"e":"trade","E":1800000000000000001,"s":"xy","t":1,"p":"2","q":"3","m":false,"new":[]}`: Trade{"xy", nano, 1, dec("2"), dec("3"), market.Buy},
	`{"u":1,"E":1800000000000000001,"s":"xy","b":"2","B":"3","a":"4","A":"5","c":"6","C":"7"}`: BookTicker{
		"xy", nano, 1, some("2"), some("3"), some("4"), some("5"), some("6"), some("7"),
	},
	`{"e":"bookTicker","u":1,"E":1800000000000000001,"s":"xy","b":"","B":"","a":"","A":""}`: BookTicker{Symbol: "xy", Time: nano, UpdateID: 1},
	`{"e":"depthUpdate","E":1800000000000000001,"s":"xy","U":1,"u":2,"b":[["3","4"]],"a":[]}`: &DepthUpdate{
		"xy", nano, 1, 2, []market.Level{{Price: dec("3"), Size: dec("4")}}, nil,
	},
	`{"lastUpdateId":1,"symbol":"xy","bids":[],"asks":[["2","3"]]}`: Depth{Symbol: "xy", UpdateID: 1, Asks: []market.Level{{Price: dec("2"), Size: dec("3")}}},
	`{"e":"contractStatus","E":1800000000001,"s":"xy","k":"k","c":"c","i":1,"p":"2","o":"o","n":"n"}`: ContractStatus{
		"xy", mill, "k", "c", 1, "o", "n", some("2"),
	},
	`{"e":"requestForQuote","E":1800000000001,"r":"r","s":"xy","S":"OPEN","l":[{"c":"1","o":"NO","s":"Z"}],"n":"2","f":"3","c":4,"w":5,"x":6}`: RFQ{
		ID: "r", Symbol: "xy", Time: mill, State: RFQOpen, Legs: []Leg{{"1", "z", No}}, Notional: some("2"), Executed: some("3"),
		Created: time.UnixMilli(4).UTC(), QuoteBy: time.UnixMilli(5).UTC(), Expires: time.UnixMilli(6).UTC(),
	},
	`{"e":"requestForQuote","i":"i","E":1800000000001,"r":"r","x":"CLOSED","S":"NOVEL","q":"q","p":"1","sz":"2","qs":"WON","vu":3}`: RFQDelivery{
		"i", "r", mill, "NOVEL", "CLOSED", "q", "WON", some("1"), some("2"), time.UnixMilli(3).UTC(),
	},
	`{"e":"orderUpdate","E":1800000000000000001,"T":1,"s":"XY","i":73000000000000003,"X":"FILLED","c":"c","S":"SELL","o":"STOP_LIMIT","O":"YES",` +
		`"p":"2","P":"3","q":"4","z":"5","Z":"6","L":"7","n":"8","t":9,"m":true,"r":"r","x":0,"l":0,"N":0}`: OrderUpdate{
		"xy", nano, time.Unix(0, 1).UTC(), 73000000000000003, OrderFilled, "c", market.Sell, StopLimit, Yes,
		dec("2"), dec("3"), dec("4"), dec("5"), "r", dec("6"), dec("7"), dec("8"), 9, true,
	},
	`{"e":"balanceUpdate","E":1800000000000000001,"u":1,"B":[{"a":"USD","f":"2","c":"-3"}]}`: BalanceUpdate{
		nano, time.Unix(0, 1).UTC(), []Balance{{"USD", dec("2"), dec("-3")}},
	},
	`{"e":"positionReport","E":1800000000000000001,"u":1,"A":2,"P":[{"t":"ec","s":"XY","a":[{"t":"position","v":"-3","c":"USD","o":"NO"}]}]}`: PositionReport{
		nano, time.Unix(0, 1).UTC(), 2, []Position{{"xy", "ec", []Amount{{"position", dec("-3"), "USD", No}}}},
	},
	`{"e":"orderSnapshot","orders":[]}`: nil,
}

func TestDecode(t *testing.T) {
	for text, want := range samples {
		if got := new(decoder).decode([]byte(text)); got.err != nil || !reflect.DeepEqual(got.value, want) {
			t.Errorf("%s\n got %+v, %v\nwant %+v", text, got.value, got.err, want)
		}
	}
}

// scanAgrees checks that whatever the fast path accepts, the JSON library reads alike.
func scanAgrees(t interface{ Fatalf(string, ...any) }, text []byte) (scanned bool) {
	slow := decodeAny(text)
	fast := DepthUpdate{Symbol: "earlier", Bids: make([]market.Level, 3), Asks: make([]market.Level, 1)}
	if !scanDepthUpdate(text, &fast) {
		return false
	}
	if got := fast.clone(); slow.err != nil || !reflect.DeepEqual(slow.value, &got) {
		t.Fatalf("%s\nscanned %+v\nlibrary %+v, %v", text, got, slow.value, slow.err)
	}
	return true
}

func TestScannerAgreesWithTheJSONLibrary(t *testing.T) {
	id, number := rapid.Int64Min(1), rapid.StringMatching(`[0-9]{1,18}(\.[0-9]{1,20})?`)
	level := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("[%q,%q]", number.Draw(t, "price"), number.Draw(t, "size"))
	})
	side := rapid.Map(rapid.SliceOfN(level, 0, 3), func(levels []string) string { return strings.Join(levels, ",") })
	rapid.Check(t, func(t *rapid.T) {
		text := fmt.Sprintf(`{"e":"depthUpdate","E":%d,"s":%q,"U":%d,"u":%d,"b":[%s],"a":[%s]}`,
			id.Draw(t, "E"), rapid.StringMatching(`[a-z0-9-]{1,9}`).Draw(t, "s"), id.Draw(t, "U"), id.Draw(t, "u"),
			side.Draw(t, "b"), side.Draw(t, "a"))
		if !scanAgrees(t, []byte(text)) {
			t.Fatalf("the fast path refused %s", text)
		}
		// Then the same frame with a slip at each place in turn.
		slip := rapid.SampledFrom([]string{"", " ", "0", "9", "-", ".", ",", `"`, `\`, "[", "]", "A", "e", "\xff"}).Draw(t, "slip")
		cut := rapid.IntRange(0, 1).Draw(t, "cut")
		for i := range len(text) + 1 - cut {
			scanAgrees(t, []byte(text[:i]+slip+text[i+cut:]))
		}
	})
}

func FuzzDecode(f *testing.F) {
	for text := range samples {
		f.Add([]byte(text))
	}
	f.Add([]byte(`{"id":1,"status":400,"error":{"code":-1013,"msg":"no"}}`))
	f.Fuzz(func(t *testing.T, text []byte) { scanAgrees(t, text) })
}
