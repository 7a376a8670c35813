package replay

import (
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// opening returns when a symbol's market begins to play: at the start of the
// period, or later if the recording does. A strategy that was started at noon is
// then warmed up as of noon, as it was live.
func (r *Recording) opening(symbol market.Symbol) market.Time {
	return r.openings[r.MarketOf(symbol)]()
}

// firstOpening returns when the first of the symbols begins to play.
func (r *Recording) firstOpening(symbols []market.Symbol) market.Time {
	first := store.Forever
	for _, symbol := range symbols {
		first = min(first, r.opening(symbol))
	}
	return first
}

func (r *Recording) findOpening(name string) market.Time {
	symbols := slices.DeleteFunc(slices.Clone(r.symbols), func(s market.Symbol) bool { return r.MarketOf(s) != name })
	from := r.periods[symbols[0]].from
	opening := store.Forever
	for _, symbol := range symbols {
		p := r.periods[symbol]
		from = min(from, p.from)
		for tf := market.Second1; tf < series.Timeframes && opening > p.from; tf++ {
			opening = min(opening, r.firstSeen(symbol, tf, p.from, min(opening, p.to)))
		}
	}
	if opening == store.Forever || opening <= from {
		return from
	}
	// Quotes may have come long before the first bar.
	for taped, err := range r.stored.Tape(context.Background(), symbols, feed.Quotes, store.PositionAfter(from), opening.Add(-tapeSilence)) {
		if err == nil && len(taped.Quotes) > 0 {
			return taped.At
		}
	}
	return opening
}

// firstSeen returns the last moment before a series has anything in a span, or Forever.
func (r *Recording) firstSeen(symbol market.Symbol, tf market.Timeframe, after, until market.Time) market.Time {
	for e, err := range r.stored.Read(context.Background(), symbol, tf, after, until) {
		switch {
		case err != nil: // the playback will meet it too
			return after
		case e.IsGap() || e.Flags.Has(market.Partial) || tf == market.Day1:
			return e.End - 1
		default:
			return e.Start
		}
	}
	return store.Forever
}

// wasLive reports whether a gateway recorded the symbol in the period. If none did,
// there is no live warm-up to repeat, and the past is as it would be played.
func (r *Recording) wasLive(symbol market.Symbol) bool {
	first, last := r.stored.Only(store.Live).Span(symbol)
	return r.periods[symbol].overlaps(first, last)
}

// closing returns the time up to which a symbol was watched in the period.
func (r *Recording) closing(symbol market.Symbol) market.Time {
	live := r.stored.Only(store.Live)
	mark, _ := live.State(symbol)
	_, last := r.stored.Span(symbol)
	if _, lastLive := live.Span(symbol); mark.Through != 0 && lastLive == last {
		last = mark.Through
	}
	return min(r.periods[symbol].to, last)
}
