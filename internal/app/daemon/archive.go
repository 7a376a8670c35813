package daemon

import (
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/market"
)

// archive is the hub.Archive of a market that this gateway feeds.
type archive struct {
	source feed.Source
	past   *query.Service
}

func (a archive) Check(ctx context.Context, symbol market.Symbol) error {
	_, err := a.source.Lookup(ctx, symbol)
	if _, last := a.past.Stored().Span(symbol); last != 0 { // such as a contract that has expired
		return nil
	}
	return err
}

func (a archive) Between(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return a.past.Fetch(ctx, query.Period{Symbol: symbol, Timeframe: tf, After: after, Until: until})
}
