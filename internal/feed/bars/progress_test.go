package bars_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

func withProgress(o *bars.Options) { o.Progress = true }

// wantAbsent checks SBIN's absences, each as it last stood.
func (r *rig) wantAbsent(want ...string) {
	r.t.Helper()
	var got []string
	var from market.Time
	for _, a := range r.absences {
		if a.Symbol != sbin {
			continue
		}
		if a.From == from {
			got = got[:len(got)-1]
		}
		from = a.From
		got = append(got, fmt.Sprint(clock(a.From), "-", clock(a.Until), " withheld=", a.Withheld))
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("absences %q, want %q", got, want)
	}
}

func TestTheHorizonMovesThoughNothingTrades(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress).watch(1000)
	r.waitUntil("10:05:02")
	if clock(r.horizon) != "10:05:00" {
		t.Errorf("the horizon is %s", clock(r.horizon))
	}
	r.wantAbsent()
}

func TestAVenueThatNeverAnswersHoldsNothingBack(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress)
	r.wait(0)
	r.waitUntil("10:01:07")
	r.wantAbsent("10:00:00-10:01:00 withheld=false")
}

func TestTheHorizonOfAFastLocalClockIsTakenBack(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress)
	r.skew = time.Minute
	r.wait(time.Second)
	r.snapshot(100, 1000)
	r.pulse()
	r.waitUntil("10:00:05")
	if clock(r.horizon) != "10:00:03" {
		t.Errorf("the horizon is %s", clock(r.horizon))
	}
}

func TestADelayedFirstTradeDoesNotFollowItsMarker(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress)
	r.send(&bars.Tick{Quote: market.Quote{Symbol: sbin, Last: some(100), Volume: some(1000)}, TradeTime: at("09:59:58"), Snapshot: true})
	r.waitUntil("10:00:40")
	r.unstamped("10:00:30", 101, 1005)
	r.wait(10 * time.Second)
	r.want(market.Second1, "10:00:33-10:00:34 101 101 101 101 v=5 late")
}

func TestADelayedStandbyDoesNotReopenWhatAMarkerHasPassed(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress, func(o *bars.Options) { o.Streams = 2 }).watch(1000)
	same := r.quote(100, 1000)
	same.Stream = 1
	same.Snapshot = true
	r.Standby(r.now(), same)

	r.waitUntil("10:05:00") // by when it is too quiet for flat bars
	delayed := r.quote(101, 1005)
	delayed.Stream = 1
	r.waitUntil("10:05:08")
	r.Standby(r.now(), delayed)
	r.Switch(r.now(), sbin, 1)
	r.wait(10 * time.Second)
	r.want(market.Second1, "10:05:06-10:05:07 101 101 101 101 v=5 late")
}

func TestBarsThatARestartOwesAreMissedFromTheirEnd(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress).watch(1000)
	r.to("10:00:02").tick(101, 1005)
	r.Close(r.now())
	r.take()
	r.to("10:02:00").boot()
	r.wait(0)
	r.waitUntil("10:02:30") // with no stamp to close them by
	r.wantAbsent("10:00:04-10:02:23 withheld=true")
}

func TestAQuickRestartOwesTheBarsThatEndedJustBeforeIt(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress).watch(1000)
	r.to("10:00:02").tick(101, 1005)
	r.Close(r.now())
	r.take()
	r.to("10:00:08").boot()
	r.wait(0)
	r.waitUntil("10:00:40")
	r.wantAbsent("10:00:04-10:00:33 withheld=true")
}

func TestASymbolIsAbsentOnlyWhileItIsLostInSession(t *testing.T) {
	r := newRig(t, "15:29:00", withProgress).watch(1000)
	r.waitUntil("15:29:20")
	r.pulse()
	r.Lose(r.now(), sbin)
	r.waitUntil("15:29:40")
	r.snapshot(101, 1010)
	r.waitUntil("15:31:00")
	r.Down(r.now())
	r.waitUntil("15:40:00")
	r.wantAbsent("15:29:18-15:29:38 withheld=false")
}

func TestBarsThatWaitLongForEvidenceAreWithheld(t *testing.T) {
	r := newRig(t, "10:00:00", withProgress).watch(1_000_000)
	r.to("10:00:01").tick(100, 1_000_010)
	r.waitUntil("10:00:10")
	r.tick(101, 5_000_000)
	r.waitUntil("10:00:15")
	if r.complete[sbin] > at("10:00:10") {
		t.Errorf("it is called complete through %s", clock(r.complete[sbin]))
	}
	r.waitUntil("10:00:40")
	r.tick(102, 5_000_010)
	r.wait(5 * time.Second)
	r.wantAbsent("10:00:08-10:00:38 withheld=true")
}
