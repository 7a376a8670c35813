package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Now returns the earlier of the venue's clock and the local one: what has ended
// by then is over, even on a machine whose clock is fast.
func (r *Runner) Now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readClocks()
	return min(r.instant.Wall, r.builder.Clock(r.instant)).UTC()
}

// Candles returns the venue's closed candles that start in [from, to), oldest
// first, within the REST budget. The error wraps ErrNoCandles if the venue has
// none in that timeframe, and ErrToken if a login is needed.
func (r *Runner) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error) {
	credential, closedBy := r.venue.Credential(), market.TimeOf(r.Now())
	r.mu.Lock()
	r.useCredential(credential)
	problem := r.restProblem()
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
