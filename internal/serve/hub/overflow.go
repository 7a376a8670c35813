package hub

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/market"
)

// holeBarsKept is how many of a hole's bars keep their own volume. A gap of the
// source reaches back only over the time that it took to notice an outage.
const holeBarsKept = 256

type seriesKey struct {
	symbol market.Symbol
	tf     market.Timeframe
}

func keyOf(e *series.Entry) seriesKey { return seriesKey{symbol: e.Symbol, tf: e.Timeframe} }

// hole is a run of entries that an inbox dropped. It is sent as one overflow gap.
type hole struct {
	tally.Hole
	key      seriesKey
	turn     turn        // of the last entry that was dropped
	gapStart market.Time // once it has been sent
}

// absorbOverlaps widens each hole over the gap among the kept entries that
// reaches back into it, and over the bars between, which that gap supersedes.
func absorbOverlaps(holes map[seriesKey]*hole, kept []series.Entry) {
	until := map[seriesKey]market.Time{}
	for i := range kept {
		e := &kept[i]
		if h := holes[keyOf(e)]; h != nil && e.IsGap() && e.Start < h.End {
			until[keyOf(e)] = e.End
		}
	}
	for i := range kept {
		e := &kept[i]
		if end, overlaps := until[keyOf(e)]; overlaps && e.End <= end {
			holes[keyOf(e)].Add(e)
		}
	}
}

// withHoles returns the gaps of a mail's holes, and then the entries that follow them.
func (v *upstream) withHoles(m *mail) (all lane[series.Entry]) {
	kept := m.entries.messages
	absorbOverlaps(m.holeOf, kept)
	slices.SortStableFunc(m.holes, func(a, b *hole) int { return cmp.Compare(a.turn.number, b.turn.number) })
	for _, h := range m.holes {
		gap := series.OfGap(market.Gap{
			Symbol: h.key.symbol, Timeframe: h.key.tf, Start: h.Start(v.endOf(h.key)), End: h.End,
			Volume: h.Volume(), Reason: market.GapOverflow,
		})
		v.cutOverlap(&gap)
		h.gapStart = gap.Start
		v.holes[h.key] = h
		all.add(h.turn, gap)
	}
	for i, e := range kept {
		if h := m.holeOf[keyOf(&e)]; h == nil || e.End > h.End {
			all.add(m.entries.turns[i], e)
		}
	}
	return all
}

// endOf returns the end of the last entry of a series that was routed.
func (v *upstream) endOf(key seriesKey) market.Time {
	if s := v.symbols[key.symbol]; s != nil {
		return s.ends[key.tf]
	}
	if v.Recorded != nil {
		return v.Recorded(key.symbol)[key.tf]
	}
	return 0
}

// cutOverlaps keeps the source's gaps out of the holes that have been sent.
func (v *upstream) cutOverlaps(entries []series.Entry) {
	if len(v.holes) == 0 {
		return
	}
	for i := range entries {
		if entries[i].IsGap() {
			v.cutOverlap(&entries[i])
		}
	}
}

// cutOverlap takes from a gap the span and the volume that it shares with the
// hole before it. The gaps after this one cannot reach that far back.
func (v *upstream) cutOverlap(gap *series.Entry) {
	h := v.holes[keyOf(gap)]
	if h == nil || gap.End <= h.End {
		return
	}
	delete(v.holes, keyOf(gap))
	if gap.Start >= h.End {
		return
	}
	shared, known := h.Since(gap.Start).Get()
	gap.Volume = gap.Volume.Sub(shared)
	// If it began before the hole, its volume has that of bars that now stand.
	if gap.VolumeUnknown || !known || gap.Start < h.gapStart {
		gap.Volume = market.Decimal{}
		gap.VolumeUnknown = true
	}
	gap.Start = h.End
}
