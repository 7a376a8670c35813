package bars_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

func TestTheNextTradeClosesEveryTimeframe(t *testing.T) {
	r := newRig(t, "10:13:59", withProgress).watch(1000)
	r.waitUntil("10:14:59")
	r.tick(101, 1010)
	r.waitUntil("10:15:00")
	r.tick(102, 1020)
	r.wait(100 * time.Millisecond)
	r.want(market.Second1, "10:14:59-10:15:00 101 101 101 101 v=10")
	r.want(market.Minute1, "10:14:00-10:15:00 101 101 101 101 v=10")
	r.want(market.Hour1, "09:15:00-10:15:00 101 101 101 101 v=10 partial")
	if r.complete[sbin] != at("10:15:00") {
		t.Errorf("it is called complete through %s", clock(r.complete[sbin]))
	}

	r.Down(r.now())
	r.waitUntil("10:15:05")
	r.wantAbsent("10:15:00-10:15:03 withheld=false")
}

func TestAStampClosesASecondOnceItIsTwoAhead(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	r.to("10:00:05").tick(101, 1010)
	report := func(when string, total int64) {
		r.waitUntil(when)
		tick := r.quote(101, total)
		tick.TradeTime = at("10:00:05")
		r.send(tick)
	}
	report("10:00:06", 1010)
	report("10:00:06.95", 1015)
	r.want(market.Second1)
	report("10:00:07", 1020)
	r.want(market.Second1, "10:00:05-10:00:06 101 101 101 101 v=20")
}

func TestOnlyALaterTradeClosesAMinuteEarly(t *testing.T) {
	for name, spoil := range map[string]func(*bars.Tick){
		"a later stamp on the same trade": func(t *bars.Tick) { t.TradeTime = at("15:29:59") },
		"a wild total":                    func(t *bars.Tick) { t.Volume = some(2_000_000_000) },
		"a poll":                          func(t *bars.Tick) { t.Polled = true },
	} {
		r := newRig(t, "15:29:00").watch(1000)
		r.to("15:29:59").tick(101, 1010)
		next := r.to("15:30:00").quote(101, 1010)
		spoil(next)
		r.send(next)
		r.wait(time.Second)
		if minutes := r.series(sbin, market.Minute1); len(minutes) > 0 {
			t.Errorf("%s closed %s", name, show(minutes[0]))
		}
	}
}

func TestNoStampClosesAMinuteBeforeItsLastTrade(t *testing.T) {
	r := newRig(t, "15:29:00").watch(1000)
	r.to("15:29:59").tick(101, 1010)
	for _, total := range []int64{1010, 1015} {
		tick := r.to("15:30:01").quote(101, total)
		tick.TradeTime = at("15:29:59")
		r.send(tick)
	}
	r.wait(time.Second)
	r.want(market.Second1, "15:29:59-15:30:00 101 101 101 101 v=15")
}

func TestAStampALittleAheadClosesNothingTooSoon(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	r.to("10:00:01").tick(101, 1010)
	r.send(&bars.Tick{Quote: market.Quote{Symbol: tcs, Time: r.venue.Add(4900 * time.Millisecond)}})
	r.to("10:00:02").tick(102, 1020)
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:01-10:00:02 101 101 101 101 v=10", "10:00:02-10:00:03 102 102 102 102 v=10")
}
