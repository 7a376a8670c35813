package bars_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// feedRows sends ticks of SBIN, one a line, each as its stamp comes: the stamp, the
// last-trade time, the price and the total, then perhaps the day's open, high and
// low, and the last size. A dash is a missing value, and "y" yesterday. The first is
// the snapshot.
func feedRows(t *testing.T, rows string, change ...func(*bars.Options)) *rig {
	r := newRig(t, strings.Fields(rows)[0], change...)
	r.rows(rows, true)
	r.wait(70 * time.Second)
	return r
}

func (r *rig) rows(rows string, snapshot bool) {
	for row := range strings.Lines(strings.TrimSpace(rows)) {
		fields := append(strings.Fields(row), "-", "-", "-", "-")
		value := func(i int) market.Optional {
			d, err := market.ParseDecimal(fields[i])
			if err != nil {
				return market.Optional{}
			}
			return market.Some(d)
		}
		r.waitUntil(fields[0])
		tick := bars.Tick{Snapshot: snapshot, LastSize: value(7).OrZero(), Quote: market.Quote{
			Symbol: sbin, Time: r.venue, Last: value(2), Volume: value(3), Open: value(4), High: value(5), Low: value(6),
		}}
		switch fields[1] {
		case "-":
		case "y":
			tick.TradeTime = at("2026-12-22 15:29:58")
		case "1980":
			tick.TradeTime = at("1980-01-01 00:00:00")
		default:
			tick.TradeTime = at(fields[1])
		}
		r.send(&tick)
		snapshot = false
	}
}

func TestOneReadingIsNotBelievedOverTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		rows     string
		setAside uint64
		want     []string
	}{
		"a last-trade time of 1980 is unknown": {`
			11:00:00 1980     100 4200000
			11:00:02 11:00:02 101 4200100`,
			0, []string{"11:00:02-11:00:03 101 101 101 101 v=100"}},
		"a snapshot of zeros is no baseline": {`
			11:00:00 -        0   0
			11:00:02 11:00:02 101 4200100
			11:00:04 11:00:04 102 4200300`,
			1, []string{"11:00:00-11:00:02 gap upstream v=", "11:00:04-11:00:05 102 102 102 102 v=200"}},
		"a contract's first trade counts": {`
			11:00:00 -        0 0
			11:00:02 11:00:02 9 75`,
			0, []string{"11:00:02-11:00:03 9 9 9 9 v=75"}},
		"and so does a large one at one price": {`
			11:00:00 -        0 0
			11:00:02 11:00:02 9 500000 9 9 9`,
			0, []string{"11:00:02-11:00:03 9 9 9 9 v=500000 unconfirmed"}},
		"a snapshot that is misdated": {`
			11:00:00 y        100 5000 99 103 98
			11:00:02 11:00:02 101 5100 99 103 98`,
			1, []string{"11:00:02-11:00:03 101 101 101 101 v=100"}},
		"a wild total, repeated": {`
			11:00:00 11:00:00 100 1000000
			11:00:02 11:00:02 101 2000000000
			11:00:03 11:00:02 101 2000000000
			11:00:30 11:00:30 102 1000300`,
			1, []string{"11:00:30-11:00:31 102 102 102 102 v=300"}},
		"a wild total is no wrap": {`
			11:00:00 11:00:00 100 4000000000
			11:00:02 11:00:02 101 1000100
			11:00:03 11:00:03 101 1000200
			11:00:04 11:00:04 101 1000300
			11:00:05 11:00:05 102 1000350`,
			1, []string{"11:00:00-11:00:04 gap upstream v=", "11:00:05-11:00:06 102 102 102 102 v=50"}},
		"a block trade": {`
			11:00:00 11:00:00 100 999999
			11:00:01 11:00:01 100 1000000
			11:00:02 11:00:02 101 51000000
			11:00:03 11:00:03 102 51000100`,
			0, []string{"11:00:01-11:00:02 100 100 100 100 v=1", "11:00:02-11:00:03 101 101 101 101 v=50000000", "11:00:03-11:00:04 102 102 102 102 v=100"}},
		"a block trade that nothing follows": {`
			11:00:00 11:00:00 100 999999
			11:00:01 11:00:01 100 1000000
			11:00:02 11:00:02 101 51000000`,
			0, []string{"11:00:01-11:00:02 100 100 100 100 v=1", "11:00:02-11:00:03 101 101 101 101 v=50000000 unconfirmed"}},
		"a block trade that its size bears out": {`
			11:00:00 11:00:00 100 1000000
			11:00:02 11:00:02 101 201000000 - - - 199999000`,
			0, []string{"11:00:02-11:00:03 101 101 101 101 v=200000000"}},
		"a wild total among large ones, in a thin symbol": {`
			11:00:00 11:00:00 100 30000000
			11:00:10 11:00:10 100 30000100
			11:00:20 11:00:20 101 2000000000
			11:00:30 11:00:30 102 30000300`,
			1, []string{"11:00:10-11:00:11 100 100 100 100 v=100", "11:00:30-11:00:31 102 102 102 102 v=200"}},
		"one that only silence follows": {`
			11:00:00 11:00:00 100 30000000
			11:00:20 11:00:20 101 2000000000
			11:05:00 11:05:00 102 30000300`,
			1, []string{"11:00:20-11:05:00 gap upstream v=300"}},
		"a vast block trade that only silence follows": {`
			11:00:00 11:00:00 100 30000000
			11:00:20 11:00:20 101 2000000000
			11:05:00 11:05:00 102 2000000300`,
			1, []string{"11:00:20-11:05:00 gap upstream v=1970000300"}},
		"a total that is too high by half, at the close": {`
			15:29:50 15:29:50 100 1000000
			15:29:57 15:29:57 101 1500000
			15:29:58 15:29:58 102 1000300`,
			1, []string{"15:29:58-15:29:59 102 102 102 102 v=300"}},
		"a first total that is ten times too low": {`
			11:00:00 11:00:00 100 100000
			11:02:00 11:02:00 101 1000100
			11:02:01 11:02:01 102 1000300`,
			1, []string{"11:00:00-11:02:00 gap upstream v=", "11:02:01-11:02:02 102 102 102 102 v=200"}},
		"a high that is wild by a tenth": {`
			11:00:00 11:00:00 41 1000 50 55 38
			11:00:10 11:00:10 42 1100 50 61 38
			11:00:11 11:00:10 42 1100 50 61 38
			11:00:20 11:00:20 43 1200 50 55 38`,
			1, []string{"11:00:10-11:00:11 42 42 42 42 v=100", "11:00:20-11:00:21 43 43 43 43 v=100"}},
		"a far low that the next trade carries too": {`
			11:00:00 11:00:00 41 1000 50 55 38
			11:00:10 11:00:10 42 1100 50 55 30
			11:00:20 11:00:20 43 1200 50 55 30`,
			0, []string{"11:00:10-11:00:11 42 42 30 42 v=100", "11:00:20-11:00:21 43 43 43 43 v=100"}},
		"a vast block trade, confirmed": {`
			11:00:00 11:00:00 100 1000000
			11:00:01 11:00:01 100 1000001
			11:00:02 11:00:02 101 2000000001
			11:00:40 11:00:40 102 2000000101`,
			0, []string{"11:00:01-11:00:02 100 100 100 100 v=1", "11:00:02-11:00:03 101 101 101 101 v=1999000000", "11:00:40-11:00:41 102 102 102 102 v=100"}},
		"a price outside the day's range": {`
			11:00:00 11:00:00 41    1000 50 55 38
			11:00:02 11:00:02 42    1100 50 55 38
			11:00:03 11:00:02 24150 1100 50 55 38
			11:00:04 11:00:04 24150 1200 50 55 38`,
			2, []string{"11:00:02-11:00:03 42 42 42 42 v=100", "11:00:04-11:00:05 42 42 42 42 v=100"}},
		"a price that the range lags": {`
			11:00:00 11:00:00 100   1000 100 100 100
			11:00:02 11:00:02 100.3 1100 100 100 100`,
			0, []string{"11:00:02-11:00:03 100.3 100.3 100.3 100.3 v=100"}},
		"a wild high": {`
			11:00:00 11:00:00 41 1000 50 55    38
			11:00:02 11:00:02 42 1100 50 24150 38
			11:00:03 11:00:03 43 1200 50 55    38`,
			1, []string{"11:00:02-11:00:03 42 42 42 42 v=100", "11:00:03-11:00:04 43 43 43 43 v=100"}},
		"another range, which the next trade bears out": {`
			11:00:00 11:00:00 41 1000 50 55 38
			11:00:02 11:00:02 42 1100 49 54 39
			11:00:03 11:00:03 43 1200 49 54 39`,
			0, []string{"11:00:02-11:00:03 42 42 42 42 v=100", "11:00:03-11:00:04 43 43 43 43 v=100"}},
		"an opening gap": {`
			09:14:50 y        2  9000 2  3  1
			09:15:00 09:15:00 50 75   50 50 50`,
			0, []string{"09:15:00-09:15:01 50 50 50 50 v=75"}},
		"a negative price": {`
			11:00:00 11:00:00 1   1000
			11:00:02 11:00:02 -37 1100
			11:00:03 11:00:03 -36 1200`,
			0, []string{"11:00:02-11:00:03 -37 -37 -37 -37 v=100", "11:00:03-11:00:04 -36 -36 -36 -36 v=100"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := feedRows(t, c.rows)
			r.want(market.Second1, c.want...)
			if r.SetAside(0) != c.setAside || (len(r.warnings) > 0) != (c.setAside > 0) {
				t.Errorf("%d set aside, want %d; warnings %q", r.SetAside(0), c.setAside, r.warnings)
			}
		})
	}
}

