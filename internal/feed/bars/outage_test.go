package bars_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const firstBar = "10:00:10-10:00:11 101 101 101 101 v=10"

// trading returns a rig whose stream was last heard at 10:00:20, after one trade.
func trading(t *testing.T) *rig {
	r := newRig(t, "09:59:00").watch(1000)
	r.to("10:00:10").tick(101, 1010)
	r.waitUntil("10:00:20")
	r.pulse()
	return r
}

func TestStallGivesAGapOverItsFlatBars(t *testing.T) {
	r := trading(t)
	r.waitUntil("10:00:50")
	r.Down(r.now())
	r.waitUntil("10:03:30.4")
	if got := r.snapshot(120, 7010); got != bars.Missed {
		t.Errorf("outcome %d", got)
	}
	r.to("10:03:40").tick(121, 7015)
	r.Down(r.now())
	r.waitUntil("10:04:02")
	const gap = "10:00:20-10:03:30 gap upstream v=6000"
	r.want(market.Second1, firstBar, gap, "10:03:40-10:03:41 121 121 121 121 v=5 partial")
	r.want(market.Minute1, "10:00:00-10:01:00 101 101 101 101 v=10 partial", gap, "10:03:00-10:04:00 121 121 121 121 v=5 partial")
	r.wantFlats("10:00:11-10:00:48 at 101")
}

func TestGapEndsAfterABarThatItWouldTieWith(t *testing.T) {
	r := trading(t)
	r.Down(r.now())
	r.to("10:01:00.2").snapshot(101, 1020)
	r.want(market.Second1, firstBar, "10:00:20-10:01:00 gap upstream v=10")
	r.want(market.Minute1, "10:00:00-10:01:00 101 101 101 101 v=10 partial", "10:00:20-10:01:00.001 gap upstream v=10")
}

func TestNoGapIfNothingTraded(t *testing.T) {
	r := trading(t)
	r.Down(r.now())
	r.waitUntil("10:00:40")
	if got := r.snapshot(101, 1010); got != bars.NothingMissed {
		t.Errorf("outcome %d", got)
	}
	r.waitUntil("10:05:00")
	r.want(market.Minute1, "10:00:00-10:01:00 101 101 101 101 v=10")
	r.wantFlats("10:00:11-10:00:20 at 101", "10:00:40-10:02:10 at 101")
}

func TestIndexGapHasNoVolume(t *testing.T) {
	r := newRig(t, "10:00:00")
	index := func(when string, price int64) {
		r.to(when).send(&bars.Tick{Quote: market.Quote{Symbol: sbin, Time: r.venue, Last: some(price)}})
	}
	index("10:00:00", 100)
	index("10:00:01", 101)
	r.Down(r.now())
	index("10:00:30", 105)
	r.Down(r.now())
	index("10:10:00", 105) // the same price proves nothing
	r.want(market.Second1, "10:00:01-10:00:02 101 101 101 101 v=0 partial", "10:00:02-10:00:30 gap upstream v=", "10:00:30.001-10:10:00 gap upstream v=")
}

func TestFailoverToPollingAndBack(t *testing.T) {
	r := trading(t)
	r.Down(r.now())
	r.to("10:00:30").sample(100, 1005) // REST lags the socket
	r.to("10:00:35").sample(103, 1050)
	r.to("10:00:40").sample(103, 1050)
	r.to("10:00:45").snapshot(104, 1070)
	r.to("10:00:46").tick(105, 1071)
	r.Down(r.now())
	r.wait(time.Minute)
	r.want(market.Second1, firstBar,
		"10:00:35-10:00:36 103 103 103 103 v=40 polled",
		"10:00:40-10:00:45 gap upstream v=20",
		"10:00:46-10:00:47 105 105 105 105 v=1 partial")
	r.wantFlats("10:00:11-10:00:20 at 101")
}

func TestGapAcrossDaysHoldsTodaysTotal(t *testing.T) {
	r := trading(t)
	r.Down(r.now())
	r.to("2026-12-24 09:30:00").snapshot(90, 300)
	r.want(market.Second1, firstBar, "10:00:20-09:30:00 gap upstream v=300")
}

