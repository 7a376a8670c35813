package fyers_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/market"
)

func (r *rig) candles(symbol market.Symbol, tf market.Timeframe, back time.Duration) []market.Bar {
	r.t.Helper()
	now := market.TimeOf(start)
	bars, err := r.Candles(r.t.Context(), symbol, tf, now.Add(-back), now.Add(time.Hour))
	if err != nil {
		r.t.Fatal(err)
	}
	return bars
}

func span(b market.Bar) string {
	return b.Start.UTC().In(calendar.IST()).Format("Jan 2 15:04:05") + b.End.UTC().In(calendar.IST()).Format("-15:04:05")
}

func TestCandlesLieOnTheGridAndNoneIsStillForming(t *testing.T) {
	r := overTCP(t)
	for _, c := range []struct {
		tf   market.Timeframe
		back time.Duration
		want string
	}{
		{market.Second15, time.Minute, "3 from Dec 23 11:31:30-11:31:45 to Dec 23 11:32:00-11:32:15"},
		{market.Minute1, 3 * time.Hour, "137 from Dec 23 09:15:00-09:16:00 to Dec 23 11:31:00-11:32:00"},
		{market.Hour1, 21 * time.Hour, "3 from Dec 22 15:15:00-15:30:00 to Dec 23 10:15:00-11:15:00"},
		{market.Day1, 72 * time.Hour, "2 from Dec 21 00:00:00-00:00:00 to Dec 22 00:00:00-00:00:00"},
	} {
		bars := r.candles("NSE.M&M-EQ", c.tf, c.back)
		if got := fmt.Sprint(len(bars), " from ", span(bars[0]), " to ", span(bars[len(bars)-1])); got != c.want {
			t.Errorf("%s: got %s, want %s", c.tf, got, c.want)
		}
	}
	if !r.candles(future, market.Minute5, time.Hour)[0].OpenInterest.Known() || r.candles(sbin, market.Minute5, time.Hour)[0].OpenInterest.Known() {
		t.Error("a future has open interest and a share has none")
	}
}

func TestCandleValues(t *testing.T) {
	r := overTCP(t)
	minute := start.Truncate(time.Minute).Add(-time.Minute)
	row := fmt.Sprintf("[%d,96.5475,96.56,96.5,96.5525,1200,77]", minute.Unix())
	r.answer(200, `{"s":"ok","candles":[`+row+`]}`)
	d := market.MustDecimal
	want := market.Bar{
		Symbol: dollar, Timeframe: market.Minute1, Flags: market.Backfill, Start: market.TimeOf(minute), End: market.TimeOf(minute.Add(time.Minute)),
		Open: d("96.5475"), High: d("96.56"), Low: d("96.5"), Close: d("96.5525"), Volume: d("1200"), OpenInterest: price("77"),
	}
	if bars := r.candles(dollar, market.Minute1, time.Hour); len(bars) != 1 || bars[0] != want {
		t.Errorf("got %v, want %v", bars, want)
	}
	r.answer(200, `{"s":"no_data"}`)
	if bars := r.candles(dollar, market.Minute1, time.Hour); len(bars) != 0 {
		t.Errorf("no data gave %v", bars)
	}
	for _, bad := range []string{"[1,2,3]", "[1,null,1,1,1,1]", "[1e15,1,1,1,1,1]", "null", `"x"`} {
		r.answer(200, `{"s":"ok","candles":[`+bad+","+row+`]}`)
		if bars := r.candles(dollar, market.Minute1, time.Hour); !slices.Contains(bars, want) {
			t.Errorf("%s cost the good candle: %v", bad, bars)
		}
	}
}

func TestCandlesStayWithinThePlan(t *testing.T) {
	inFakeTime(t, fyersim.Standard, func(t *testing.T, r *rig) {
		for _, tf := range []market.Timeframe{market.Second1, market.Second30} {
			if _, err := r.Candles(t.Context(), sbin, tf, 0, market.TimeOf(start)); !errors.Is(err, feed.ErrNoCandles) {
				t.Errorf("%s gave %v", tf, err)
			}
		}
		const year = 365 * 24 * time.Hour
		bars := r.candles(sbin, market.Hour1, 3*year)
		if age, calls := start.Sub(bars[0].Start.UTC()), r.sim.Stats().Calls["history"]; age > year || age < year*98/100 || calls != 4 {
			t.Errorf("%d calls reached back %s", calls, age)
		}
		perDay := map[string]int{}
		for _, b := range bars {
			perDay[b.Start.UTC().Format(time.DateOnly)]++
		}
		for day, n := range perDay {
			if n != 7 && day != "2025-12-24" && day != "2026-12-23" {
				t.Errorf("%s has %d hours: the pages do not join", day, n)
			}
		}
	})
}
