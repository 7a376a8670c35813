package faultsim

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// checkTape compares what a stream delivered with the recording, from the
// stream's start to its last entry or, if it lasted, to the end of the day.
func (r recorded) checkTape(got *received, toTheEnd bool) *finding {
	from, until := store.Forever, market.Time(0)
	if n := len(got.entries); n > 0 {
		from = got.entries[0].End
		until = got.entries[n-1].End
	}
	if got.liveAt != 0 {
		from = min(from, got.liveAt.Add(r.skew)+1)
	}
	if toTheEnd {
		from = min(from, market.TimeOf(dayStart.Add(calmEnd+r.night)))
		until = store.Forever
	}
	lost := r.lostSpans()

	var backfilled market.Time
	for i := range got.entries {
		e := &got.entries[i]
		switch want := endingAt(r.entries, e.End); {
		case want != nil && *want == *e:
		case e.Flags.Has(market.Backfill) && i < got.past:
			backfilled = e.End
			if traded := r.trades.in(spanOf(e)).volume(); e.Start > market.TimeOf(dayStart) && traded != e.Volume && r.skew == 0 {
				return found(e, "%v traded then", traded)
			}
		case e.IsGap() && (i < got.past || e.Start == backfilled): // what candles left of a gap
		case e.Reason == market.GapUnsubscribed && len(r.entries) > 0 && e.End <= r.entries[0].Start:
			// It joins the candles to a recording that began later. Each stream of the connection gets it.
		case !spanOf(e).overlapsAny(lost):
			return found(e, "it is not in the recording, which has %s", describeOrNone(want))
		}
	}
	for i := range r.entries {
		e := &r.entries[i]
		if e.End < from || e.End > until || endingAt(got.entries, e.End) != nil {
			continue
		}
		mended := e.IsGap() && e.Start < got.historyAt // history leaves out what candles cover
		if !mended && !r.shadowed(got.entries, e, lost) {
			return found(e, "it was recorded and never delivered")
		}
	}
	return nil
}

// lostSpans returns the gaps that stand for entries which were published and
// never reached the disk, so that clients may know more than the recording: each
// store gap, and the first gap after a crash. That is a restart gap or, if the
// disk last saw the symbol released, an unsubscribed one. After a clean stop
// nothing is excused.
func (r recorded) lostSpans() (lost []span) {
	for _, e := range r.entries {
		if e.Reason == market.GapStore {
			lost = append(lost, spanOf(&e))
		}
	}
	for _, ends := range r.gateway.losses[r.symbol] {
		if i := slices.IndexFunc(r.entries, func(e series.Entry) bool { return e.End > ends[r.tf] && e.IsGap() }); i >= 0 {
			lost = append(lost, span{r.entries[i].Start, r.entries[i].End.Add(r.skew)})
		}
	}
	return lost
}

// shadowed reports whether a client was rightly not sent e, since it already had
// entries that the disk lost and that reach as far.
func (r recorded) shadowed(got []series.Entry, e *series.Entry, lost []span) bool {
	return spanOf(e).overlapsAny(lost) && slices.ContainsFunc(got, func(had series.Entry) bool {
		want := endingAt(r.entries, had.End)
		return had.End > e.End && (want == nil || *want != had)
	})
}

func endingAt(entries []series.Entry, end market.Time) *series.Entry {
	if i, ok := slices.BinarySearchFunc(entries, end, func(e series.Entry, end market.Time) int { return cmp.Compare(e.End, end) }); ok {
		return &entries[i]
	}
	return nil
}

func describeOrNone(e *series.Entry) string {
	if e == nil {
		return "nothing that ends then"
	}
	return describe(e)
}
