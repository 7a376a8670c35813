package hub_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

// event is a bar or, with no symbol, a marker.
type event struct {
	Symbol    market.Symbol    `json:"s"`
	Timeframe market.Timeframe `json:"tf"`
	End       market.Time      `json:"end"`
	Missing   []market.Symbol  `json:"missing"`
}

// randomSeconds returns a batch for each second, and what a client with markers should make of them.
func randomSeconds(random *rand.Rand, seconds int) (batches []*feed.Batch, events []event) {
	for n := 1; n <= seconds; n++ {
		end := market.Time(n) * 1000
		batch := &feed.Batch{Venue: fmt.Sprint(random.IntN(2)), Progress: series.Progress{Horizon: end}}
		var missing []market.Symbol
		var bars []event
		for _, symbol := range []market.Symbol{a, b, c} {
			switch random.IntN(8) {
			case 0:
				missing = append(missing, symbol)
				batch.Progress.Absences = append(batch.Progress.Absences, series.Absence{Symbol: symbol, From: end - 1000, Until: end})
			case 1, 2: // quiet
			default:
				batch.Entries = append(batch.Entries, hubtest.Bar(symbol, n))
				if n%5 == 0 {
					batch.Entries = append(batch.Entries, fiveSeconds(symbol, n))
				}
			}
		}
		for _, e := range batch.Entries {
			bars = append(bars, event{Symbol: e.Symbol, Timeframe: e.Timeframe, End: end})
		}
		events = append(append(events, bars...), event{End: end, Missing: missing})
		if n%5 == 0 {
			events = append(events, event{Timeframe: market.Second5, End: end, Missing: missing})
		}
		batches = append(batches, batch)
	}
	return batches, events
}

func TestWheneverAClientResumesItGetsTheSameBarsAndMarkers(t *testing.T) {
	const seconds, after = 300, 10_000
	for seed := range uint64(10) {
		inFakeTime(t, &hubtest.Source{}, config.Limits{}, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			batches, want := randomSeconds(random, seconds)
			want = slices.DeleteFunc(want, func(e event) bool { return e.End <= after })
			var source sync.WaitGroup
			defer source.Wait()
			source.Go(func() {
				for i, batch := range batches {
					r.Publish(batch)
					time.Sleep(time.Duration(i%4/3) * 20 * time.Millisecond)
				}
			})
			for range 4 {
				time.Sleep(time.Duration(5+random.IntN(10)) * 20 * time.Millisecond)
				r.client("p").Sub(`"symbols":[%q,%q,%q],"ch":["bar"],"tf":["1s","5s"],"closed":true,"after":%d`, c, a, b, after)
			}
			for _, p := range r.peers {
				got := readEvents(r, p, len(want))
				if g, w := fmt.Sprint(settled(got)), fmt.Sprint(settled(want)); g != w {
					r.Fatalf("seed %d:\n got %s\nwant %s", seed, g, w)
				}
			}
		})
	}
}

// readEvents checks that no bar comes after a marker of its end.
func readEvents(r *rig, p *wiretest.Peer, n int) (events []event) {
	var closed market.Time
	for len(events) < n {
		switch e := wiretest.Decode[event](r, p.Next()); {
		case e.End == 0: // live
			continue
		case e.End < closed, e.End == closed && e.Symbol != "":
			r.Fatalf("%v came after the marker of %v", e, closed)
		case e.Symbol == "":
			closed = e.End
			events = append(events, e)
		default:
			events = append(events, e)
		}
	}
	return events
}

// settled removes the freedom that live bars of different symbols have.
func settled(events []event) []event {
	return slices.SortedStableFunc(slices.Values(events), func(x, y event) int { return cmp.Compare(x.Symbol, y.Symbol) })
}
