// Package fyers is the FYERS venue: its binary socket, REST quotes and candles,
// and the daily login. docs/reference/brokers.md describes it for users.
package fyers

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// Venue implements feed.HoursVenue. It has no goroutine of its own, and so no Close.
type Venue struct {
	*india.Market
	api
	plan   plan
	budget *quota.Budget

	mu       sync.Mutex
	listings map[market.Symbol]listing // of all that passed Lookup, so at most the masters' rows
}

// listing is what the socket needs to know of a symbol.
type listing struct {
	quoteTopic, bookTopic string // an index has no bookTopic
	expires               time.Time
}

// New returns a Venue. It touches the network only once a symbol is looked up.
func New(settings Settings, env venue.Env) (*Venue, error) {
	plan := planOf(settings)
	budget, err := quota.Open(quota.Options{Limits: plan.calls, File: filepath.Join(env.DataDir, name, "calls"), Now: env.Now})
	if err != nil {
		return nil, err
	}
	return &Venue{Market: env.India, api: newAPI(settings, env), plan: plan, budget: budget, listings: map[market.Symbol]listing{}}, nil
}

// Credential implements feed.Venue.
func (v *Venue) Credential() feed.Credential { return v.tokens.Credential() }

// Traits implements feed.Venue.
func (v *Venue) Traits() feed.Traits {
	return feed.Traits{
		Info:      feed.Info{Name: name, Exchanges: venue.India.Exchanges, Capacity: v.plan.topics},
		Calendar:  v.Calendar,
		Budget:    v.budget,
		PollBatch: pollBatch,
	}
}

// Lookup implements feed.Venue. It needs no token and spends no quota.
func (v *Venue) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	in, err := v.Find(ctx, symbol)
	if err != nil {
		return feed.Instrument{}, err
	}
	l := listing{quoteTopic: hsm.Index.Topic(string(in.Segment), in.Token), expires: in.Expires}
	if !catalog.IsIndex(symbol) {
		l.quoteTopic = hsm.Scrip.Topic(string(in.Segment), in.Token)
		l.bookTopic = hsm.Depth.Topic(string(in.Segment), in.Token)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listings[symbol] = l
	return india.Describe(in), nil
}

func (v *Venue) listing(symbol market.Symbol) listing {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.listings[symbol]
}

// expired reports whether the topics must no longer be asked for, since the exchange
// gives an old contract's token to a new one.
func (l listing) expired(now time.Time) bool { return !l.expires.IsZero() && !now.Before(l.expires) }

// ticker returns FYERS's spelling of a symbol.
func ticker(symbol market.Symbol) string { return symbol.Exchange() + ":" + symbol.Name() }
