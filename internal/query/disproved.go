package query

import (
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// disprovedWithin is how long after a bar its total can prove wild: totals start again each day.
const disprovedWithin = 24 * time.Hour

// withoutDisproved leaves out the bars that a later gap has shown to be false. Those are
// the flat bars inside it, and a bar whose volume came from a wild total. The feed takes
// that back with an upstream gap of unknown volume, before any later bar has volume.
// So a flat bar waits here for one that is not, and a bar with volume for the next.
func withoutDisproved(entries iter.Seq2[series.Entry, error]) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var held []series.Entry
		release := func() bool {
			for i := range held {
				if !yield(held[i], nil) {
					return false
				}
			}
			held = held[:0]
			return true
		}
		for e, err := range entries {
			isBar := err == nil && !e.IsGap()
			if len(held) > 0 && isBar && leavesInDoubt(&e, &held[0]) {
				held = append(held, e)
				continue
			}
			if e.IsGap() {
				held = slices.DeleteFunc(held, func(bar series.Entry) bool { return e.Disproves(&bar) })
			}
			if !release() {
				return
			}
			if isBar && (!e.Volume.IsZero() || e.Flags.Has(market.Flat)) {
				held = append(held, e)
			} else if !yield(e, err) {
				return
			}
		}
		release()
	}
}

// leavesInDoubt reports whether a gap may still disprove an earlier bar after this one.
func leavesInDoubt(bar, earlier *series.Entry) bool {
	if bar.End.Sub(earlier.End) >= disprovedWithin || !bar.Volume.IsZero() {
		return false
	}
	return bar.Flags.Has(market.Flat) || !earlier.Volume.IsZero()
}
