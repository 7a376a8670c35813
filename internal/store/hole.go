package store

import (
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// holeShares is how many of its latest volumes a hole tells apart. A gap that
// reaches back over more leaves the hole's volume unknown.
const holeShares = 4

// hole is a stretch of a series that is being dropped because memory is full.
// It is recorded as one gap.
type hole struct {
	recordedTo market.Time // the end of the entry before it
	start, end market.Time
	dropped    Tally
}

func newHole(recordedTo market.Time) *hole { return &hole{recordedTo: recordedTo, start: Forever} }

func (h *hole) add(e *series.Entry) {
	start := e.Start
	if !e.IsGap() {
		// A long bar may begin before a recorded gap, whose volume it does not have.
		start = max(start, h.recordedTo)
	}
	h.start = min(h.start, start)
	h.end = e.End
	h.dropped.Add(e)
	h.dropped.trim(holeShares)
}

func (h *hole) gap(id seriesID) *series.Entry {
	return new(series.OfGap(market.Gap{
		Symbol: id.Symbol, Timeframe: id.Timeframe, Start: h.start, End: h.end, Volume: h.dropped.Volume(), Reason: market.GapStore,
	}))
}
