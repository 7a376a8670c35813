package hub

import (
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
// It returns the other entries.
func absorbOverlaps(holes map[seriesKey]*hole, kept []series.Entry) []series.Entry {
	until := map[seriesKey]market.Time{}
	for i := range kept {
		e := &kept[i]
		if h := holes[keyOf(e)]; h != nil && e.IsGap() && e.Start < h.End {
			until[keyOf(e)] = e.End
		}
	}
	rest := kept[:0]
	for _, e := range kept {
		if end, overlaps := until[keyOf(&e)]; overlaps && e.End <= end {
			holes[keyOf(&e)].absorb(&e)
		} else {
			rest = append(rest, e)
		}
	}
	return rest
}

// withHoles returns a mail's entries after the gaps of its holes.
func (v *upstream) withHoles(m *mail) []series.Entry {
	kept := absorbOverlaps(m.holeOf, m.batch.Entries)
	gaps := make([]series.Entry, len(m.holes))
	for i, h := range m.holes {
		// A long bar can begin before a gap that has been sent, and the hole must not.
		h.Start = min(h.firstGap, max(h.Start, v.endOf(keyOf(&h.Entry))))
		v.cutOverlap(&h.Entry)
		if h.VolumeUnknown {
			h.Volume = market.Decimal{}
		}
		v.holes[keyOf(&h.Entry)] = h
		gaps[i] = h.Entry
	}
	return slices.Concat(gaps, kept)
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