func TestATotalThatLaterTradesContradictIsTakenBack(t *testing.T) {
	r := feedRows(t, `
		10:59:50 10:59:50 100 1000000
		11:00:01 11:00:01 100 1000010
		11:00:03 11:00:03 101 1600000
		11:00:10 11:00:10 102 1000100
		11:00:11 11:00:11 102 1000200
		11:00:12 11:00:12 102 1000300
		11:00:13 11:00:13 103 1000350`)
	r.want(market.Second5, "11:00:00-11:00:05 100 101 100 101 v=600000 unconfirmed", "11:00:00-11:00:10 gap upstream v=", "11:00:10-11:00:15 102 103 102 103 v=250 partial")
	r.want(market.Minute1, "11:00:03-11:00:10 gap upstream v=", "11:00:00-11:01:00 100 103 100 103 v=260 partial|unconfirmed")
}

func TestARestartDoesNotBringBackVolumeThatWasTakenBack(t *testing.T) {
	for _, stop := range []string{"11:00:30", "11:02:30", "12:30:00"} {
		for _, contradicted := range []string{"11:00:10", "11:01:10", "11:15:10"} {
			if stop < contradicted {
				continue
			}
			r := newRig(t, "10:59:50")
			r.rows(`
				10:59:50 10:59:50 100 1000000
				11:00:03 11:00:03 101 1600000
				`+contradicted+" "+contradicted+" 102 1000100", true)
			r.waitUntil(stop)
			r.Close(r.now())
			r.take()
			r.boot()
			r.Finish(r.now())
			r.take()
			for tf := range series.Timeframes {
				entries := r.series(sbin, tf)
				for _, bar := range entries {
					supersedes := func(gap series.Entry) bool { return gap.IsGap() && gap.Start <= bar.Start && bar.End <= gap.End }
					if !bar.Volume.IsZero() && !slices.ContainsFunc(entries, supersedes) {
						t.Errorf("contradicted at %s and stopped at %s: %s has %s", contradicted, stop, tf, show(bar))
					}
				}
			}
		}
	}
}

