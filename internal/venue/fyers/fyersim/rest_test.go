package fyersim_test

import (
	"crypto/sha256"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const quoteSBIN = "/data/quotes?symbols=NSE:SBIN-EQ"

func TestQuotes(t *testing.T) {
	dollar := fyersim.Instrument{Symbol: "NSE.USDINR00FEBFUT", Price: dec("96.5475"), Multiplier: 100}
	bubble(t, fyersim.Options{}, append(three[:3:3], dollar), func(t *testing.T, r *rig) {
		r.Trade(mm, dec("101.05"), 30)
		const both = quoteSBIN + ",NSE:M%26M-EQ"
		r.expect(both, 200, `"lp":101.05`)
		r.expect("/data/quotes?symbols=NSE:USDINR00FEBFUT", 200, `"lp":96.5475`)
		r.expect("/data/quotes?symbols=NSE.SBIN-EQ", 200, `"code":-300`)
		r.expect(quoteSBIN+strings.Repeat(",X", 50), 422, `"code":-50`)

		r.SetFaults(simkit.Faults{BadEntries: []market.Symbol{mm}})
		r.expect(both, 200, `"lp":812.5`)
		r.expect(both, 200, `"code":-300`)
		r.SetFaults(simkit.Faults{BadCalls: []market.Symbol{mm}})
		r.expect(both, 422, `"code":-300`)
		r.expect(quoteSBIN, 200, `"lp":812.5`)
		time.Sleep(time.Second)
		r.SetFaults(simkit.Faults{Throttle: true})
		r.expect(quoteSBIN, 429, `"code":-360`)
		r.SetFaults(simkit.Faults{RESTDown: true})
		r.expect(quoteSBIN, 503, "Service Unavailable")
		equal(t, "calls and breaches", [...]int{r.Stats().Calls["quotes"], r.Stats().Breaches}, [...]int{10, 0})
	})
}

func TestRateLimits(t *testing.T) {
	// spend makes calls that must all be allowed, with a pause after each.
	spend := func(r *rig, calls int, pause time.Duration) {
		for range calls {
			r.expect(quoteSBIN, 200, "")
			time.Sleep(pause)
		}
	}
	bubble(t, fyersim.Options{Plan: fyersim.Standard}, three, func(t *testing.T, r *rig) {
		spend(r, 5, 199*time.Millisecond)
		r.expect(quoteSBIN, 429, "Standard plan limit of 5 requests/second")
		for range 3 {
			time.Sleep(time.Minute)
			spend(r, 50, time.Second)
			r.expect(quoteSBIN, 429, "50 requests/minute")
		}
		time.Sleep(time.Minute)
		spend(r, 50, time.Second)
		r.expect(quoteSBIN, 429, "")
		time.Sleep(time.Hour)
		r.expect(quoteSBIN, 429, "") // the fourth breach blocks the day
		equal(t, "breaches", r.Stats().Breaches, 6)
		time.Sleep(18 * time.Hour)
		spend(r, 1, 0)
	})
	plan := fyersim.Prime
	plan.PerDay = 1000
	bubble(t, fyersim.Options{Plan: plan}, three, func(_ *testing.T, r *rig) {
		spend(r, 1000, 120*time.Millisecond)
		r.expect(quoteSBIN, 429, "Prime plan limit of 1,000 requests/day")
	})
}

func TestLoginGivesATokenThatExpires(t *testing.T) {
	bubble(t, fyersim.Options{TokenLife: time.Hour}, three, func(t *testing.T, r *rig) {
		time.Sleep(time.Hour)
		r.expect(quoteSBIN, 401, `"code":-16`)
		const page = "/api/v3/generate-authcode?response_type=code&state=a%26b&client_id="
		r.expect(page+"OTHER-100&redirect_uri=http://127.0.0.1:1/", 400, "-352")
		r.expect(page+fyersim.AppID+"&redirect_uri=/elsewhere", 400, "loopback")
		back := must(url.Parse(r.call("GET", page+fyersim.AppID+"&redirect_uri=http://127.0.0.1:1/", "").header.Get("Location"))).Query()
		equal(t, "state", back.Get("state"), "a&b")

		exchange := func(secret string) reply {
			return r.call("POST", "/api/v3/validate-authcode", fmt.Sprintf(`{"grant_type":"authorization_code","appIdHash":"%x","code":%q}`,
				sha256.Sum256([]byte(fyersim.AppID+":"+secret)), back.Get("auth_code")))
		}
		equal(t, "a wrong secret", exchange("wrong").status, 400)
		if got := exchange(fyersim.Secret); !strings.Contains(got.text, `"access_token":"`+r.Token()) {
			t.Errorf("got %v", got)
		}
		equal(t, "a used code", exchange(fyersim.Secret).status, 401)
		r.expect(quoteSBIN, 200, "")
	})
}

func TestMastersAgreeWithTheTokenCall(t *testing.T) {
	bubble(t, fyersim.Options{}, nil, func(t *testing.T, r *rig) {
		r.List(fyersim.Sample(time.Now())...)
		for file, want := range map[string][2]string{
			"NSE_CM": {"NSE:BAJAJ-AUTO-EQ", "0"}, "BSE_CM": {"BSE:SENSEX-INDEX", "10"}, "NSE_FO": {"NSE:NIFTY00FEBFUT", "11"},
			"BSE_FO": {"BSE:ITC00FEB407.5PE", "14"}, "NSE_CD": {"NSE:USDINR00FEBFUT", "16"}, "MCX_COM": {"MCX:CRUDEOIL00FEBFUT", "30"},
		} {
			rows := map[string][]string{}
			for _, row := range must(csv.NewReader(strings.NewReader(r.call("GET", "/sym_details/"+file+".csv", "").text)).ReadAll()) {
				rows[row[9]] = row
			}
			row := rows[want[0]]
			if len(row) != 21 || row[2] != want[1] || row[0][:4] != row[10]+row[11] || row[0][10:] != row[12] {
				t.Fatalf("%s has %q for %s", file, row, want[0])
			}
			got := r.call("POST", "/data/symbol-token", fmt.Sprintf(`{"symbols":[%q,"NSE:NOPE-EQ"]}`, want[0])).text
			equal(t, "tokens", got, fmt.Sprintf(`{"code":200,"invalidSymbol":["NSE:NOPE-EQ"],"s":"ok","validSymbol":{%q:%q}}`, want[0], row[0]))
		}
		r.expect("/sym_details/index_hsm_mapping.json", 200, `"NSE:NIFTY50-INDEX":"Nifty 50"`)
		r.expect("/sym_details/NOPE.csv", 404, "")
		r.SetFaults(simkit.Faults{MastersDown: true})
		r.expect("/sym_details/NSE_CM.csv", 503, "")
	})
}

func historyPath(resolution string, from, to time.Time) string {
	return fmt.Sprintf("/data/history?symbol=NSE:SBIN-EQ&date_format=0&resolution=%s&range_from=%d&range_to=%d", resolution, from.Unix(), to.Unix())
}

func (r *rig) candles(resolution string, from, to time.Time) [][6]market.Decimal {
	var body struct{ Candles [][6]market.Decimal }
	if err := json.Unmarshal([]byte(r.call("GET", historyPath(resolution, from, to), "").text), &body); err != nil {
		r.t.Fatal(err)
	}
	return body.Candles
}

func TestHistoryHoldsTheTradesPlayed(t *testing.T) {
	bubble(t, fyersim.Options{}, three, func(t *testing.T, r *rig) {
		start := time.Now()
		r.expect(historyPath("1", start, start.Add(time.Hour)), 200, `"s":"no_data"`)
		for _, price := range []string{"10", "12", "9", "11", "20"} {
			r.Trade(sbin, dec(price), 5)
			time.Sleep(15 * time.Second)
		}
		equal(t, "minutes", fmt.Sprint(r.candles("1", start, time.Now())), "[[946684800 10 12 9 11 20] [946684860 20 20 20 20 5]]")
		equal(t, "the day", fmt.Sprint(r.candles("D", start, time.Now())), "[[946684800 10 20 9 20 25]]")
		r.expect("/data/history?symbol=NSE:SBIN-EQ&date_format=1&resolution=60&range_from=2000-01-01&range_to=2000-01-01&oi_flag=1",
			200, "[[946683000,10,20,9,20,25,0]]")
	})
}

func TestSyntheticHistoryAddsUpAndLeadsIntoTheQuote(t *testing.T) {
	bubble(t, fyersim.Options{Hours: fyersim.CashHours}, nil, func(t *testing.T, r *rig) {
		time.Sleep(2*24*time.Hour + 6*time.Hour) // Monday, 11:30
		r.List(fyersim.Instrument{Symbol: sbin, Price: dec("812.5"), Underway: true})
		now, q := time.Now(), r.Quote(sbin)
		days := r.candles("D", now.AddDate(0, 0, -4), now)
		equal(t, "days, of which two are a weekend", len(days), 2)
		equal(t, "Friday's close", days[0][4], q.PrevClose.OrZero())
		equal(t, "today", fmt.Sprint(days[1][1:]), fmt.Sprint([]market.Optional{q.Open, q.High, q.Low, q.Last, q.Volume}))

		halves, sum := r.candles("30", now.Add(-6*time.Hour), now), market.Decimal{}
		equal(t, "the first half hour", halves[0][0], market.Int(now.Add(-135*time.Minute).Unix()))
		for _, c := range halves {
			sum = sum.Add(c[5])
			if !c[3].Less(c[2]) || c[1].Less(c[3]) || c[2].Less(c[4]) {
				t.Errorf("candle %v", c)
			}
		}
		equal(t, "volume", sum, q.Volume.OrZero())
	})
}

func TestHistoryRefusals(t *testing.T) {
	bubble(t, fyersim.Options{Plan: fyersim.Standard}, three, func(_ *testing.T, r *rig) {
		now := time.Now()
		for path, text := range map[string]string{
			historyPath("1S", now, now):                                    `"resolution"`,
			historyPath("5S", now, now):                                    "no history in seconds",
			historyPath("1", now.AddDate(0, 0, -101), now):                 "100 days",
			historyPath("1", now.AddDate(-2, 0, 0), now.AddDate(-2, 0, 1)): `"range_from"`,
			strings.Replace(historyPath("1", now, now), "SBIN", "NOPE", 1): "-300",
		} {
			r.expect(path, 422, text)
		}
	})
}
