package hub

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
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

// hole is the overflow gap that stands for a run of entries that an inbox
// dropped. A gap's volume includes that of the bars inside it, so a hole
// remembers its bars, to count them once if a gap comes to supersede them.
type hole struct {
	series.Entry
	turn      turn        // of the last entry that was dropped
	first     market.Time // the start of the first entry
	firstGap  market.Time // the start of the first gap among them, or never
	bars      []holeBar   // the latest that traded, since the last gap
	keptSince market.Time // bars lacks none that starts at or after this
}

type holeBar struct {
	start  market.Time
	volume market.Decimal
}

func newHole(first *series.Entry) *hole {
	gap := market.Gap{Symbol: first.Symbol, Timeframe: first.Timeframe, Start: first.Start, Volume: market.Some(market.Decimal{}), Reason: market.GapOverflow}
	return &hole{Entry: series.OfGap(gap), first: first.Start, firstGap: never}
}

// absorb widens the hole over the next entry of its series.
func (h *hole) absorb(e *series.Entry) {
	if e.IsGap() {
		superseded, known := h.volumeSince(e.Start)
		h.Volume = h.Volume.Sub(superseded)
		h.VolumeUnknown = h.VolumeUnknown || e.VolumeUnknown || !known
		h.firstGap = min(h.firstGap, e.Start)
		h.bars = nil
	} else if !e.Volume.IsZero() {
		h.bars = append(h.bars, holeBar{start: e.Start, volume: e.Volume})
	}
	if len(h.bars) > holeBarsKept {
		h.keptSince = h.bars[0].start + 1
		h.bars = h.bars[1:]
	}
	h.Start = min(h.Start, e.Start)
	h.End = e.End
	h.Volume = h.Volume.Add(e.Volume)
}

// volumeSince returns what traded in the hole's bars that start at or after t.
func (h *hole) volumeSince(t market.Time) (volume market.Decimal, known bool) {
	if t <= h.first && h.firstGap == never {
		return h.Volume, true
	}
	for _, bar := range h.bars {
		if bar.start >= t {
			volume = volume.Add(bar.volume)
		}
	}
	return volume, t >= h.keptSince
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
			holes[keyOf(e)].absorb(e)
		}
	}
}

// withHoles returns the gaps of a mail's holes, and then the entries that follow them.
func (v *upstream) withHoles(m *mail) (all lane[series.Entry]) {
	kept := m.entries.messages
	absorbOverlaps(m.holeOf, kept)
	slices.SortStableFunc(m.holes, func(a, b *hole) int { return cmp.Compare(a.turn.number, b.turn.number) })
	for _, h := range m.holes {
		// A long bar can begin before a gap that has been sent, and the hole must not.
		h.Start = min(h.firstGap, max(h.Start, v.endOf(keyOf(&h.Entry))))
		v.cutOverlap(&h.Entry)
		if h.VolumeUnknown {
			h.Volume = market.Decimal{}
		}
		v.holes[keyOf(&h.Entry)] = h
		all.add(h.turn, h.Entry)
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
	shared, known := h.volumeSince(gap.Start)
	gap.Volume = gap.Volume.Sub(shared)
	// If it began before the hole, its volume has that of bars that now stand.
	if gap.VolumeUnknown || !known || gap.Start < h.Start {
		gap.Volume = market.Decimal{}
		gap.VolumeUnknown = true
	}
	gap.Start = h.End
}
