package bars_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/market"
)

func TestPrices(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	for i, price := range []int64{101, 104, 99, 102} {
		r.to("10:00:05").tick(price, 1010+10*int64(i))
	}
	bookOnly := r.to("10:00:06").quote(102, 1040)
	bookOnly.TradeTime = at("10:00:05")
	r.send(bookOnly)
	r.to("10:00:07").tick(102, 1040) // only the trade time differs
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:05-10:00:06 101 104 99 102 v=40", "10:00:07-10:00:08 102 102 102 102 v=0")
}

func TestSnapshotMakesNoBar(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	r.wait(24 * time.Hour)
	if len(r.entries) != 0 {
		t.Errorf("got %s", show(r.entries[0]))
	}
	if _, due := r.Next(r.now()); due {
		t.Error("an idle builder asks to be woken")
	}
}

func TestAHandleThatIsOutOfDateIsIgnored(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	stale := r.Add(sbin, bars.Past{})
	r.Release(r.now(), sbin)
	r.waitUntil("2026-12-24 11:59:00")
	r.add(sbin)
	r.watch(2000)
	tick := r.to("2026-12-24 11:59:01").quote(101, 2005)
	tick.Handle = stale
	r.send(tick)
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:00-11:59:00 gap unsubscribed v=2000", "11:59:01-11:59:02 101 101 101 101 v=5")
}

func TestBarStretchesToNewHighOrLowOfDay(t *testing.T) {
	r := newRig(t, "10:00:00").watch(1000)
	send := func(when string, total, high, low int64) {
		tick := r.to(when).quote(100, 1000+total)
		tick.High = some(high)
		tick.Low = some(low)
		r.send(tick)
	}
	send("10:00:01", 1, 105, 95)
	send("10:00:02", 2, 107, 94)
	r.Down(r.now())
	send("10:00:10", 2, 120, 80)
	send("10:00:11", 3, 120, 80)
	r.wait(5 * time.Second)
	r.want(market.Second1,
		"10:00:01-10:00:02 100 100 100 100 v=1",
		"10:00:02-10:00:03 100 107 94 100 v=1 partial|unconfirmed",
		"10:00:11-10:00:12 100 100 100 100 v=1")
}

func TestVolume(t *testing.T) {
	type seen struct {
		when, traded string
		total        int64
	}
	const yesterday = "2026-12-22 15:29:00"
	for name, c := range map[string]struct {
		ticks []seen
		want  string
	}{
		"a fall is ignored":   {[]seen{{"10:00:00", "", 1_000_000}, {"10:00:01", "", 1_000_250}, {"10:00:02", "", 1_000_100}, {"10:00:03", "", 1_000_400}}, "250 150"},
		"stale total":         {[]seen{{"09:04:00", yesterday, 9000}, {"09:04:01", yesterday, 9000}, {"09:04:02", "", 12}}, "12"},
		"stale at midnight":   {[]seen{{"09:04:00", "00:00:00", 9000}, {"09:04:02", "", 12}}, "12"},
		"stale after a trade": {[]seen{{"10:00:00", "", 50}, {"10:00:01", yesterday, 9000}, {"10:00:02", "", 60}}, "10"},
		"new day above":       {[]seen{{yesterday, "", 500}, {"09:15:00", "", 800}}, "800"},
		"new day below":       {[]seen{{yesterday, "", 500}, {"09:15:00", "", 30}}, "30"},
		"new day equal":       {[]seen{{yesterday, "", 500}, {"09:15:00", "", 500}}, "500"},
		"wrap":                {[]seen{{"10:00:00", "", 1<<32 - 10}, {"10:00:01", "", 5}, {"10:00:02", "", 1<<32 - 1}, {"10:00:03", "", 25}}, "15 20"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.ticks[0].when)
			for _, s := range c.ticks {
				tick := r.to(s.when).quote(100, s.total)
				if s.traded != "" {
					tick.TradeTime = at(s.traded)
				}
				r.send(tick)
			}
			r.wait(5 * time.Second)
			var got []string
			for _, bar := range r.series(sbin, market.Second1) {
				if !bar.Flags.Has(market.Flat) {
					got = append(got, bar.Volume.String())
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("volumes %v, want %s", got, c.want)
			}
		})
	}
}

