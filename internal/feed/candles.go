package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// Candles returns the venue's closed candles that start in [from, to), oldest
// first, within the REST budget. The error wraps ErrNoCandles if the venue has
// none in that timeframe, and ErrToken if a login is needed.
func (r *Runner) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	credential := r.venue.Credential()
	r.mu.Lock()
	r.readClocks()
	r.useCredential(credential)
	problem, closedBy := r.restProblem(), r.instant.Wall
	if r.socket.live() {
		closedBy = min(closedBy, r.builder.Clock(r.instant))
	}
	r.mu.Unlock()
	if problem != "" {
		return nil, fmt.Errorf("%w: %s: %s", ErrToken, problem, credential.Remedy)
	}

	candles, err := r.venue.Candles(ctx, symbol, tf, from, to)
	if errors.Is(err, ErrToken) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.login.Version == credential.Version {
			r.login.denied = err
		}
	}
	return slices.DeleteFunc(candles, func(b market.Bar) bool { return b.End > closedBy }), err
}
