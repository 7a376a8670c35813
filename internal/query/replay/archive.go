package replay

import (
	"context"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/market"
)

// quoteLag is how far a bar may be ahead of the last quote before the quotes are taken
// to have stopped being recorded.
const quoteLag = time.Minute

// Check implements hub.Archive.
func (s *source) Check(_ context.Context, symbol market.Symbol) error {
	if _, last := s.stored.Span(symbol); last == 0 && !s.has(symbol) {
		return &feed.Refusal{Code: feed.Unknown, Reason: "the recording has nothing of it"}
	}
	return nil
}

// Between implements hub.Archive.
func (s *source) Between(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return s.Past.Fetch(ctx, query.Period{Symbol: symbol, Timeframe: tf, After: after, Until: min(until, s.played(symbol))})
}

// Price implements hub.Recording. Where no quotes were recorded, it is the last bar's close.
func (s *source) Price(ctx context.Context, symbol market.Symbol) (market.Quote, error) {
	if err := s.Check(ctx, symbol); err != nil {
		return market.Quote{}, err
	}
	bar, err := s.lastBar(ctx, symbol)
	quote, quoted := s.quote(symbol)
	switch {
	case quoted && (bar.End.Sub(quote.Time) <= quoteLag || quote.Last == market.Some(bar.Close)):
		return quote, nil
	case err != nil:
		return market.Quote{}, err
	case bar.End == 0:
		return market.Quote{}, &feed.Refusal{Code: feed.Unavailable, Reason: "the recording has no price of it yet"}
	}
	return market.Quote{Symbol: symbol, Time: bar.End, Last: market.Some(bar.Close), OpenInterest: bar.OpenInterest}, nil
}

// lastBar returns the latest that has been played, of whichever timeframe is stored.
func (s *source) lastBar(ctx context.Context, symbol market.Symbol) (last series.Entry, err error) {
	for tf := market.Second1; tf < series.Timeframes && last.End < s.played(symbol).Add(-time.Second); tf++ {
		entries, _, err := s.Last(ctx, series.Recent{Symbol: symbol, Timeframe: tf, Bars: 1})
		if err != nil {
			return last, err
		}
		for _, e := range entries {
			if !e.IsGap() && e.End > last.End {
				last = e
			}
		}
	}
	return last, nil
}