func TestFlatBars(t *testing.T) {
	for name, c := range map[string]struct {
		trades map[string]int64 // price by time
		want   []string
	}{
		"for two minutes":          {map[string]int64{"10:00:10": 101}, []string{"10:00:11-10:02:10 at 101"}},
		"from the price's change":  {map[string]int64{"10:00:10": 101, "10:01:00": 101}, []string{"10:00:11-10:01:00 at 101", "10:01:01-10:02:10 at 101"}},
		"again after a new change": {map[string]int64{"10:00:10": 101, "10:01:00": 102}, []string{"10:00:11-10:01:00 at 101", "10:01:01-10:03:00 at 102"}},
		"not before the open":      {map[string]int64{"09:14:00": 101}, []string{"09:15:00-09:16:00 at 101"}},
		"not after the close":      {map[string]int64{"15:29:50": 101}, []string{"15:29:51-15:30:00 at 101"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "09:00:00").watch(0)
			for i, when := range slices.Sorted(maps.Keys(c.trades)) {
				r.waitUntil(when)
				r.tick(c.trades[when], int64(i+1))
			}
			r.wait(time.Hour)
			r.wantFlats(c.want...)
		})
	}
}

func TestLateTickJoinsTheNextBar(t *testing.T) {
	r := newRig(t, "10:00:00").watch(0)
	inGrace, late := r.to("10:00:08").quote(101, 5), r.to("10:00:05").quote(102, 12)
	r.to("10:00:10").pulse()
	r.waitUntil("10:00:10.9")
	r.send(inGrace)
	r.waitUntil("10:00:11")
	r.send(late)
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:08-10:00:09 101 101 101 101 v=5", "10:00:09-10:00:10 102 102 102 102 v=7 late")
	if r.LateTicks(0) != 1 {
		t.Errorf("%d late ticks", r.LateTicks(0))
	}
}

func TestClockFollowsARiseInLatency(t *testing.T) {
	r := newRig(t, "10:00:00").watch(0)
	for i := range int64(60) {
		tick := r.quote(100, i+1)
		if i >= 10 {
			tick.Time = tick.Time.Add(-4 * time.Second)
			tick.TradeTime = tick.Time
		}
		r.send(tick)
		r.wait(time.Second)
	}
	// Four repeat old stamps, and two more find their bars closed already.
	if late := r.LateTicks(0); late != 6 {
		t.Errorf("%d of 60 ticks were late, want 6", late)
	}
}

func TestStampFarAhead(t *testing.T) {
	for name, c := range map[string]struct {
		next string
		want []string
	}{
		"twice":        {"10:05:01", []string{"10:00:03-10:00:04 101 101 101 101 v=5", "10:00:04-10:00:05 102 102 102 102 v=1"}},
		"contradicted": {"10:00:04", []string{"10:00:03-10:00:04 101 101 101 101 v=5", "10:00:04-10:00:05 102 102 102 102 v=1"}},
		"alone":        {"", []string{"10:00:03-10:00:04 101 101 101 101 v=5"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "10:00:00").watch(0)
			ahead := r.to("10:05:00").quote(101, 5)
			r.to("10:00:03").send(ahead)
			if c.next != "" {
				next := r.to(c.next).quote(102, 6)
				r.to("10:00:04").send(next)
			}
			r.wait(10 * time.Second)
			r.want(market.Second1, c.want...)
		})
	}
}

// ahead sends a trade whose stamps are off by the given amount, and lets a second pass.
func (r *rig) ahead(off time.Duration, price, total int64) {
	t := r.quote(price, total)
	t.Time = t.Time.Add(off)
	t.TradeTime = t.TradeTime.Add(off)
	r.send(t)
	r.wait(time.Second)
}

func TestWildStampsLeaveTheClockAlone(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, first := range []bool{false, true} {
		r := newRig(t, "10:00:00")
		if !first {
			r.pulse()
		}
		r.snapshot(100, 0)
		r.to("10:00:01").ahead(year, 101, 5)
		r.ahead(year, 102, 6)
		r.tick(103, 8)
		r.wait(10 * time.Second)
		r.want(market.Second1,
			"10:00:01-10:00:02 101 101 101 101 v=5", "10:00:02-10:00:03 102 102 102 102 v=1", "10:00:03-10:00:04 103 103 103 103 v=2")
	}
}

func TestWildStampsAreBelievedOnceNothingElseHasComeForAMinute(t *testing.T) {
	r := newRig(t, "10:00:00").watch(0)
	for total := range int64(62) {
		r.ahead(time.Hour, 100, total+1)
	}
	if got := clock(r.Clock(r.now())); got != "11:01:02" {
		t.Fatalf("the clock says %s", got)
	}
}

