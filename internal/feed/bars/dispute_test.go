package bars_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
)

func TestADisputeOutlastsTheNight(t *testing.T) {
	r := newRig(t, "15:00:00", twoStreams).watch(1000)
	r.to("15:00:01").tick(100, 1010)
	r.standBy(100, 2020, "15:00:01")
	r.wait(10 * time.Second)

	r.to("2026-12-24 09:00:00").pulse()
	stale := r.quote(100, 1010)
	stale.TradeTime = at("15:00:01")
	stale.Snapshot = true
	r.send(stale)
	r.EndStandby(sbin)
	r.standBy(100, 2020, "15:00:01")
	if r.Switch(r.now(), sbin, 1) == bars.Seamless {
		t.Error("two totals of 0 were taken for agreement")
	}
}

// standBy gives the rig's symbol a tick of the second stream.
func (r *rig) standBy(price, total int64, tradeTime string) {
	tick := r.quote(price, total)
	tick.Stream = 1
	tick.TradeTime = at(tradeTime)
	r.Standby(r.now(), tick)
}

func twoStreams(o *bars.Options) { o.Streams = 2 }

func TestTwoPricesForOneTradeBreakASwitchAtOnce(t *testing.T) {
	r := newRig(t, "10:00:00", twoStreams).watch(1000)
	r.standBy(100, 1000, "10:00:00")
	r.to("10:00:01").tick(105, 1010)
	r.standBy(100, 1010, "10:00:01")
	if r.Switch(r.now(), sbin, 1) == bars.Seamless {
		t.Error("one bar would hold the prices of both")
	}
}

func TestAPriceAheadOfItsVolumeDoesNotBreakASwitch(t *testing.T) {
	r := newRig(t, "10:00:00", twoStreams).watch(1000)
	r.standBy(100, 1000, "10:00:00")
	r.to("10:00:01").tick(100, 1010)
	r.standBy(100, 1010, "10:00:01")
	r.to("10:00:02").standBy(105, 1010, "10:00:01")
	if r.Switch(r.now(), sbin, 1) != bars.Seamless {
		t.Error("sampling was taken for a disagreement")
	}
}

func TestALagOverMidnightIsNoDispute(t *testing.T) {
	r := newRig(t, "15:00:00", twoStreams).watch(1000)
	r.standBy(100, 1000, "15:00:00")
	r.to("23:59:55").pulse()
	r.to("23:59:56").pulse()
	r.to("23:59:58")
	delayed := r.quote(100, 1000)
	delayed.TradeTime = at("15:00:00")
	r.to("2026-12-24 00:00:01").standBy(100, 1000, "15:00:00")
	r.wait(time.Second)
	r.send(delayed) // which turns the clock back
	r.send(delayed)
	r.wait(4 * time.Second)
	if r.Switch(r.now(), sbin, 1) != bars.Seamless {
		t.Error("yesterday's total was compared with today's")
	}
}
