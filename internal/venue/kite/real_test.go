package kite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// The tests in this file read captures of the real Kite.

func TestRealPacketDecodesAsZerodhaDoes(t *testing.T) {
	var want struct {
		brokerkit.Quote
		Token brokerkit.Key `json:"instrument_token"`
		Time  time.Time     `json:"timestamp"`
	}
	if err := json.Unmarshal(captures.Read(t, "kite/wire/infy_full.json"), &want); err != nil {
		t.Fatal(err)
	}
	got := must(decodeAll(append([]byte{0, 1, 0, tradableSize}, captures.Read(t, "kite/wire/infy_full.packet")...)))[0]
	tick := want.Tick(&brokerkit.Instrument{Precision: 2, Expires: time.Now()}, time.RFC3339)
	tick.Time = market.TimeOf(want.Time)
	if got.key != want.Token || got.Tick != tick {
		t.Errorf("\n got %v\nwant %v", got.Tick, tick)
	}
	book := got.Depth.Book("", 0)
	for i := range brokerkit.Levels {
		bid, ask := want.Depth.Bids[i], want.Depth.Asks[i]
		if book.Bids[i] != (market.Level{Price: bid.Price.OrZero(), Size: bid.Size.OrZero()}) || book.Asks[i] != (market.Level{Price: ask.Price.OrZero(), Size: ask.Size.OrZero()}) {
			t.Errorf("level %d: got %v and %v", i, book.Bids[i], book.Asks[i])
		}
	}
}

func TestRealFramesMakeSense(t *testing.T) {
	packets := must(decodeAll(captures.Read(t, "kite/wire/two_full_packets.bin")))
	for _, frame := range brokertest.CapturedLines[struct {
		Received time.Time `json:"received"`
		Hex      string    `json:"hex"`
	}](t, "kite/wire/frames.jsonl") {
		for _, p := range must(decodeAll(bytesOf(frame.Hex))) {
			if age := market.TimeOf(frame.Received).Sub(p.Time); p.High.Known() && (age < 0 || age > time.Minute) {
				t.Errorf("%d is %v old", p.key, age)
			}
			packets = append(packets, p)
		}
	}
	untraded := 0
	for _, p := range packets {
		last := p.Last.OrZero()
		if !p.High.Known() && p.Volume == some("0") && p.TradeTime == 0 {
			untraded++
		} else if last.Less(p.Low.OrZero()) || p.High.OrZero().Less(last) || p.Ask.OrZero().Less(p.Bid.OrZero()) || p.TradeTime > p.Time {
			t.Errorf("got %v", p)
		}
	}
	if len(packets) != 17 || untraded != 1 {
		t.Errorf("%d full packets, %d of them untraded", len(packets), untraded)
	}
}

func TestRealTicksConserveVolume(t *testing.T) {
	rows := brokertest.CapturedRows(t, "dhan/ticks/nifty_fut_kite.csv")
	moment := func(text string) time.Time { return must(time.Parse("2006-01-02 15:04:05Z07:00", text)) }
	var ticks []brokertest.Arrival
	for _, row := range rows {
		packet := make([]byte, tradableSize)
		for at, column := range map[int]string{0: "instrument_token", 4: "last_price", 16: "volume_traded", 28: "day_open", 32: "day_high", 36: "day_low"} {
			binary.BigEndian.PutUint32(packet[at:], uint32(must(strconv.Atoi(strings.Replace(row[column], ".", "", 1)))))
		}
		binary.BigEndian.PutUint32(packet[44:], uint32(moment(row["last_trade_time"]).Unix()))
		binary.BigEndian.PutUint32(packet[60:], uint32(moment(row["time"]).Unix()))
		var state brokerkit.State
		Decode(packet, nil, &state)
		if state.Last != some(row["last_price"]) {
			t.Fatalf("%s came out as %v", row["last_price"], state.Last)
		}
		state.Symbol = "NSE.NIFTY25DECFUT"
		ticks = append(ticks, brokertest.Arrival{Tick: state.Tick, At: moment(row["time"]).Add(500 * time.Millisecond)})
	}
	want := market.MustDecimal(rows[len(rows)-1]["volume_traded"]).Sub(market.MustDecimal(rows[0]["volume_traded"]))
	if got := brokertest.MinuteVolume(t, ticks); got != want {
		t.Errorf("the bars hold %v, want %v", got, want)
	}
}

