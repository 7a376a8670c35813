package feed

import (
	"context"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Runner is a Market with one venue.
type Runner struct{ *Market }

// NewRunner returns the Source for venue.
func NewRunner(venue Venue, opts Options) *Runner {
	return &Runner{NewMarket(venue.Traits().Name, []Venue{venue}, opts)}
}

// Candles returns the venue's closed candles.
func (r *Runner) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	return r.Market.Candles(ctx, r.name, symbol, tf, from, to)
}
