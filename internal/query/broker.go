package query

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const (
	// A Broker waits out the first two pauses that a venue's rate limit brings, and
	// tries a call that fails this many times.
	brokerTimeout = 6 * time.Minute
	brokerTries   = 4
)

// Broker is one venue's own candles, for a command that runs beside a gateway or
// without one. It opens no socket, and its calls give way to a gateway's.
type Broker struct {
	venue  feed.Venue
	market *feed.Market
	log    *slog.Logger
}

// NewBroker returns the Broker of a venue.
func NewBroker(v feed.Venue, log *slog.Logger) *Broker {
	return &Broker{venue: v, market: feed.NewMarket(v.Traits().Name, []feed.Venue{v}, feed.Options{Log: log}), log: log}
}

// Name returns the venue's.
func (b *Broker) Name() string { return b.venue.Traits().Name }

// Serves reports whether the venue has the symbol's exchange.
func (b *Broker) Serves(symbol market.Symbol) bool {
	return slices.Contains(b.venue.Traits().Exchanges, symbol.Exchange())
}

// Lookup returns the hours of a symbol, or why the venue does not have it.
func (b *Broker) Lookup(ctx context.Context, symbol market.Symbol) (*calendar.Schedule, error) {
	if _, err := b.venue.Lookup(quota.ForBulk(ctx), symbol); err != nil {
		return nil, err
	}
	return b.market.Calendar().For(symbol), nil
}

// Candles returns the closed candles that start in [from, to), of a symbol that passed
// Lookup. A gap stands for each bad one.
func (b *Broker) Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	ask := func() ([]series.Entry, error) {
		ctx, cancel := context.WithTimeout(quota.ForBulk(ctx), brokerTimeout)
		defer cancel()
		entries, err := b.market.Candles(ctx, b.Name(), symbol, tf, from, to)
		if errors.Is(err, feed.ErrNoCandles) || IsAccountWide(err) {
			return nil, backoff.Permanent(err)
		}
		return entries, err
	}
	warn := func(err error, _ time.Duration) { b.log.Warn("trying again", "venue", b.Name(), "err", err) }
	return backoff.Retry(ctx, ask, backoff.WithMaxTries(brokerTries), backoff.WithNotify(warn))
}

// IsAccountWide reports whether a Broker's error would meet every other symbol too.
func IsAccountWide(err error) bool {
	limited, isLimit := errors.AsType[*quota.Exceeded](err)
	return errors.Is(err, feed.ErrToken) || errors.Is(err, quota.ErrSpent) || isLimit && limited.RetryAfter > brokerTimeout
}