func TestRealReplies(t *testing.T) {
	var quote struct {
		Data map[string]jsontext.Value `json:"data"`
	}
	if err := json.Unmarshal(captures.Read(t, "kite/rest/quote.json"), &quote); err != nil {
		t.Fatal(err)
	}
	tick := ticksOf(quote.Data, []*brokerkit.Instrument{{Key: 408065, Name: "NSE:INFY", Precision: 2}})[408065]
	if tick.Last != some("1412.95") || tick.Volume != some("7360198") || tick.Bid.Known() || tick.AskSize != some("5191") ||
		tick.UpperCircuit != some("1528.6") || tick.OpenInterest.Known() || tick.TradeTime.String() != "2021-06-08T10:15:52Z" {
		t.Errorf("got %v", tick)
	}

	bodies := [][]byte{captures.Read(t, "kite/rest/historical_minute.json"), captures.Read(t, "kite/rest/historical_oi.json")}
	for _, line := range brokertest.CapturedLines[map[string]any](t, "kite/rest/candles_2026-10-08.jsonl") {
		bodies = append(bodies, []byte(line["body"].(string)))
	}
	for _, body := range bodies {
		var reply struct {
			Data candles `json:"data"`
		}
		if err := json.Unmarshal(body, &reply); err != nil {
			t.Fatal(err)
		}
		for _, row := range must(reply.Data.rows()) {
			b := row.Bar(sbin, market.Minute1, time.Second, market.TimeOf(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)))
			if !feed.Possible(b) || b.Start.UTC().Hour() != 3 {
				t.Errorf("got %v", b)
			}
		}
	}
}

func TestRealErrors(t *testing.T) {
	var got []string
	for _, e := range brokertest.CapturedLines[struct {
		Status int            `json:"status"`
		Body   jsontext.Value `json:"body"`
	}](t, "kite/rest/errors.jsonl") {
		brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
			r.Answer(http.MethodGet+" /kite/user/profile", e.Status, string(e.Body))
			_, err := r.MarketStatus(t.Context())
			_, exceeded := errors.AsType[*quota.Exceeded](err)
			got = append(got, fmt.Sprint(errors.Is(err, feed.ErrToken), exceeded))
		})
	}
	if want := "true false,true false,false false,true false,false true"; strings.Join(got, ",") != want {
		t.Errorf("bad token and rate limit: got %q, want %q", got, want)
	}
}

// The lists and the masters are of different days, so some instruments are in only one.
func TestRealListsJoin(t *testing.T) {
	for _, c := range []struct {
		list, master string
		segment      catalog.Segment
		want         int
	}{
		{"NSE_2025-10-24.csv.gz", "NSE_CM", catalog.NSECash, 8262 + 119},
		{"futures_2025-11.csv", "MCX_COM", catalog.MCXCommodities, 28},
		{"futures_2025-11.csv", "NSE_CD", catalog.NSECurrencies, 4},
		{"BSE_2025-12.csv.gz", "BSE_CM", catalog.BSECash, 2416 + 2},
		{"NFO_2025-07.csv.gz", "NSE_FO_cut", catalog.NSEDerivatives, 0}, // a year apart: the tokens in common are all reused
	} {
		list := captures.Read(t, "kite/instruments/"+c.list)
		if c.segment == catalog.BSECash { // its owner dropped four columns
			list = []byte("expiry,strike,instrument_type,segment," + strings.ReplaceAll(strings.TrimSpace(string(list)), "\n", "\n,0,EQ,BSE,"))
		}
		if matched := brokertest.MatchRate(t, api{}.list(), list, c.segment, c.master); matched != c.want {
			t.Errorf("%s: %d matched, want %d", c.master, matched, c.want)
		}
	}
}

func TestEveryRealRowIsRead(t *testing.T) {
	for _, list := range []string{"as_served.csv", "NFO_2025-07.csv.gz", "MCX_2023-04.csv.gz"} {
		for _, row := range brokertest.CapturedRows(t, "kite/instruments/"+list) {
			var fields []string
			for _, column := range columns {
				fields = append(fields, row[column])
			}
			if l, err := parseListing(fields); err != nil || l.Segment == "" || !strings.HasPrefix(row["tradingsymbol"], l.Root) {
				t.Fatalf("%q: got %v, %v", fields, l, err)
			}
		}
	}
}
