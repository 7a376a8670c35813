package hub_test

import (
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

func TestHistoryThenLive(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.Bars(a, 1, 9)
		r.Bars(b, 8, 9)
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"history":3`, a, b)
		p.ExpectSeries("A 1s 7 past", "A 1s 8 past", "B 1s 8 past", "A 1s 9 past", "B 1s 9 past")
		p.Expect(`{"t":"live","id":1,"short":["NSE.B-EQ"]}`)
		r.Bars(a, 10, 10)
		expectBars(p, a, 10, 10, "")
	})
}

func TestAfterTakesATimeForEachSymbol(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.Bars(a, 1, 5)
		r.Bars(b, 1, 5)
		p := r.client("p")
		p.Sub(`"symbols":[%q,%q],"after":{"nse:a-eq":3000}`, a, b)
		expectBars(p, a, 4, 5, `,"id":1`)
		p.Expect(`{"t":"live","id":1}`)
	})
}

func TestCatchingUpIsPacedAndNeverTooSlow(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{QueueFrames: 100}, func(r *rig) {
		r.Bars(a, 1, 20_000)
		p := r.client("p")
		p.Sub(`"symbols":[%q],"after":0`, a)
		synctest.Wait()
		r.Bars(a, 20_001, 40_000) // more than a catch-up holds aside
		synctest.Wait()
		if backlog := r.gateway.Stats().Clients[0].BacklogBytes; backlog > 256<<10 {
			r.Errorf("%d bytes are queued", backlog)
		}
		expectBars(p, a, 1, 40_000, `,"id":1`)
		p.Expect(`"t":"live"`)
	})
}

func TestBarsThatCloseDuringTheSeamComeOnce(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		const bars = 3000
		var producer sync.WaitGroup
		defer producer.Wait()
		producer.Go(func() {
			for n := 1; n <= bars; n++ {
				r.Bars(a, n, n)
			}
		})
		var peers []*wiretest.Peer
		for range 5 {
			p := r.client("p")
			p.Sub(`"symbols":[%q],"after":0`, a)
			peers = append(peers, p)
		}
		for _, p := range peers {
			for n, live := 1, false; n <= bars; {
				frame := p.Next()
				if strings.Contains(frame, `"t":"live"`) {
					live = true
					continue
				}
				got := wiretest.Decode[struct {
					Volume int `json:"v"`
					ID     int `json:"id"`
				}](r, frame)
				if got.Volume != n || (got.ID == 0) != live {
					r.Fatalf("bar %d, live %v: got %s", n, live, frame)
				}
				n++
			}
		}
	})
}

func TestHistoryOfASeriesAlreadyHeldRepeatsNoLiveBar(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q]`, a)
		r.Bars(a, 1, 2)
		expectBars(p, a, 1, 2, "")
		p.Sub(`"symbols":[%q],"history":2`, a)
		expectBars(p, a, 1, 2, `,"id":1`)
		p.Expect(`"t":"live"`)
		r.Bars(a, 3, 4)
		expectBars(p, a, 3, 4, "")
		p.Stats()
	})
}

func TestAnAfterInTheFutureStarvesNoLaterSub(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		p := r.client("p")
		p.Sub(`"symbols":[%q],"after":9000`, a)
		p.Expect(`"t":"live"`)
		r.Bars(a, 1, 1)
		p.Sub(`"symbols":[%q]`, a)
		r.Bars(a, 2, 2)
		expectBars(p, a, 2, 2, "")
	})
}

func TestTheSeamAfterCandlesHasNoSilentHoleAndNoOverlap(t *testing.T) {
	candle := hubtest.Bar(a, 5)
	candle.Flags = market.Backfill
	outage := series.OfGap(market.Gap{Symbol: a, Start: 1000, End: 7000, Volume: market.Some(market.Int(9)), Reason: market.GapRestart})
	for reason, next := range map[string]*feed.Batch{
		"unsubscribed": batchOf(hubtest.Bar(a, 5), hubtest.Bar(a, 8)),
		"restart":      batchOf(outage, hubtest.Bar(a, 8)),
	} {
		inFakeTime(t, &hubtest.Source{Candles: []series.Entry{candle}}, config.Limits{}, func(r *rig) {
			p := r.client("p")
			p.Sub(`"symbols":[%q],"history":1`, a)
			p.Expect(`"backfill"`)
			p.Expect(`"t":"live"`)
			r.Publish(next)
			p.Expect(`{"t":"gap","s":"NSE.A-EQ","start":5000,"end":7000,"reason":"` + reason)
			expectBars(p, a, 8, 8, "")
		})
	}
}

func TestARestartFromBeforeTheRecordingHasAGapAfterItsCandles(t *testing.T) {
	candle := hubtest.Bar(a, 5)
	candle.Flags = market.Backfill
	inFakeTime(t, &hubtest.Source{Candles: []series.Entry{candle}}, config.Limits{}, func(r *rig) {
		r.Bars(a, 8, 8)
		p := r.client("p")
		p.Sub(`"symbols":[%q],"history":1,"after":5000`, a)
		p.Expect(`"backfill"`)
		p.Expect(`"start":5000,"end":7000,"reason":"unsubscribed"`)
		expectBars(p, a, 8, 8, `,"id":1`)
		p.Expect(`"short":["NSE.A-EQ"]`)
	})
}

func TestResumeFromBeforeTheRecordingIsShort(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
		r.Bars(a, 10, 10)
		r.Bars(a, 20, 20)
		for _, test := range []struct {
			after, bars int
			live        string
		}{
			{after: 0, bars: 2, live: `{"t":"live","id":1}`},
			{after: 5000, bars: 2, live: `{"t":"live","id":1,"short":["NSE.A-EQ"]}`},
			{after: 10_000, bars: 1, live: `{"t":"live","id":1}`},
			{after: 15_000, bars: 1, live: `{"t":"live","id":1}`},
		} {
			p := r.client("p")
			p.Sub(`"symbols":[%q],"after":%d`, a, test.after)
			for range test.bars {
				p.Expect(`"t":"bar"`)
			}
			p.Expect(test.live)
		}
	})
}
