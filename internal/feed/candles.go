package feed

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Now returns the earlier of the venue's clock and the local one: what has ended
// by then is over, even on a machine whose clock is fast.
func (m *Market) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readClocks()
	return min(m.instant.Wall, m.builder.Clock(m.instant)).UTC()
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

// Candles returns a venue's closed candles that start in [from, to), oldest
// first, within the REST budget. A gap stands where it sent a bad one. The error
// wraps ErrNoCandles if the venue has none of that symbol and timeframe, and ErrToken if a
// login is needed.
func (m *Market) Candles(ctx context.Context, venue string, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	a, err := m.candleAccount(ctx, venue, symbol)
	if err != nil {
		return nil, err
	}
	credential := a.venue.Credential()
	closedBy := market.TimeOf(m.Now())
	m.mu.Lock()
	a.useCredential(credential)
	problem := a.restProblem()
	m.mu.Unlock()
	if problem != "" {
		problem = strings.TrimPrefix(problem, ErrToken.Error()+": ") // a venue's refusal says so already
		return nil, fmt.Errorf("%w: %s: %s", ErrToken, problem, credential.Remedy)
	}

	candles, err := a.venue.(CandleVenue).Candles(context.WithValue(ctx, closedByKey{}, &closedBy), symbol, tf, from, to)
	if errors.Is(err, ErrToken) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if a.login.Version == credential.Version {
			a.login.denied = err
		}
	}
	if err != nil {
		return nil, err
	}

	candles = slices.DeleteFunc(candles, func(b market.Bar) bool { return b.End > closedBy })
	entries, faults := CheckCandles(m.calendar.For(symbol), candles)
	if len(faults) > 0 {
		a.log.Warn("the venue sent bad candles, which history leaves out",
			"symbol", symbol, "tf", tf, "count", len(faults), "first", faults[0].Start.UTC(), "why", faults[0].Why)
	}
	entries = slices.DeleteFunc(entries, func(e series.Entry) bool { return e.Start < from || e.Start >= to || e.End > closedBy })
	if i := slices.IndexFunc(candles, func(b market.Bar) bool { return b.Start == 0 }); i >= 0 {
		// A candle with no time may belong to any interval that lacks one.
		entries = withGapsBetween(entries, candles[i], from, min(to, closedBy))
	}
	return entries, nil
}

// candleAccount returns the named venue's account, if it can be asked for a symbol's candles.
func (m *Market) candleAccount(ctx context.Context, venue string, symbol market.Symbol) (*account, error) {
	i := slices.Index(m.info.Venues, venue)
	if i < 0 || !m.accounts[i].hasCandles() {
		return nil, ErrNoCandles
	}
	a := m.accounts[i]
	if len(m.accounts) == 1 {
		return a, nil
	}
	canStandIn := func(other *account) bool { return other.hasCandles() && other.traits.Budget.Paused() == 0 }
	if paused := a.traits.Budget.Paused(); paused > 0 && slices.ContainsFunc(m.accounts, canStandIn) {
		return nil, fmt.Errorf("%s's REST is paused for another %v", venue, paused.Round(time.Second))
	}
	limited, cancel := context.WithTimeout(ctx, feederLookupWait)
	defer cancel()
	_, err := m.ask(limited, a, symbol)
	if isFinal(err) {
		return nil, ErrNoCandles
	}
	return a, err
}

func (a *account) hasCandles() bool {
	_, ok := a.venue.(CandleVenue)
	return ok
}
