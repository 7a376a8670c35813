package fyers_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

func (r *rig) poll(symbols ...market.Symbol) (u feed.Update, err error) {
	var cursors []feed.Cursor
	for _, symbol := range symbols {
		cursors = append(cursors, feed.Cursor{Symbol: symbol})
	}
	err = r.Poll(r.t.Context(), cursors, &u)
	return u, err
}

func (r *rig) answer(status int, body string) {
	r.canned = func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestPollGivesEveryKindOfSymbolAndSetsABadOneAside(t *testing.T) {
	r := overTCP(t)
	r.sim.NewMarket().Step()
	r.sim.SetFaults(simkit.Faults{BadEntries: []market.Symbol{tcs}})
	u, err := r.poll(r.symbols...)
	if err != nil || len(u.Ticks) != len(r.symbols)-1 || len(u.Losses) != 1 || u.Losses[0].Symbol != tcs || u.Losses[0].Why.Code != feed.Unknown {
		t.Fatalf("%d ticks, losses %v, %v", len(u.Ticks), u.Losses, err)
	}
	for _, tick := range u.Ticks {
		want := r.sim.Quote(tick.Symbol)
		want.Time, want.BidSize, want.AskSize, want.OpenInterest = 0, market.Optional{}, market.Optional{}, market.Optional{}
		want.LowerCircuit = market.Optional{}
		want.UpperCircuit = market.Optional{}
		if tick != (feed.Tick{Quote: want}) {
			t.Errorf("\n got %v\nwant %v", tick.Quote, want)
		}
	}
	r.sim.SetFaults(simkit.Faults{BadCalls: []market.Symbol{tcs}})
	if _, err := r.poll(sbin, tcs); !errors.Is(err, feed.ErrBadBatch) {
		t.Errorf("a failed batch gave %v", err)
	}
}

func TestOddQuoteEntries(t *testing.T) {
	r := overTCP(t)
	r.answer(200, `{"s":"ok","d":[
		{"n":"NSE:OTHER-EQ","s":"ok","v":{"lp":1}},
		{"n":"NSE:SBIN-EQ","s":"ok","v":{"lp":8.125e2,"bid":0,"ask":null,"high_price":813,"volume":0,"tt":1}},
		{"n":"NSE:USDINR27JANFUT","s":"ok","v":{"lp":96.5475,"volume":0,"tt":"1"}},
		{"n":"NSE:TCS-EQ","s":"ok","v":{"s":"error","code":-300,"errmsg":"no"}},
		{"n":"NSE:NIFTY50-INDEX","s":"ok","v":{"lp":"NA"}}]}`)
	u, err := r.poll(sbin, dollar, tcs, nifty, future)
	if err != nil || len(u.Ticks) != 2 || len(u.Losses) != 2 {
		t.Fatal(u, err)
	}
	if u.Ticks[0].Quote != (market.Quote{Symbol: sbin, Last: price("812.5"), High: price("813")}) ||
		u.Ticks[1].Quote != (market.Quote{Symbol: dollar, Last: price("96.5475"), Volume: price("0")}) ||
		u.Losses[0].Why.Code != feed.Unknown || u.Losses[1].Why.Code != feed.Unavailable {
		t.Error(u)
	}
}

func kindOf(err error) string {
	exceeded, limited := errors.AsType[*quota.Exceeded](err)
	switch {
	case errors.Is(err, feed.ErrToken):
		return "token"
	case limited:
		return fmt.Sprint("limit ", exceeded.RetryAfter)
	case errors.Is(err, feed.ErrBadBatch):
		return "symbol"
	case err != nil:
		return "other"
	}
	return "none"
}

func TestErrorsAreToldApart(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		for _, c := range []struct {
			status, code int
			want         string
		}{
			{401, -15, "token"}, {200, -16, "token"}, {400, -8, "token"}, {400, -17, "token"}, {403, 0, "token"}, {400, -352, "token"},
			{401, -360, "limit 0s"}, {200, -429, "limit 0s"}, {403, 429, "limit 0s"}, {429, -16, "limit 0s"},
			{422, -300, "symbol"}, {422, -50, "other"}, {500, 0, "other"},
		} {
			r.answer(c.status, fmt.Sprintf(`{"s":"error","code":%d,"message":"about %s"}`, c.code, r.sim.Token()))
			if _, err := r.poll(sbin); kindOf(err) != c.want || strings.Contains(err.Error(), r.sim.Token()) {
				t.Errorf("%v gave %s: %v", c, kindOf(err), err)
			}
		}
		for status, want := range map[int]string{200: "other", 403: "limit 0s", 429: "limit 0s", 503: "other"} {
			r.answer(status, "<html>")
			if _, err := r.poll(sbin); kindOf(err) != want {
				t.Errorf("a page with HTTP %d gave %s: %v", status, kindOf(err), err)
			}
		}
		r.canned = func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "90")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		if _, err := r.poll(sbin); kindOf(err) != "limit 1m30s" || r.Traits().Budget.Paused() < 90*time.Second {
			t.Errorf("Retry-After gave %s and a pause of %s", kindOf(err), r.Traits().Budget.Paused())
		}
	})
}

func TestTheMinutesLimitIsNotBreachedAFourthTime(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		r.sim.SetFaults(simkit.Faults{Throttle: true})
		for range 3 {
			_, _ = r.poll(sbin)
		}
		if pause := r.Traits().Budget.Paused(); pause != 12*time.Hour {
			t.Errorf("paused for %v", pause)
		}
	})
}

func TestCapturedErrors(t *testing.T) {
	for file, want := range map[string]string{
		"rest_errors.jsonl":        "[symbol token token other]",
		"rest_plan_refusals.jsonl": "[limit 0s limit 0s limit 1h0m0s other]",
	} {
		text := captures.Read(t, "fyers/wire/"+file)
		inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
			var kinds []string
			var err error
			for line := range strings.Lines(string(text)) {
				capture := struct {
					Body jsontext.Value `json:"body"`
				}{jsontext.Value(line)}
				if err := json.Unmarshal([]byte(line), &capture); err != nil {
					t.Fatal(err)
				}
				r.answer(400, string(capture.Body)) // so that only the body tells
				_, err = r.poll(sbin)
				kinds = append(kinds, kindOf(err))
			}
			// The last capture of each file says which parameter was wrong, which the user must be shown.
			if fmt.Sprint(kinds) != want || !strings.Contains(err.Error(), "range_from") {
				t.Errorf("%s gave %v, want %s and the reason in %q", file, kinds, want, err)
			}
		})
	}
}

func TestQuotesAndCandlesShareOneBudgetAcrossRestarts(t *testing.T) {
	inFakeTime(t, fyersim.Standard, func(t *testing.T, r *rig) {
		now := market.TimeOf(start)
		for i := range 60 {
			_, pollErr := r.poll(sbin)
			_, err := r.Candles(t.Context(), sbin, market.Minute1, now.Add(-time.Minute), now)
			err = errors.Join(pollErr, err)
			if err != nil {
				t.Fatal(err)
			}
			if i%20 == 0 {
				r.restart()
			}
		}
		if left := r.Traits().Budget.Left().PerDay; r.sim.Stats().Breaches != 0 || left != 5000-120 {
			t.Errorf("%d breaches, %d calls left", r.sim.Stats().Breaches, left)
		}
	})
}
