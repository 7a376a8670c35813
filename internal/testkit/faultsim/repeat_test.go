package faultsim

import (
	"fmt"
	"testing"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestSeedReplaysItsDay(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		var runs [2][]string
		for i := range runs {
			withDay(t, badDay(seed), func(d *day) {
				d.serveStrategies()
				runs[i] = d.evidence()
			})
		}
		checkSame(t, "the first run", runs[0], "the second", runs[1])
	})
}

// evidence lists all that the oracle is shown: the trades, the recording, and the
// bars and gaps that each stream got. Goroutines of the gateway that wake at one
// instant still run in any order, which can move a quote or a status.
func (d *day) evidence() (lines []string) {
	list := func(whose string, entries []series.Entry) {
		for i := range entries {
			lines = append(lines, whose+": "+describeWhole(&entries[i]))
		}
	}
	for _, symbol := range symbols {
		lines = append(lines, fmt.Sprint(d.traded[symbol]))
		d.eachSeries(symbol, func(_ market.Timeframe, entries []series.Entry) { list("the recording", entries) })
		for _, t := range d.tapes {
			if got := t.series[symbol]; got != nil {
				list(t.name, got.entries)
			}
		}
	}
	return lines
}
