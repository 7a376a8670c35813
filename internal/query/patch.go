package query

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// patch is what was found for the holes of a series, oldest first.
type patch struct {
	schedule *calendar.Schedule
	bars     []market.Bar
	mended   []span // they have a bar, or nothing traded
	refused  []span // the venue's candle is bad
}

func (p *patch) put(b market.Bar) {
	p.bars = append(p.bars, b)
	p.mended = append(p.mended, spanOf(b))
}

// takeCandle notes what the venue has said of a hole, if anything.
func (p *patch) takeCandle(hole span, known answer) {
	candle, given := known.candles[hole]
	switch {
	case given:
		p.put(candle)
	case known.refuses(hole):
		p.refused = append(p.refused, hole)
	case known.quiet(hole):
		p.mended = append(p.mended, hole)
	}
}

// extent returns the span from the first bar or refused candle to the last.
func (p *patch) extent() (all span) {
	spans := slices.Clone(p.refused)
	for _, b := range p.bars {
		spans = append(spans, spanOf(b))
	}
	for _, s := range spans {
		all.start = min(cmp.Or(all.start, s.start), s.start)
		all.end = max(all.end, s.end)
	}
	return all
}

// apply puts the bars into a series, and cuts its gaps down to what is still unknown. It may change entries.
func (p *patch) apply(entries []series.Entry) []series.Entry {
	patched := entries
	if len(p.mended) > 0 {
		patched = p.mix(entries)
	}
	slices.SortStableFunc(patched, func(a, b series.Entry) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Reason, b.Reason)) })
	for i := 1; i < len(patched); i++ {
		patched[i].End = max(patched[i].End, patched[i-1].End+1) // a gap that ties with a bar
	}
	return patched
}

// mix returns the bars and what they leave of the entries, in no order.
func (p *patch) mix(entries []series.Entry) []series.Entry {
	mixed := make([]series.Entry, 0, len(entries)+len(p.bars))
	replaced := map[market.Time]bool{}
	for _, b := range p.bars {
		mixed = append(mixed, series.Entry{Bar: b})
		replaced[b.Start] = true
	}
	for _, e := range entries {
		if e.IsGap() {
			mixed = append(mixed, p.remains(e)...)
		} else if !replaced[e.Start] {
			mixed = append(mixed, e)
		}
	}
	return mixed
}

// remains returns the parts of a gap that are not mended and may hold trading.
// How the gap's volume is shared between its parts is not known.
func (p *patch) remains(gap series.Entry) (parts []series.Entry) {
	from, to := overlapping(p.mended, gap.Start, gap.End)
	if from == to {
		return []series.Entry{gap}
	}
	start := gap.Start
	for _, m := range append(p.mended[from:to:to], span{start: gap.End, end: gap.End}) {
		if start+1 < m.start && p.mayHoldTrading(start, m.start) { // a single millisecond is only a tie
			parts = append(parts, series.OfGap(market.Gap{Symbol: gap.Symbol, Timeframe: gap.Timeframe, Start: start, End: m.start, Reason: gap.Reason}))
		}
		start = m.end
	}
	return parts
}

func (p *patch) mayHoldTrading(start, end market.Time) bool {
	from, to := overlapping(p.refused, start, end)
	return from < to || p.schedule.NextOpen(start) < end
}
