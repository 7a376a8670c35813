package hub_test

import (
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

func spanBar(start, end market.Time, volume int64) series.Entry {
	return series.Entry{Bar: market.Bar{Symbol: a, Start: start, End: end, Volume: market.Int(volume)}}
}

func spanGap(start, end market.Time, volume int64) series.Entry {
	return series.OfGap(market.Gap{Symbol: a, Start: start, End: end, Volume: market.Some(market.Int(volume)), Reason: market.GapUpstream})
}

// crowded publishes entries in a batch too large for the source to route itself.
func crowded(source *hubtest.Source, entries ...series.Entry) {
	source.Publish(&feed.Batch{Entries: entries, Trades: make([]market.Trade, 100)})
	synctest.Wait()
}

func TestOverflowCountsASupersededBarOnce(t *testing.T) {
	for name, test := range map[string]struct {
		batches [][]series.Entry
		want    []string
	}{
		"both are dropped": {
			batches: [][]series.Entry{{spanBar(0, 1, 10), spanGap(0, 5, 25), spanBar(5, 6, 1)}},
			want:    []string{`"start":0,"end":5,"v":25,"reason":"overflow"`, `"start":5,"end":6`},
		},
		"the gap is kept": {
			batches: [][]series.Entry{{spanBar(0, 1, 3), spanBar(1, 2, 10), spanGap(1, 5, 25)}},
			want:    []string{`"start":0,"end":5,"v":28,"reason":"overflow"`},
		},
		"the gap comes later": {
			batches: [][]series.Entry{{spanBar(0, 1, 3), spanBar(1, 2, 10), spanBar(2, 3, 0)}, {spanGap(1, 5, 25)}},
			want:    []string{`"start":0,"end":2,"v":13,"reason":"overflow"`, `"t":"bar"`, `"start":2,"end":5,"v":15,"reason":"upstream"`},
		},
		"a later gap starts inside such a bar": {
			batches: [][]series.Entry{{spanGap(10, 20, 7)}, {spanBar(0, 60, 10), spanBar(60, 120, 1)}, {spanGap(20, 150, 5)}},
			want:    []string{`"t":"gap"`, `"start":20,"end":60,"v":10`, `"t":"bar"`, `"start":60,"end":150,"v":5`},
		},
		"a dropped bar began before a gap that was sent": {
			batches: [][]series.Entry{{spanGap(10, 20, 7)}, {spanBar(0, 60, 10), spanBar(60, 120, 1)}},
			want:    []string{`"start":10,"end":20,"v":7`, `"start":20,"end":60,"v":10,"reason":"overflow"`, `"t":"bar"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, &hubtest.Source{}, config.Limits{InboxBars: 1}, func(r *rig) {
				p := r.client("p")
				p.Sub(`"symbols":[%q]`, a)
				for _, batch := range test.batches {
					crowded(r.Source, batch...)
				}
				for _, want := range test.want {
					p.Expect(want)
				}
				p.Stats()
			})
		})
	}
}

// drawSeries returns bars ten units long, with gaps that supersede some of them
// and cut into others, and what traded in all.
func drawSeries(t *rapid.T) (entries []series.Entry, traded int64) {
	var volumes []int64 // of each bar
	var lastGapEnd market.Time
	for n := range market.Time(rapid.IntRange(1, 30).Draw(t, "bars")) {
		if rapid.IntRange(0, 3).Draw(t, "outage") == 0 {
			end := 10*n + 5
			start := max(lastGapEnd, end-market.Time(rapid.IntRange(1, 40).Draw(t, "reach")))
			volume := rapid.Int64Range(0, 9).Draw(t, "unseen")
			traded += volume
			for _, superseded := range volumes[min((start+9)/10, n):] {
				volume += superseded
			}
			entries = append(entries, spanGap(start, end, volume))
			lastGapEnd = end
		}
		volume := rapid.Int64Range(0, 9).Draw(t, "seen")
		traded += volume
		volumes = append(volumes, volume)
		entries = append(entries, spanBar(10*n, 10*n+10, volume))
	}
	return entries, traded
}

func TestOverflowConservesVolumeAndGapsNeverOverlap(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		entries, traded := drawSeries(rt)
		var batches [][]series.Entry
		for len(entries) > 0 {
			n := rapid.IntRange(1, len(entries)).Draw(rt, "batch")
			batches = append(batches, entries[:n])
			entries = entries[n:]
		}
		source := &hubtest.Source{}
		inFakeTime(t, source, config.Limits{InboxBars: rapid.IntRange(1, 5).Draw(rt, "inbox")}, func(r *rig) {
			r.client("p").Sub(`"symbols":[%q]`, a)
			for _, batch := range batches {
				crowded(source, batch...)
			}
		})

		var standing []series.Entry
		for e := range source.After(t.Context(), a, market.Second1, 0) {
			for last := len(standing) - 1; e.IsGap() && last >= 0 && standing[last].End > e.Start; last-- {
				if standing[last].IsGap() {
					rt.Fatalf("%+v overlaps %+v", e.Gap(), standing[last].Gap())
				}
				if standing[last].Start >= e.Start {
					standing = standing[:last]
				}
			}
			standing = append(standing, e)
		}
		var sum market.Decimal
		exact := true
		for _, e := range standing {
			sum = sum.Add(e.Volume)
			exact = exact && !e.VolumeUnknown
		}
		if want := market.Int(traded); want.Less(sum) || exact && sum != want {
			rt.Fatalf("the series adds up to %v, and %v traded", sum, want)
		}
	})
}
