package store

import (
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/market"
)

// holeShares is how many of its latest volumes a hole tells apart: few, since memory is full.
const holeShares = 4

// hole is a stretch of a series that is being dropped because memory is full.
// It is recorded as one gap.
type hole struct {
	recordedTo market.Time // the end of the entry before it
	dropped    tally.Hole
}

func newHole(recordedTo market.Time) *hole {
	return &hole{recordedTo: recordedTo, dropped: tally.NewHole(holeShares)}
}

func (h *hole) add(e *series.Entry) { h.dropped.Add(e) }

func (h *hole) start() market.Time { return h.dropped.Start(h.recordedTo) }

func (h *hole) gap(id seriesID) *series.Entry {
	return new(series.OfGap(market.Gap{
		Symbol: id.Symbol, Timeframe: id.Timeframe, Start: h.start(), End: h.dropped.End, Volume: h.dropped.Volume(), Reason: market.GapStore,
	}))
}
