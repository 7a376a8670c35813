package client_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

func TestHistoryThenLive(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, 10)
		r.source.Bars(tcs, 1, 2)
		r.start()
		other := r.live(sbin)
		l := r.stream(client.Subscription{Symbols: []string{sbin, tcs}, History: 3})
		equal(r, "past bars", l.bars(tcs, 1, 2)+l.bars(sbin, 8, 10), 5)
		equal(r, "short", fmt.Sprint(l.expect(client.KindLive).Short), "[NSE.TCS-EQ]")
		r.source.Bars(sbin, 11, 12)
		equal(r, "past bars", l.bars(sbin, 11, 12)+other.bars(sbin, 11, 12), 0)
	})
}

func TestOverdueBarIsPast(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		l, overdue := r.live(sbin), hubtest.Bar(sbin, 1)
		overdue.Overdue = true
		r.source.Publish(&feed.Batch{Entries: []series.Entry{overdue, hubtest.Bar(sbin, 2)}})
		equal(r, "past bars", l.bars(sbin, 1, 2), 1)
	})
}

func TestRestartedProgramWarmsUpBeforeWhereItLeftOff(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, 10)
		r.source.Bars(tcs, 1, 10)
		r.start()
		l := r.stream(client.Subscription{Symbols: []string{sbin, tcs}, History: 2, After: map[market.Symbol]market.Time{"nse:sbin-eq": 4000}})
		got := map[market.Symbol][]int64{}
		for range 10 {
			bar := l.expect(client.KindBar).Bar
			got[bar.Symbol] = append(got[bar.Symbol], int64(bar.End)/1000)
		}
		l.expect(client.KindLive)
		equal(r, "ends", fmt.Sprint(got[sbin], got[tcs]), "[3 4 5 6 7 8 9 10] [9 10]")
	})
}

func TestResumesAfterAGatewayRestartEvenBeforeTheFirstBar(t *testing.T) {
	for _, before := range []int{0, 3} {
		bubble(t, func(r *rig) {
			r.source.Bars(sbin, 1, 5)
			r.start()
			l := r.live(sbin)
			r.source.Bars(sbin, 6, 5+before)
			r.gateway.Stop()
			r.source.Bars(sbin, 6+before, 20)
			r.start()
			equal(r, "past bars", l.bars(sbin, 6, 20), 15-before)
			l.expect(client.KindLive)
			r.source.Bars(sbin, 21, 21)
			equal(r, "past bars", l.bars(sbin, 21, 21), 0)
		})
	}
}

func TestResumesAfterBeingCutAsTooSlow(t *testing.T) {
	bubble(t, func(r *rig) {
		r.limits.QueueFrames = 100
		r.start()
		l := r.live(sbin)
		r.locked(func() { r.stall = 2 * time.Second })
		r.source.Bars(sbin, 1, plenty)
		l.bars(sbin, 1, plenty)
		equal(r, "cuts", r.gateway.Stats().Cuts["too_slow"], 1)
	})
}

func TestLongPastIsPacedByTheLoop(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, plenty)
		r.start()
		l := r.stream(client.Subscription{Symbols: []string{sbin}, After: map[market.Symbol]market.Time{sbin: 0}})
		for n := 0; n < plenty; n += 10_000 {
			equal(r, "past bars", l.bars(sbin, n+1, n+10_000), 10_000)
			time.Sleep(time.Minute)
		}
		l.expect(client.KindLive)
		equal(r, "subs", len(r.sentOf("sub")), 1)
	})
}

func TestPausedPastDoesNotHoldUpLaterStreamsOrRequests(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, plenty)
		r.start()
		l := r.stream(client.Subscription{Symbols: []string{sbin}, After: map[market.Symbol]market.Time{sbin: 0}})
		l.bars(sbin, 1, 1)
		time.Sleep(time.Minute)
		_, err := r.Stats(r.Context())
		equal(r, "error", err, nil)
		r.live(tcs)
		l.bars(sbin, 2, plenty)
	})
}

func TestHistoryThatMovedOnDuringTheCutLeavesNoHole(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(sbin, 1, 300)
		r.locked(func() { r.cutAfter = []int{5000} })
		r.start()
		l := r.stream(client.Subscription{Symbols: []string{sbin}, History: 200})
		l.bars(sbin, 101, 101)
		r.source.Bars(sbin, 301, 1000)
		l.bars(sbin, 102, 1000)
		l.expect(client.KindLive)
	})
}

func TestResumedGapDoesNotSupersedeTheVenuesCandles(t *testing.T) {
	bubble(t, func(r *rig) {
		candle := hubtest.Bar(sbin, 5)
		candle.Flags = market.Backfill
		r.source.Publish(&feed.Batch{Entries: []series.Entry{candle}})
		r.start()
		l := r.stream(client.Subscription{Symbols: []string{sbin}, History: 1})
		l.expect(client.KindBar)
		l.expect(client.KindLive)
		r.cut()
		gap := market.Gap{Symbol: sbin, Start: 1000, End: 9000, Volume: some(9), Reason: market.GapRestart}
		r.source.Publish(&feed.Batch{Entries: []series.Entry{series.OfGap(gap)}})
		gap.Start = 5000
		gap.Volume = market.Optional{}
		equal(r, "gap", *l.expect(client.KindGap).Gap, gap)
	})
}

func TestEveryStreamGetsTheWholeSeriesWhateverHappens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cuts := rapid.SliceOfN(rapid.IntRange(0, 6000), 0, 5).Draw(rt, "cuts")
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{"bars", "bars", "wait", "cut", "restart", "open", "close"}), 0, 25).Draw(rt, "steps")
		passed := t.Run("", func(t *testing.T) {
			bubble(t, func(r *rig) {
				type reader struct {
					*loop
					next int
				}
				var readers []reader
				last := 40
				r.source.Bars(sbin, 1, last)
				r.locked(func() { r.cutAfter = cuts })
				r.start()
				for _, step := range append([]string{"open"}, steps...) {
					switch step {
					case "bars":
						r.source.Bars(sbin, last+1, last+20)
						last += 20
					case "wait":
						time.Sleep(time.Second)
					case "cut":
						r.cut()
					case "restart":
						r.gateway.Stop()
						r.start()
					case "open":
						l := r.stream(client.Subscription{Symbols: []string{sbin}, History: 30})
						l.bars(sbin, last-29, last-29)
						readers = append(readers, reader{l, last - 28})
					case "close":
						if len(readers) > 1 {
							readers[0].stop()
							readers = readers[1:]
						}
					}
				}
				r.source.Bars(sbin, last+1, last+1)
				for _, l := range readers {
					l.bars(sbin, l.next, last+1)
				}
			})
		})
		if !passed {
			rt.FailNow()
		}
	})
}