func TestOvernightOutageIsAGapOnlyIfItCutASessionShort(t *testing.T) {
	for from, want := range map[string][]string{
		"15:00:00": {firstBar, "15:00:00-08:50:00 gap upstream v=0"},
		"16:30:00": {firstBar},
	} {
		r := trading(t)
		r.to(from).pulse()
		r.Down(r.now())
		stale := r.to("2026-12-24 08:50:00").quote(101, 1010)
		stale.Snapshot = true
		stale.TradeTime = at("10:00:10")
		r.send(stale)
		r.want(market.Second1, want...)
	}
}

func TestPolledTotalOfYesterdayIsNoVolume(t *testing.T) {
	r := newRig(t, "09:16:00")
	stale := r.quote(100, 9000)
	stale.TradeTime = at("00:00:00")
	r.send(stale)
	r.Down(r.now())
	r.to("09:16:10").sample(100, 9000)
	r.to("09:16:15").sample(100, 9000)
	r.to("09:16:20").sample(101, 12)
	r.wait(5 * time.Second)
	r.want(market.Second1, "09:16:20-09:16:21 101 101 101 101 v=12 polled")
}

func TestWakingGivesOneGap(t *testing.T) {
	r := trading(t)
	r.to("11:00:00").slept = at("11:00:00").Sub(at("10:00:20"))
	r.Suspend(r.now())
	r.snapshot(150, 9010)
	r.to("11:00:01").tick(151, 9013)
	r.wait(3 * time.Second)
	r.want(market.Second1, firstBar, "10:00:20-11:00:00 gap upstream v=8000", "11:00:01-11:00:02 151 151 151 151 v=3")
	r.wantFlats("10:00:11-10:00:20 at 101")
}

func TestReleaseAndAddAgain(t *testing.T) {
	r := trading(t)
	r.Release(r.now(), sbin)
	r.to("10:00:30").tick(999, 1500)
	r.waitUntil("10:01:02")
	const minute = "10:00:00-10:01:00 101 101 101 101 v=10 partial"
	r.want(market.Minute1, minute)

	r.waitUntil("10:02:30")
	r.Add(sbin, bars.Past{})
	r.snapshot(102, 2010)
	r.want(market.Minute1, minute, "10:00:20-10:02:30 gap unsubscribed v=1000")
}

func TestRestart(t *testing.T) {
	for gap, stop := range map[string]func(*rig){
		"10:22:08-10:23:10.001 gap restart v=100":  func(*rig) {},
		"10:22:08-10:23:10 gap unsubscribed v=100": func(r *rig) { r.Release(r.now(), sbin) },
	} {
		r := trading(t)
		r.to("10:20:30").tick(90, 1030)
		r.to("10:22:07.5").tick(95, 1060)
		stop(r)
		r.Close(r.now())
		r.take()

		r.to("10:23:10").boot()
		r.snapshot(96, 1160)
		r.to("10:23:11").tick(97, 1161)
		r.waitUntil("2026-12-24 00:00:02")
		r.want(market.Minute5, "10:00:00-10:05:00 101 101 101 101 v=10", gap, "10:20:00-10:25:00 90 97 90 97 v=51 partial")
		r.want(market.Day1, gap, "00:00:00-00:00:00 101 101 90 97 v=61 partial")
	}
}

func TestAfterAPowerCutTheGapSupersedesABarThatMayHaveBeenSent(t *testing.T) {
	r := newRig(t, "09:59:00").watch(1000)
	r.to("10:00:10").tick(101, 1010)
	r.waitUntil("10:00:59.5")
	r.Tick(r.now(), r.quote(102, 1030))
	r.to("10:01:02").Advance(r.now()) // which sends the minute with a close of 102, though nothing records it

	r.powerCut = at("10:00:59")
	r.to("10:03:10").boot()
	r.snapshot(103, 1100)
	r.pulse()
	r.waitUntil("10:05:03")
	r.want(market.Minute1, "10:00:00-10:01:00 101 101 101 101 v=10 partial", "10:00:00-10:03:10.001 gap restart v=100")
	r.want(market.Minute5, "10:00:11-10:03:10.001 gap restart v=90", "10:00:00-10:05:00 101 101 101 101 v=10 partial")
}

