package dhan

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
	"github.com/tickmux/tickmux/market"
)

// The tests in this file read captures of the real Dhan.

type sdkPacket struct {
	Segment      byte            `json:"exchange_segment"`
	ID           uint32          `json:"security_id"`
	Unix         int64           `json:"unix"`
	Last         market.Optional `json:"LTP"`
	Average      market.Optional `json:"avg_price"`
	Volume       market.Optional `json:"volume"`
	OpenInterest market.Optional `json:"OI"`
	Open         market.Optional `json:"open"`
	High         market.Optional `json:"high"`
	Low          market.Optional `json:"low"`
	PrevClose    market.Optional `json:"close"`
	Depth        []struct {
		Bid     market.Decimal `json:"bid_price"`
		Ask     market.Decimal `json:"ask_price"`
		BidSize market.Decimal `json:"bid_quantity"`
		AskSize market.Decimal `json:"ask_quantity"`
	} `json:"depth"`
}

func (p sdkPacket) agreesWith(d decoded) bool {
	book := d.Depth.Book("", 0)
	for i, level := range p.Depth {
		if book.Bids[i] != (market.Level{Price: level.Bid, Size: level.BidSize}) || book.Asks[i] != (market.Level{Price: level.Ask, Size: level.AskSize}) {
			return false
		}
	}
	return d.key == keyOf(p.Segment, p.ID) && max(d.Time, d.TradeTime) == market.Time(p.Unix*1000) && len(book.Bids) == len(p.Depth) &&
		d.Last == p.Last && d.Open == p.Open && d.High == p.High && d.Low == p.Low && d.PrevClose == p.PrevClose &&
		d.OpenInterest == p.OpenInterest && d.Volume.OrZero() == p.Volume.OrZero() && d.AveragePrice.OrZero() == p.Average.OrZero()
}

func TestRealFramesDecodeAsDhansSDKDoes(t *testing.T) {
	for _, file := range []string{"index_quotes.jsonl", "future_quote_full.jsonl"} {
		for _, frame := range brokertest.CapturedLines[struct {
			Hex     string      `json:"hex"`
			Packets []sdkPacket `json:"packets"`
		}](t, "dhan/wire/"+file) {
			got := must(decodeAll(bytesOf(frame.Hex)))
			for i, want := range frame.Packets {
				if len(got) != len(frame.Packets) || !want.agreesWith(got[i]) {
					t.Errorf("\n got %v\nwant %v", got, frame.Packets)
				}
			}
		}
	}
}

func TestRealTicksConserveVolume(t *testing.T) {
	var ticks []brokertest.Arrival
	for _, row := range brokertest.CapturedRows(t, "dhan/ticks/nifty_fut_dhan.csv") {
		if row["type"] != "full" {
			continue
		}
		arrived := must(time.ParseInLocation(time.DateTime, row["time"], calendar.IST()))
		packet := bytesOf(full)
		for at, column := range map[int]string{8: "ltp", 46: "open", 54: "high", 58: "low"} {
			binary.LittleEndian.PutUint32(packet[at:], math.Float32bits(float32(must(strconv.ParseFloat(row[column], 32)))))
		}
		binary.LittleEndian.PutUint32(packet[14:], uint32(arrived.Unix()+zoneSeconds)) // the trade time was not kept
		binary.LittleEndian.PutUint32(packet[22:], uint32(must(strconv.Atoi(row["volume"]))))
		tick := must(decodeAll(packet))[0].Tick
		if _, onTick := tick.Last.OrZero().Scaled(1); !onTick {
			t.Fatalf("%s came out as %v", row["ltp"], tick.Last)
		}
		tick.Symbol = "NSE.NIFTY25DECFUT"
		ticks = append(ticks, brokertest.Arrival{Tick: tick, At: arrived})
	}
	if got := brokertest.MinuteVolume(t, ticks); got != market.Int(50_850) {
		t.Errorf("the bars hold %v", got)
	}
}

type exchange struct {
	Path    string         `json:"path"`
	Request map[string]any `json:"request"`
	Status  int            `json:"status"`
	Body    string         `json:"body"`
}

func (e exchange) refusal() error {
	reply := rest.Reply{Status: e.Status, Body: []byte(e.Body)}
	if code, message, failed := failureOf(reply); failed {
		return refusal(reply, code, message)
	}
	return nil
}

