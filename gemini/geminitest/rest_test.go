package geminitest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/market"
)

func TestREST(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetLevels("BTCUSD", levels("99 1 98 2"), nil)
		v.Trade("BTCUSD", market.Sell, dec("99"), dec("0.5"))
		for path, want := range map[string]string{
			"/v1/symbols":                            `200 ["btcusd","btcgusdperp"]`,
			"/v1/symbols/details/btcusd":             `200 "symbol":"BTCUSD" "base_currency":"BTC" "quote_increment":0.01,`,
			"/v1/symbols/details/nope":               `400 "result":"error" "reason":"InvalidSymbol"`,
			"/v1/book/BTCUSD?limit_bids=1":           `200 {"asks":[],"bids":[{"amount":"1","price":"99","timestamp":"946684800"}]}`,
			"/v1/book/BTCUSD?limit_bids=0":           `200 "price":"98"`,
			"/v1/trades/btcusd":                      `200 "amount":"0.5" "price":"99" "tid":1006, "timestampms":946684800000, "type":"sell"`,
			"/v1/trades/btcusd?since_tid=x":          `400 InvalidParameterValue`,
			"/v2/candles/btcusd/1h":                  `400 InvalidParameterValue`,
			"/v2/derivatives/candles/btcgusdperp/1m": `200 []`,
			"/v2/derivatives/candles/btcgusdperp/5m": `400 InvalidParameterValue`,
		} {
			status, _, body := v.get(path)
			for fragment := range strings.FieldsSeq(want) {
				if got := fmt.Sprint(status, " ", body); !strings.Contains(got, fragment) {
					t.Errorf("%s: got %s, want %s in it", path, got, fragment)
				}
			}
		}
	})
}

func TestTradePages(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		for range 600 {
			v.Trade("BTCUSD", market.Buy, dec("100"), dec("1")) // ids 1003, 1006 and so on
			time.Sleep(time.Second)
		}
		for query, want := range map[string]string{
			"":                                         "50 from 2800 to 2653",
			"limit_trades=9999":                        "500 from 2800 to 1303",
			"limit_trades=2&since_tid=1003":            "2 from 1009 to 1006",
			"limit_trades=2&timestamp=946684801":       "2 from 1012 to 1009",
			"limit_trades=2&timestamp=946684800999":    "2 from 1009 to 1006",
			"since_tid=2797&timestamp=946684800000000": "1 from 2800 to 2800",
		} {
			_, _, body := v.get("/v1/trades/btcusd?" + query)
			rows := decode[[]struct{ Tid int64 }](t, body)
			equal(t, query, fmt.Sprint(len(rows), " from ", rows[0].Tid, " to ", rows[len(rows)-1].Tid), want)
		}
	})
}

func TestCandlesJoinAMadeUpPastToRealTrades(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		for _, price := range []string{"101", "103", "99", "102"} {
			v.Trade("BTCUSD", market.Buy, dec(price), dec("0.25"))
		}
		time.Sleep(90 * time.Second)
		get := func(frame string) [][6]market.Decimal {
			_, _, body := v.get("/v2/candles/btcusd/" + frame)
			return decode[[][6]market.Decimal](t, body)
		}
		minutes, hours := get("1m"), get("1hr")
		equal(t, "rows", fmt.Sprint(len(minutes), len(hours), len(get("1day"))), "1440 1463 364")
		equal(t, "newest", fmt.Sprint(minutes[:2]), "[[946684860000 102 102 102 102 0] [946684800000 101 103 99 102 1]]")
		equal(t, "the past ends at the opening price", minutes[2][4], dec("100"))

		want := minutes[61] // the hour before the start
		for _, m := range slices.Backward(minutes[2:61]) {
			want[2] = slices.MaxFunc([]market.Decimal{want[2], m[2]}, market.Decimal.Cmp)
			want[3] = slices.MinFunc([]market.Decimal{want[3], m[3]}, market.Decimal.Cmp)
			want[4], want[5] = m[4], want[5].Add(m[5])
		}
		equal(t, "an hour is its minutes", hours[1], want)
		if want[2] == want[3] || want[5].IsZero() {
			t.Errorf("the past is flat: %v", want)
		}
	})
}

func TestRESTFaults(t *testing.T) {
	withVenue(t, geminitest.Options{}, func(t *testing.T, v venue) {
		v.SetFaults(geminitest.Faults{RESTPerMinute: 2})
		var got []string
		for range 4 {
			status, header, _ := v.get("/v1/symbols")
			got = append(got, fmt.Sprint(status, header["Retry-After"]))
			time.Sleep(20 * time.Second)
		}
		equal(t, "replies", strings.Join(got, ", "), "200 [], 200 [], 429 [20], 200 []")
		v.SetFaults(geminitest.Faults{RESTStatus: http.StatusBadGateway})
		status, _, _ := v.get("/v1/trades/btcusd?since_tid=1")
		equal(t, "status", status, http.StatusBadGateway)
		equal(t, "last call", v.Requests()[4].Params, "/v1/trades/btcusd?since_tid=1")
	})
}