// A paused virtual machine misses the time on both of its clocks.
func TestJumpAcrossAReconnectIsAGap(t *testing.T) {
	r := newRig(t, "10:00:00").watch(0)
	r.Down(r.now())
	r.slept = time.Hour
	r.skew = -time.Hour
	r.to("11:00:00").snapshot(101, 50)
	r.to("11:00:01").tick(102, 51)
	r.to("11:00:02").tick(103, 53)
	r.wait(10 * time.Second)
	r.want(market.Second1,
		"10:00:00-11:00:00 gap upstream v=50", "11:00:01-11:00:02 102 102 102 102 v=1", "11:00:02-11:00:03 103 103 103 103 v=2")
}

// unstamped sends a tick of a venue that has only last-trade times.
func (r *rig) unstamped(tradeTime string, price, total int64) {
	r.send(&bars.Tick{Quote: market.Quote{Symbol: sbin, Last: some(price), Volume: some(total)}, TradeTime: at(tradeTime)})
}

func TestADelayedTradeWithNoStampIsLate(t *testing.T) {
	r := newRig(t, "10:00:00").watch(0)
	r.to("10:00:01").unstamped("10:00:01", 101, 5)
	r.waitUntil("10:00:06")
	r.unstamped("10:00:01", 102, 7)
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:01-10:00:02 101 101 101 101 v=5", "10:00:04-10:00:05 102 102 102 102 v=2 late")
}

func TestALoneTradeOutweighsALocalClockThatIsALittleSlow(t *testing.T) {
	r := newRig(t, "10:00:00")
	r.skew = -27 * time.Second
	r.unstamped("09:50:00", 100, 1000)
	r.waitUntil("10:00:30")
	r.unstamped("10:00:30", 101, 1005)
	r.wait(10 * time.Second)
	r.want(market.Second1, "10:00:30-10:00:31 101 101 101 101 v=5")
}

func TestLocalClockPlacesByArrival(t *testing.T) {
	r := newRig(t, "10:00:00", func(o *bars.Options) { o.LocalClock = true }).watch(0)
	r.skew = 7 * time.Second
	r.to("10:00:01.5").tick(101, 5)
	r.wait(500 * time.Millisecond)
	r.want(market.Second1, "10:00:08-10:00:09 101 101 101 101 v=5")
}

func TestLongerBars(t *testing.T) {
	r := newRig(t, "15:00:00").watch(0)
	for i, when := range []string{"15:27:50", "15:28:30", "15:28:40", "15:31:00"} {
		r.waitUntil(when)
		tick := r.quote(110-int64(i), 10*int64(i+1))
		tick.OpenInterest = some(int64(500 + i))
		r.send(tick)
	}
	r.waitUntil("15:32:02")
	r.want(market.Minute1,
		"15:27:00-15:28:00 110 110 110 110 v=10",
		"15:28:00-15:29:00 109 109 108 108 v=20", // its flat seconds at 110 give no price
		"15:31:00-15:32:00 107 107 107 107 v=10 off_session")
	minutes := r.series(sbin, market.Minute1)
	if got := show(minutes[2]); got != "15:29:00-15:30:00 108 108 108 108 v=0 flat" || minutes[1].OpenInterest != some(502) {
		t.Errorf("quiet minute %s, open interest before it %s", got, minutes[1].OpenInterest)
	}
	r.waitUntil("2026-12-24 00:00:02")
	r.want(market.Minute30, "15:15:00-15:30:00 110 110 108 108 v=30", "15:30:00-16:00:00 107 107 107 107 v=10 off_session")
	r.want(market.Day1, "00:00:00-00:00:00 110 110 107 107 v=40 partial")
}

func TestJoiningMidMinuteGivesAPartialBar(t *testing.T) {
	r := newRig(t, "11:32:55").watch(700)
	r.to("11:32:57").tick(101, 710)
	r.to("11:33:10").tick(102, 730)
	r.waitUntil("11:34:02")
	r.want(market.Minute1, "11:32:00-11:33:00 101 101 101 101 v=10 partial", "11:33:00-11:34:00 102 102 102 102 v=20")
}

func TestAShutDayGivesBarsAndOneWarning(t *testing.T) {
	r := newRig(t, "2026-12-25 10:00:00").watch(0)
	r.to("2026-12-25 10:00:01").tick(101, 5)
	r.to("2026-12-25 10:00:02").tick(101, 7)
	r.wait(5 * time.Second)
	r.want(market.Second1, "10:00:01-10:00:02 101 101 101 101 v=5 off_session", "10:00:02-10:00:03 101 101 101 101 v=2 off_session")
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "trades on 2026-12-25") {
		t.Errorf("warnings %q", r.warnings)
	}
}