func TestABreakWithinOneSecondMakesTheDayPartial(t *testing.T) {
	r := newRig(t, "09:00:00").watch(0)
	r.to("10:00:02").tick(101, 10)
	r.to("10:00:03").pulse()
	r.to("10:00:03.4").pulse()
	r.Lose(r.now(), sbin)
	r.snapshot(102, 30)
	r.pulse()
	r.waitUntil("2026-12-24 00:00:02")
	r.want(market.Day1, "10:00:03-10:00:03.001 gap upstream v=20", "00:00:00-00:00:00 101 101 101 101 v=10 partial")
}

func TestGapOfAQuickCrashEndsAfterTheBarThatWasNotRecorded(t *testing.T) {
	r := newRig(t, "09:59:00", func(o *bars.Options) { o.Grace = 250 * time.Millisecond }).watch(1000)
	r.to("10:00:10").tick(101, 1010)
	r.waitUntil("10:00:11.5")
	r.tick(102, 1020)
	r.to("10:00:12.8").Advance(r.now())
	sent := r.Take().Entries[0]

	r.boot()
	r.snapshot(102, 1020)
	r.to("10:00:12.9").tick(103, 1025)
	r.wait(time.Second)
	entries := r.series(sbin, market.Second1)
	if gap := entries[slices.IndexFunc(entries, func(e series.Entry) bool { return e.IsGap() })]; gap.End <= sent.End {
		t.Errorf("a client that has %s would drop %s", show(sent), show(gap))
	}
}

func TestYesterdaysOpenBarsComeAfterARestart(t *testing.T) {
	r := trading(t)
	r.waitUntil("15:30:05")
	r.pulse()
	r.waitUntil("16:00:00")
	r.Close(r.now())
	r.take()
	r.to("2026-12-24 09:00:00").boot()
	stale := r.quote(101, 1010)
	stale.Snapshot = true
	stale.TradeTime = at("10:00:10")
	r.send(stale)
	r.pulse()
	r.want(market.Day1, "00:00:00-00:00:00 101 101 101 101 v=10 partial", "16:00:00-09:00:00.001 gap restart v=0")
}

func TestAnEndDuringAnUnnoticedStallLeavesNoFalseFlatBars(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"crash":   (*rig).boot,
		"stop":    func(r *rig) { r.Close(r.now()); r.take(); r.boot() },
		"release": func(r *rig) { r.Release(r.now(), sbin); r.take(); r.add(sbin) },
	} {
		r := trading(t)
		r.waitUntil("10:00:40")
		end(r)
		r.to("10:01:00").snapshot(102, 1020)
		r.pulse()
		entries := r.series(sbin, market.Second1)
		if gap := entries[len(entries)-1]; !gap.IsGap() || gap.Start != at("10:00:20") {
			t.Errorf("after a %s the series ends with %s, want a gap from the last sign of life", name, show(gap))
		}
	}
}

func TestAStallBeforeTheCloseIsInTheGapOfAStopAfterIt(t *testing.T) {
	r := trading(t)
	r.waitUntil("15:31:00")
	r.Close(r.now())
	r.take()
	if through := r.marks[sbin].Through; through != at("10:00:20") {
		t.Errorf("the next gap would start at %s", clock(through))
	}
}

func TestYesterdaysTotalIsKnownForStaleAfterARestart(t *testing.T) {
	r := trading(t)
	r.to("2026-12-24 09:00:00").pulse()
	stale := r.quote(101, 1010)
	stale.TradeTime = at("10:00:10")
	r.send(stale)
	r.Close(r.now())
	r.take()
	r.to("2026-12-24 09:15:00").boot()
	r.sample(101, 1010)
	r.to("2026-12-24 09:15:05").sample(102, 7)
	if total := r.Total(sbin); total != some(7) {
		t.Errorf("today's total is %v, want 7", total)
	}
}

