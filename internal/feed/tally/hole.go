package tally

import (
	"math"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Hole is a run of one series' entries that were dropped for want of room.
type Hole struct {
	End market.Time // of the last

	firstBar, firstGap market.Time // the earliest start of each kind
	dropped            Tally
	shares             int
}

// NewHole returns an empty Hole that tells the given number of its latest volumes apart.
// A gap that reaches back over more of them leaves the volume unknown.
func NewHole(shares int) Hole {
	return Hole{firstBar: math.MaxInt64, firstGap: math.MaxInt64, shares: shares}
}

// Add widens the hole over the next entry of its series.
func (h *Hole) Add(e *series.Entry) {
	if e.IsGap() {
		h.firstGap = min(h.firstGap, e.Start)
	} else {
		h.firstBar = min(h.firstBar, e.Start)
	}
	h.End = e.End
	h.dropped.Add(e)
	h.dropped.trim(h.shares)
}

// Start returns where the hole's gap begins, given the end of the entry before it. A long
// bar may begin before that entry, but does not have its volume, so the gap must not.
func (h *Hole) Start(previousEnd market.Time) market.Time {
	return min(h.firstGap, max(h.firstBar, previousEnd))
}

// Volume returns what traded in the hole.
func (h *Hole) Volume() market.Optional { return h.dropped.Volume() }

// Since returns what traded in the hole's entries that start at or after start.
func (h *Hole) Since(start market.Time) market.Optional { return h.dropped.Since(start) }