func TestRealCandlesAreOnTheGrid(t *testing.T) {
	for _, e := range brokertest.CapturedLines[exchange](t, "dhan/rest/candles.jsonl") {
		brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
			symbol, tf := sbin, market.Day1
			if e.Request["instrument"] == "INDEX" {
				symbol = "NSE.NIFTY50-INDEX"
			}
			if interval, intraday := e.Request["interval"]; intraday {
				tf = must(market.ParseTimeframe(fmt.Sprint(interval, "m")))
			}
			r.MustLookUp(symbol)
			r.Answer("POST /dhan"+e.Path, e.Status, e.Body)
			from := market.TimeOf(must(time.ParseInLocation(time.DateOnly, e.Request["fromDate"].(string), calendar.IST())))
			bars, err := r.Candles(t.Context(), symbol, tf, from, from.Add(60*24*time.Hour))
			if e.Status != 200 {
				if !errors.Is(err, feed.ErrToken) {
					t.Errorf("%s: %v", e.Body, err)
				}
				return
			}
			schedule := r.Traits().Calendar.For(symbol)
			_, faults := feed.CheckCandles(schedule, bars)
			if err != nil || len(bars) == 0 || len(faults) > 0 {
				t.Errorf("%v: %d candles, faults %v, %v", e.Request, len(bars), faults, err)
			}
			for _, b := range bars {
				if tf != market.Day1 && !schedule.InSession(b.Start) {
					t.Errorf("%v is out of hours", b)
				}
			}
		})
	}
}

func TestRealEmptyQuotesGiveNoPrice(t *testing.T) {
	for _, e := range brokertest.CapturedLines[exchange](t, "dhan/rest/quotes.jsonl") {
		var reply quotes
		if err := errors.Join(e.refusal(), json.Unmarshal([]byte(e.Body), &reply)); err != nil {
			t.Error(err)
		}
		for _, tick := range reply.ticks([]*brokerkit.Instrument{instrumentOf(keyOf(nseDerivatives, 49081)), instrumentOf(keyOf(nseCash, 13247))}) {
			if tick.Last.Known() || tick.Volume.Known() || tick.TradeTime != 0 {
				t.Errorf("got %v", tick)
			}
		}
	}
}

func TestRealErrors(t *testing.T) {
	var got []string
	for _, e := range brokertest.CapturedLines[exchange](t, "dhan/rest/errors_second_hand.jsonl") {
		err := e.refusal()
		_, exceeded := errors.AsType[*quota.Exceeded](err)
		got = append(got, fmt.Sprint(err != nil, errors.Is(err, feed.ErrToken), exceeded))
	}
	if want := "true true false,true true false,true false true,true false false"; strings.Join(got, ",") != want {
		t.Errorf("error, bad token and rate limit: got %q, want %q", got, want)
	}
}

// derivatives returns a list that its owner saved with columns and dates of their own, in Dhan's.
func derivatives(t *testing.T) []byte {
	prefixes := map[string]string{"BSE_FNO": "BSE,D", "MCX_COMM": "MCX,M"}
	list := []byte(strings.Join(columns, ",") + "\n")
	for _, row := range brokertest.CapturedRows(t, "dhan/masters/derivatives_2025-08.csv.gz") {
		if prefix := prefixes[row["exchangeSegment"]]; prefix != "" {
			expiry := must(time.Parse("02-01-2006 15:04", row["expiryDate"])).Format(time.DateTime)
			list = fmt.Appendln(list, strings.Join([]string{prefix, row["securityId"], row["instrument"], row["tradingSymbol"], expiry, row["strikePrice"], row["optionType"]}, ","))
		}
	}
	return list
}

// The lists and the masters are months apart, so many instruments are in only one.
func TestRealListsJoin(t *testing.T) {
	later := captures.Read(t, "dhan/masters/cash_indices_2026-06.csv.gz")
	for _, c := range []struct {
		list    []byte
		master  string
		segment catalog.Segment
		want    int
	}{
		{captures.Read(t, "dhan/masters/nse_cash_2025-08.csv.gz"), "NSE_CM", catalog.NSECash, 7656 + 13},
		{later, "NSE_CM", catalog.NSECash, 7738 + 114},
		{later, "BSE_CM", catalog.BSECash, 10439 + 28},
		{derivatives(t), "BSE_FO", catalog.BSEDerivatives, 330},
		{derivatives(t), "MCX_COM", catalog.MCXCommodities, 103},
	} {
		if matched := brokertest.MatchRate(t, api{}.list(), c.list, c.segment, c.master); matched != c.want {
			t.Errorf("%s: %d matched, want %d", c.master, matched, c.want)
		}
	}
}

func TestDhansOwnRowsAreRead(t *testing.T) {
	var got []string
	for _, row := range brokertest.CapturedRows(t, "dhan/masters/raw_rows.csv") {
		var fields []string
		for _, column := range columns {
			fields = append(fields, row[column])
		}
		l := must(parseListing(fields))
		got = append(got, strings.TrimSpace(fmt.Sprintln(l.Root, l.Kind, l.Expiry.Year(), l.Strike)))
	}
	if want := "1 0,GOLD future 2026 0,NIFTY call 2024 25800,TCS  1 0,NIFTY index 1 0"; strings.Join(got, ",") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