func TestAPolledTotalThatMayBeYesterdaysWaitsForAChange(t *testing.T) {
	r := trading(t)
	r.Down(r.now()) // and 90 more trade before the close
	r.to("2026-12-24 09:15:00").sample(101, 1100)
	r.to("2026-12-24 09:15:05").sample(101, 1100)
	r.to("2026-12-24 09:15:10").sample(102, 7)
	entries := r.series(sbin, market.Second1)
	if gap := entries[len(entries)-1]; !gap.IsGap() || gap.Volume != market.Int(7) || r.Total(sbin) != some(7) {
		t.Errorf("the series ends with %s and the total is %v, want 7 for both", show(gap), r.Total(sbin))
	}
}

func TestRestartSeesAStoreGapThatEndsAfterTheLastWholeMinute(t *testing.T) {
	r := trading(t)
	r.waitUntil("10:01:30")
	r.pulse()
	r.Close(r.now())
	r.take()
	minute := &r.entries[slices.IndexFunc(r.entries, func(e series.Entry) bool { return e.Timeframe == market.Minute1 })]
	ends := r.ends[sbin]
	minute.Reason = market.GapStore
	minute.End++
	ends[market.Minute1] = minute.End
	r.ends[sbin] = ends
	r.to("10:01:40").boot()
	r.snapshot(102, 1020)
	r.pulse()
	r.want(market.Minute5, "10:01:30-10:01:40.001 gap restart v=")
}

func TestRestartGapGivesNoVolumeWhereTheOpenBarLostSome(t *testing.T) {
	r := trading(t)
	r.Close(r.now())
	r.take()
	r.entries[slices.IndexFunc(r.entries, func(e series.Entry) bool { return !e.Volume.IsZero() })].Reason = market.GapStore
	r.to("10:00:30").boot()
	r.snapshot(102, 1020)
	r.pulse()
	for tf, unknown := range map[market.Timeframe]bool{market.Second1: false, market.Second5: false, market.Minute1: true} {
		entries := r.series(sbin, tf)
		if gap := entries[len(entries)-1]; !gap.IsGap() || gap.VolumeUnknown != unknown {
			t.Errorf("the %s series ends with %s", tf, show(gap))
		}
	}
}

// trade sends a trade of size 1 at a price of its id.
func (r *rig) trade(id int64, when string, polled bool) bool {
	defer r.take()
	return r.Trade(r.now(), &bars.Trade{Symbol: sbin, Time: at(when), ID: uint64(id), Price: market.Int(id), Size: market.Int(1), Polled: polled})
}

// streaming returns a rig that has had trades 1 to 5, and was last heard at 10:00:12.
func streaming(t *testing.T) *rig {
	r := newRig(t, "10:00:00", byTrade, alwaysOpen)
	r.pulse()
	r.Resume(r.now(), sbin, false)
	for id := range int64(5) {
		r.to("10:00:10").trade(id+1, "10:00:10", false)
	}
	r.to("10:00:12").pulse()
	return r
}

const fiveTrades = "10:00:10-10:00:11 1 5 1 5 v=5"

func TestEachTradeCountsOnceAcrossAReconnect(t *testing.T) {
	r := streaming(t)
	r.Down(r.now())
	r.to("10:00:15").Resume(r.now(), sbin, false)
	for id := int64(3); id <= 7; id++ {
		when := "10:00:16"
		if id <= 5 {
			when = "10:00:10"
		}
		if isNew := r.to("10:00:16").trade(id, when, false); isNew != (id > 5) {
			t.Errorf("trade %d: new is %t", id, isNew)
		}
	}
	r.wait(2 * time.Second)
	r.want(market.Second1, fiveTrades, "10:00:12-10:00:15 gap upstream v=", "10:00:16-10:00:17 6 7 6 7 v=2")
}