func TestAPoisonedMarkIsGivenUp(t *testing.T) {
	r := trading(t)
	r.Close(r.now())
	r.take()
	mark := r.marks[sbin]
	mark.Total = some(2_000_000_000)
	r.marks[sbin] = mark
	r.boot()
	r.rows(`
		10:01:00 10:01:00 102 1500
		10:01:01 10:01:01 103 1600`, true)
	r.wait(5 * time.Second)
	r.want(market.Second1, firstBar, "10:00:20-10:01:00.001 gap restart v=", "10:01:01-10:01:02 103 103 103 103 v=100")
}

func TestMinutesAgreeWithTheExchange(t *testing.T) {
	for name, c := range map[string]struct {
		rows string
		want []string
	}{
		"the day's first trade": {`
			09:14:50 y        90  50000 85  95  80
			09:15:00 09:15:00 101 900   100 103 99
			09:15:45 09:15:45 102 1800  100 103 99`,
			[]string{"09:15:00-09:16:00 100 103 99 102 v=1800"}},
		"not the first that is seen": {`
			09:15:59 09:15:59 101 900  100 103 99
			09:16:45 09:16:45 102 1800 100 103 99`,
			[]string{"09:16:00-09:17:00 102 102 102 102 v=900"}},
		"the closing trade": {`
			15:28:55 15:28:55 100 1000
			15:29:58 15:29:58 101 1200
			15:30:00 15:29:59 109 6200
			15:30:05 15:29:59 109 6200`,
			[]string{"15:29:00-15:30:00 101 109 101 109 v=5200"}},
		"one whose second has closed": {`
			15:28:55 15:28:55 100 1000
			15:30:00 15:29:56 109 6200`,
			[]string{"15:29:00-15:30:00 109 109 109 109 v=5200"}},
		"an index at an unchanged price": {`
			10:00:59 - 5001 -
			10:01:00 - 5001 -
			10:01:01 - 5004 -`,
			[]string{"10:01:00-10:02:00 5001 5004 5001 5004 v=0"}},
		"an index's first tick": {`
			09:14:00 - 4900 - 4950 4990 4890
			09:15:00 - 5012 - 5000 5014 4996`,
			[]string{"09:15:00-09:16:00 5000 5014 4996 5012 v=0"}},
		"an overtaken tick": {`
			10:59:59 10:59:59 100 1000
			11:00:02 11:00:02 103 1500
			11:00:02 11:00:02 101 1300`,
			[]string{"11:00:00-11:01:00 101 103 101 103 v=500"}},
		"one of the minute before": {`
			10:58:59 10:58:59 100 1000
			11:00:00 11:00:00 103 1500
			11:00:00 10:59:59 101 1300`,
			[]string{"10:59:00-11:00:00 101 101 101 101 v=300", "11:00:00-11:01:00 103 103 103 103 v=200"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := feedRows(t, c.rows)
			r.wait(time.Minute)
			r.want(market.Minute1, c.want...)
		})
	}
}

func TestTheDayHasTheExchangesOpenHighAndLow(t *testing.T) {
	r := feedRows(t, `
		09:07:00 y        99  80000 98  101 97
		09:07:50 09:07:50 100 700   100 100 100
		09:15:10 09:15:10 101 1200  100 102 100`)
	r.Down(r.now())
	r.rows(`
		09:20:00 09:20:00 99 9000 100 102 96
		15:29:00 15:29:00 98 9100 100 102 96`, true)
	r.waitUntil("16:00:00")
	r.pulse()
	r.Close(r.now())
	r.take()
	r.to("2026-12-24 09:00:00").boot()
	r.pulse()
	r.want(market.Day1, "09:15:11-09:20:00 gap upstream v=7800", "00:00:00-00:00:00 100 102 96 98 v=1300 partial")
}

