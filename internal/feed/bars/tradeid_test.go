package bars_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

func TestTradeFilter(t *testing.T) {
	type trade struct {
		id     uint64
		ms     market.Time
		size   int64
		polled bool
		isNew  bool
	}
	for name, trades := range map[string][]trade{
		"repeats":               {{100, 1, 1, false, true}, {110, 2, 1, false, true}, {100, 1, 1, true, false}, {110, 2, 1, true, false}},
		"an id a little high":   {{100, 1, 1, false, true}, {900, 2, 1, false, true}, {120, 3, 1, false, true}, {130, 4, 1, false, true}, {120, 3, 1, true, false}},
		"in a burst":            {{100, 1, 1, false, true}, {900, 2, 1, false, true}, {120, 2, 2, false, true}, {130, 2, 3, false, true}},
		"high by just one step": {{100, 1, 1, false, true}, {102, 2, 1, false, true}, {102, 3, 2, false, true}, {103, 4, 1, false, true}},
		"that REST corrects":    {{100, 1, 1, false, true}, {900, 2, 1, false, true}, {110, 2, 1, true, false}, {120, 3, 1, true, true}},
		"an id a little low":    {{100, 1, 1, false, true}, {90, 2, 1, false, true}, {120, 3, 1, false, true}, {100, 1, 1, true, false}},
	} {
		var filter bars.TradeFilter
		for i, c := range trades {
			verdict := filter.Judge(&bars.Trade{ID: c.id, Time: c.ms, Price: market.Int(5), Size: market.Int(c.size), Polled: c.polled})
			if isNew := verdict != bars.Repeat; isNew != c.isNew {
				t.Errorf("%s: trade %d is new: %t", name, i, isNew)
			}
		}
	}
}

func TestAPollFetchesAgainATradeWhoseIDMayBeTooHigh(t *testing.T) {
	r := streaming(t)
	r.Trade(r.now(), &bars.Trade{Symbol: sbin, Time: r.venue, ID: 1_000_000, Price: market.Int(6), Size: market.Int(1)})
	r.Down(r.now())
	if id, _ := r.Cursor(r.now(), sbin); id != 5 {
		t.Fatalf("the poll would start after %d", id)
	}
	r.to("10:00:15").trade(6, "10:00:12", true)
	r.trade(7, "10:00:13", true)
	r.Covered(r.now(), sbin, r.now())
	r.take()
	r.want(market.Second1, fiveTrades, "10:00:12-10:00:13 6 6 6 6 v=1", "10:00:13-10:00:14 7 7 7 7 v=1 polled")
}

func TestAFarPriceThatOnlySilenceFollowsIsAGap(t *testing.T) {
	r := streaming(t)
	r.trade(600, "10:00:12", false)
	r.waitUntil("10:05:00")
	r.trade(601, "10:05:00", false)
	r.wait(2 * time.Second)
	r.want(market.Second1, fiveTrades, "10:00:12-10:00:13 gap upstream v=1", "10:05:00-10:05:01 601 601 601 601 v=1")
}