func TestBarWaitsForAPollToCoverIt(t *testing.T) {
	r := streaming(t)
	r.Down(r.now())
	r.waitUntil("10:00:20.6")
	if id, _ := r.Cursor(r.now(), sbin); id != 5 {
		t.Errorf("cursor %d", id)
	}
	asked := r.now()
	r.trade(6, "10:00:14", true)
	r.trade(7, "10:00:20.1", true)
	r.to("10:00:23").Covered(r.now(), sbin, asked)
	r.waitUntil("10:01:30")
	const sixth = "10:00:14-10:00:15 6 6 6 6 v=1 polled"
	r.want(market.Second1, fiveTrades, sixth)
	r.want(market.Minute1)

	r.trade(8, "10:00:20.9", true)
	r.Covered(r.now(), sbin, r.now())
	r.take()
	r.want(market.Second1, fiveTrades, sixth, "10:00:20-10:00:21 7 8 7 8 v=2 polled")
	r.want(market.Minute1, "10:00:00-10:01:00 1 8 1 8 v=8 polled|partial")
	r.wantFlats("10:00:11-10:00:12 at 5")
}

func TestGapReachesIntoTheBarThatAStallCutShort(t *testing.T) {
	r := streaming(t)
	r.to("10:00:20.3").trade(6, "10:00:20.3", false)
	r.waitUntil("10:00:38.5")
	r.Down(r.now())
	r.trade(7, "10:00:20.8", true)
	r.want(market.Second1, fiveTrades, "10:00:20-10:00:21 6 6 6 6 v=1")
	r.Covered(r.now(), sbin, r.now())
	r.take()
	r.want(market.Second1, fiveTrades, "10:00:20-10:00:21 6 6 6 6 v=1", "10:00:20.3-10:00:38.001 gap upstream v=1")
}

func TestTradesPolledTooLateGoIntoAGap(t *testing.T) {
	r := streaming(t)
	r.Down(r.now())
	r.waitUntil("10:10:00.5")
	r.want(market.Minute1, "10:00:00-10:01:00 1 5 1 5 v=5 partial")
	r.trade(6, "10:00:14", true)
	r.trade(7, "10:07:00", true)
	r.Covered(r.now(), sbin, r.now())
	r.take()
	r.want(market.Second1, fiveTrades, "10:00:12-10:10:00.001 gap upstream v=2")
}

func TestADayIsWholeIfItsSessionWasSeen(t *testing.T) {
	for _, c := range []struct {
		name, from string
		runs       []string // when each ends, and the next begins
		partial    bool
	}{
		{"never stopped", "09:00:00", nil, false},
		{"stopped for the night", "09:00:00", []string{"16:00:00", "2026-12-24 09:00:00"}, false},
		{"restarted in the evening", "09:00:00", []string{"15:35:00", "15:45:00", "16:00:00", "17:00:00"}, false},
		{"restarted before the open", "08:00:00", []string{"09:05:00", "09:10:00"}, false},
		{"joined late", "10:15:00", nil, true},
		{"joined late, and stopped for the night", "10:15:00", []string{"16:00:00", "2026-12-24 09:00:00"}, true},
		{"stopped early", "09:00:00", []string{"15:20:00", "2026-12-24 09:00:00"}, true},
		{"restarted at noon and in the evening", "09:00:00", []string{"12:20:00", "12:30:00", "16:00:00", "17:00:00"}, true},
	} {
		r, total := newRig(t, c.from).watch(1000), int64(1000)
		trade := func(until market.Time) { // in every other hour, so that no hour's flag tells
			for _, when := range []string{"09:01:00", "11:20:00", "13:20:00", "15:50:00"} {
				if r.venue < at(when) && at(when) < until {
					r.waitUntil(when)
					total++
					r.tick(100, total)
				}
			}
			r.wait(until.Sub(r.venue))
			r.pulse()
		}
		for run := range slices.Chunk(c.runs, 2) {
			trade(at(run[0]))
			r.Close(r.now())
			r.take()
			r.to(run[1]).boot()
			r.watch(total)
		}
		trade(at("2026-12-24 09:05:00"))
		days := slices.DeleteFunc(r.series(sbin, market.Day1), func(e series.Entry) bool { return e.IsGap() })
		if len(days) != 1 || days[0].Flags.Has(market.Partial) != c.partial {
			t.Errorf("%s: %v", c.name, days)
		}
	}
}
