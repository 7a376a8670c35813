package query

import (
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// disprovedWithin is how long after a bar its total can prove wild: totals start again each day.
const disprovedWithin = 24 * time.Hour

// withoutDisproved leaves out the bars whose volume came from a wild total. The feed
// takes such a bar back with an upstream gap of unknown volume, before any later
// bar has volume. So the last bar with volume waits here for the next one, or a gap.
func withoutDisproved(entries iter.Seq2[series.Entry, error]) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var held []series.Entry // a bar with volume, and those without that follow it
		release := func() bool {
			for _, e := range held {
				if !yield(e, nil) {
					return false
				}
			}
			held = held[:0]
			return true
		}
		for e, err := range entries {
			isBar := err == nil && !e.IsGap()
			if len(held) > 0 && isBar && e.Volume.IsZero() && e.End.Sub(held[0].End) < disprovedWithin {
				held = append(held, e)
				continue
			}
			if len(held) > 0 && disproves(&e, &held[0]) {
				held = held[1:]
			}
			if !release() {
				return
			}
			if isBar && !e.Volume.IsZero() {
				held = append(held, e)
			} else if !yield(e, err) {
				return
			}
		}
		release()
	}
}

func disproves(e, bar *series.Entry) bool {
	return e.IsGap() && e.Reason == market.GapUpstream && e.VolumeUnknown && e.Start <= bar.Start && bar.End <= e.End
}