func TestAJumpThatNothingFollowsIsFlaggedAndNotRepeated(t *testing.T) {
	r := feedRows(t, `
		11:00:00 11:00:00 100 9000
		11:00:01 11:00:01 300 9100`)
	r.wait(2 * time.Minute)
	r.want(market.Second1, "11:00:01-11:00:02 300 300 300 300 v=100 unconfirmed")
	r.want(market.Minute1, "11:00:00-11:01:00 300 300 300 300 v=100 partial|unconfirmed")
	r.wantFlats()
}

func TestAJumpThatIsBorneOutLaterFlagsOnlyTheBarsThatHadEnded(t *testing.T) {
	r := feedRows(t, `
		09:15:59 09:15:59 100 14000 100 101 99
		09:16:32 09:16:32 102 25000 100 102 99
		09:16:36 09:16:36 101 25900 100 102 99`)
	r.waitUntil("2026-12-24 00:00:03")
	r.want(market.Second5, "09:16:30-09:16:35 102 102 102 102 v=11000 unconfirmed", "09:16:35-09:16:40 101 101 101 101 v=900")
	r.want(market.Minute1, "09:16:00-09:17:00 102 102 101 101 v=11900")
	r.want(market.Day1, "00:00:00-00:00:00 100 102 99 101 v=11900 partial")
}

func TestAJumpThatIsBorneOutDoesNotSpeakForAnEarlierOne(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, "10:59:59")
		r.rows(`
			10:59:59 10:59:59 100 9000 100 102 96
			11:00:01 11:00:01 100 9100 100 120 96
			11:02:00 11:02:00 100 9200 100 102 96`, true)
		r.waitUntil("11:02:30")
		if restart {
			r.Close(r.now())
			r.take()
			r.boot()
		}
		r.rows(`
			11:02:31 11:02:00 100 9200 100 102 96
			11:03:01 11:03:01 100 30000 100 102 96
			11:03:09 11:03:09 100 30100 100 102 96`, restart)
		r.waitUntil("11:06:05")
		for tf, want := range map[market.Timeframe]bool{market.Minute3: false, market.Minute5: true} {
			entries := r.series(sbin, tf)
			bar := entries[slices.IndexFunc(entries, func(e series.Entry) bool { return !e.IsGap() && e.End > at("11:03:09") })]
			if bar.Flags.Has(market.Unconfirmed) != want {
				t.Errorf("restart %v: %s has %s", restart, tf, show(bar))
			}
		}
	}
}

func TestTheOpeningAuctionDoesNotFlagTheDay(t *testing.T) {
	for _, restart := range []bool{false, true} {
		r := newRig(t, "09:00:00")
		r.rows(`
			09:00:00 y 99 500000
			09:07:40 09:07:40 100 50000 100 100 100
			09:15:00 09:15:00 101 50100 100 101 100
			16:00:00 09:15:00 101 50100 100 101 100`, true)
		if restart {
			r.Close(r.now())
			r.take()
			r.boot()
			r.pulse()
		}
		r.waitUntil("2026-12-24 00:00:03")
		r.want(market.Day1, "00:00:00-00:00:00 100 101 100 101 v=50100")
	}
}

func TestBarsOfASessionThatIsLearntOfAfterItsFirstTrades(t *testing.T) {
	const saturday = "2026-12-26 "
	r := newRig(t, saturday+"17:00:00").watch(1000)
	trade := func(when string, price, total int64) {
		r.waitUntil(saturday + when)
		r.tick(price, total)
	}
	trade("18:00:01", 101, 1010)
	r.waitUntil(saturday + "18:00:30")
	r.opts.Calendar.For(sbin).ReportOpen(r.venue)
	trade("18:20:00", 102, 1030)
	trade("18:40:00", 103, 1070)
	r.waitUntil("2026-12-27 00:00:03")
	r.want(market.Hour1, "17:30:00-18:30:00 101 102 101 102 v=30 off_session", "18:00:00-19:00:00 103 103 103 103 v=40 partial")
	r.want(market.Day1, "00:00:00-00:00:00 101 103 101 103 v=70")
}

