package query

import (
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// Period is a span of one series: the entries with After < End <= Until.
type Period struct {
	Symbol       market.Symbol
	Timeframe    market.Timeframe
	After, Until market.Time
}

func (p Period) key() key { return key{symbol: p.Symbol, tf: p.Timeframe} }

// gap returns a gap of unknown volume in the period's series.
func (p Period) gap(start, end market.Time, reason market.GapReason) series.Entry {
	return series.OfGap(market.Gap{Symbol: p.Symbol, Timeframe: p.Timeframe, Start: start, End: end, Reason: reason})
}

// Extract yields the stored entries of a period for a table whose volumes add up.
// Bars stay as they were published, so a gap gives up the volume of those that it
// supersedes, but a bar that it has proved false is left out. A gap that
// reaches past the period is included.
func (s *Service) Extract(ctx context.Context, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		stored := s.Stored()
		var end market.Time
		for e, err := range withoutDisproved(readWithLastGap(ctx, stored, p)) {
			if e.IsGap() && (e.Start < end || e.End > p.Until) {
				e.Volume = ownVolume(ctx, stored, p, e)
			}
			end = max(end, e.End)
			if !yield(e, err) {
				return
			}
		}
	}
}

// readWithLastGap yields the entries of a period, and a gap that reaches past it.
func readWithLastGap(ctx context.Context, stored store.Merged, p Period) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for e, err := range stored.Read(ctx, p.Symbol, p.Timeframe, p.After, p.Until) {
			if !yield(e, err) {
				return
			}
		}
		for e := range stored.Read(ctx, p.Symbol, p.Timeframe, p.Until, store.Forever) {
			if e.IsGap() && e.Start < p.Until {
				yield(e, nil)
			}
			if !e.Flags.Has(market.Flat) { // which a gap may yet supersede
				return
			}
		}
	}
}

// ownVolume returns a gap's volume less that of the period's entries inside it.
func ownVolume(ctx context.Context, stored store.Merged, p Period, gap series.Entry) market.Decimal {
	var inside tally.Tally
	for e := range stored.Read(ctx, p.Symbol, p.Timeframe, max(p.After, gap.Start), gap.End-1) {
		if e.Start >= gap.Start && !e.VolumeUnknown {
			inside.Add(&e)
		}
	}
	if gap.Volume.Less(inside.KnownVolume()) {
		return gap.Volume // which cannot include theirs
	}
	return gap.Volume.Sub(inside.KnownVolume())
}
