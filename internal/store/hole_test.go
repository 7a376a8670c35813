package store

import (
	"testing"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestHoleCountsEachVolumeOnce(t *testing.T) {
	some := func(n int64) market.Optional { return market.Some(market.Int(n)) }
	tens := func(from, to int) []series.Entry {
		entries := bars(sbin, market.Second1, from, to)
		for i := range entries {
			entries[i].Volume = market.Int(10)
		}
		return entries
	}
	away := func(from, to int, volume market.Optional) series.Entry {
		return gap(sbin, from, to, volume, market.GapUpstream)
	}
	minute := bar(sbin, market.Minute1, 0)
	for _, c := range []struct {
		name       string
		recordedTo int
		dropped    []series.Entry
		from, to   int
		volume     market.Optional
	}{
		{"a gap supersedes the last bar", 0, append(tens(0, 20), away(19, 30, some(25))), 0, 30, some(215)},
		{"a gap supersedes a gap", 0, append(tens(0, 1), away(1, 5, market.Optional{}), away(1, 9, some(25))), 0, 9, some(35)},
		{"a gap supersedes recorded bars too", 5, append(tens(5, 20), away(2, 30, some(500))), 2, 30, some(500)},
		{"a gap reaches back too far to tell", 0, append(tens(0, 20), away(10, 30, some(500))), 0, 30, market.Optional{}},
		{"a long bar holds a recorded gap", 40, []series.Entry{minute}, 40, 60, market.Some(minute.Volume)},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := newHole(bar(sbin, market.Second1, c.recordedTo).Start)
			for _, e := range c.dropped {
				h.add(&e)
			}
			expect(t, []series.Entry{*h.gap(seriesID{Symbol: sbin})}, []series.Entry{gap(sbin, c.from, c.to, c.volume, market.GapStore)})
		})
	}
}
