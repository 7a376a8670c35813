package bars_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
)

func TestADisputeOutlastsTheNight(t *testing.T) {
	r := newRig(t, "15:00:00", func(o *bars.Options) { o.Streams = 2 }).watch(1000)
	standby := func(total int64, tradeTime string) {
		tick := r.quote(100, total)
		tick.Stream = 1
		tick.TradeTime = at(tradeTime)
		r.Standby(r.now(), tick)
	}
	r.to("15:00:01").tick(100, 1010)
	standby(2020, "15:00:01")
	r.wait(10 * time.Second)

	r.to("2026-12-24 09:00:00").pulse()
	stale := r.quote(100, 1010)
	stale.TradeTime = at("15:00:01")
	stale.Snapshot = true
	r.send(stale)
	r.EndStandby(sbin)
	standby(2020, "15:00:01")
	if r.Switch(r.now(), sbin, 1) == bars.Seamless {
		t.Error("two totals of 0 were taken for agreement")
	}
}