func TestAHighWithNoTradeThatNothingFollowsFlagsTheDay(t *testing.T) {
	r := feedRows(t, `
		15:29:00 15:29:00 99 9000 100 102 96
		15:29:10 15:29:10 98 9100 100 102 96
		15:31:00 15:29:10 98 9100 100 120 96`)
	r.waitUntil("2026-12-24 00:00:03")
	r.want(market.Day1, "00:00:00-00:00:00 100 120 96 98 v=100 partial|unconfirmed")
}

func TestAFirstRangeThatIsTenfoldNeedsAnotherTrade(t *testing.T) {
	r := feedRows(t, `
		15:29:00 15:29:00 99 9000
		15:29:10 15:29:10 98 9100
		15:31:00 15:29:10 98 9100 100 102 0.01`)
	r.waitUntil("2026-12-24 00:00:03")
	r.want(market.Day1, "00:00:00-00:00:00 98 98 98 98 v=100 partial")
}

func TestAnIndexsDayLeavesOutItsPreOpen(t *testing.T) {
	r := feedRows(t, `
		09:00:00 - 4900 - 4950 4990 4890
		09:05:00 - 5100 - 4950 4990 4890
		09:15:00 - 5012 - 5000 5014 4996
		15:29:00 - 5009 - 5000 5014 4996`)
	r.waitUntil("2026-12-24 00:00:03")
	r.want(market.Day1, "00:00:00-00:00:00 5000 5014 4996 5009 v=0")
}

func TestImpossibleTradesMakeNoBar(t *testing.T) {
	r := streaming(t)
	for id, bad := range []bars.Trade{{Size: market.Int(1)}, {Price: market.Int(9), Size: market.Int(-5)}} {
		bad.Symbol = sbin
		bad.Time = r.venue
		bad.ID = uint64(6 + id)
		r.Trade(r.now(), &bad)
	}
	r.trade(8, "10:00:12", false)
	r.wait(time.Second + 500*time.Millisecond)
	r.want(market.Second1, fiveTrades, "10:00:12-10:00:13 8 8 8 8 v=1 partial")
	if r.SetAside(0) != 2 {
		t.Errorf("%d set aside", r.SetAside(0))
	}
}

func TestAPollNeverStartsFromAWildID(t *testing.T) {
	r := streaming(t)
	wild := bars.Trade{Symbol: sbin, Time: r.venue, ID: 1e17, Price: market.Int(6), Size: market.Int(1)}
	r.Trade(r.now(), &wild)
	r.Down(r.now())
	if id, _ := r.Cursor(r.now(), sbin); id != 5 {
		t.Fatalf("the poll would start after %d", id)
	}
	r.to("10:00:14").trade(6, "10:00:12", true)
	r.trade(7, "10:00:12", true)
	r.Covered(r.now(), sbin, r.now())
	r.take()
	r.want(market.Second1, fiveTrades, "10:00:12-10:00:13 6 7 6 7 v=2 polled")
}

func TestASeriesInTheFutureIsReported(t *testing.T) {
	r := newRig(t, "11:00:00").watch(1000)
	r.to("11:00:01").tick(101, 1010)
	r.wait(5 * time.Second)
	r.Close(r.now())
	r.take()
	r.slept = -time.Hour
	r.to("10:00:10").boot()
	r.Tick(r.now(), r.quote(102, 1020))
	if misdated := r.Take().Misdated; len(misdated) == 0 || misdated[0] != sbin {
		t.Errorf("misdated: %v", misdated)
	}
}
