package feed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Now returns the earlier of the venue's clock and the local one: what has ended
// by then is over, even on a machine whose clock is fast.
func (r *Market) Now() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readClocks()
	return min(r.instant.Wall, r.builder.Clock(r.instant)).UTC()
}

type closedByKey struct{}

// NoteReplyTime is for a Venue to call with each REST reply. A reply's date shows
// which of its candles are still forming, even if the local clock is fast and the
// socket has told no time yet.
func NoteReplyTime(ctx context.Context, reply http.Header) {
	closedBy, forCandles := ctx.Value(closedByKey{}).(*market.Time)
	if date, err := http.ParseTime(reply.Get("Date")); forCandles && err == nil {
		*closedBy = min(*closedBy, market.TimeOf(date))
	}
}

// Candles returns the venue's closed candles that start in [from, to), oldest
// first, within the REST budget. A gap stands where it sent a bad one. The error
// wraps ErrNoCandles if the venue has none in that timeframe, and ErrToken if a
// login is needed.
func (r *Market) Candles(ctx context.Context, venue string, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	charts, ok := r.venue.(CandleVenue)
	if !ok || venue != r.traits.Name {
		return nil, ErrNoCandles
	}
	credential := r.venue.Credential()
	closedBy := market.TimeOf(r.Now())
	r.mu.Lock()
	r.useCredential(credential)
	problem := r.restProblem()
	r.mu.Unlock()
	if problem != "" {
		return nil, fmt.Errorf("%w: %s: %s", ErrToken, problem, credential.Remedy)
	}

	candles, err := charts.Candles(context.WithValue(ctx, closedByKey{}, &closedBy), symbol, tf, from, to)
	if errors.Is(err, ErrToken) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.login.Version == credential.Version {
			r.login.denied = err
		}
	}
	if err != nil {
		return nil, err
	}

	candles = slices.DeleteFunc(candles, func(b market.Bar) bool { return b.End > closedBy })
	entries, faults := CheckCandles(r.traits.Calendar.For(symbol), candles)
	if len(faults) > 0 {
		r.log.Warn("the venue sent bad candles, which history leaves out",
			"symbol", symbol, "tf", tf, "count", len(faults), "first", faults[0].Start.UTC(), "why", faults[0].Why)
	}
	entries = slices.DeleteFunc(entries, func(e series.Entry) bool { return e.Start < from || e.Start >= to || e.End > closedBy })
	if i := slices.IndexFunc(candles, func(b market.Bar) bool { return b.Start == 0 }); i >= 0 {
		// A candle with no time may belong to any interval that lacks one.
		entries = withGapsBetween(entries, candles[i], from, min(to, closedBy))
	}
	return entries, nil
}
