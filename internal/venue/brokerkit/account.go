// Package brokerkit is the venue of a broker whose sockets send each instrument's whole
// state under a number, and whose own list gives those numbers. A driver adds the wire
// formats, the REST calls and the login.
package brokerkit

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// Options describe a broker.
type Options struct {
	Name     string
	Settings venue.Broker

	// List must give each Listing an ID that is its Key, in decimal.
	List india.ListOptions

	Calls     quota.Limits // over all REST calls, unless Settings override them
	PollBatch int
	Socket    Protocol
}

// Account is one login at a broker. It implements what a feed.HoursVenue needs but
// Credential and MarketStatus. It has no goroutine of its own, and so no Close.
type Account struct {
	*india.Market
	List   *india.List
	Budget *quota.Budget

	options Options
	env     venue.Env
	polls   *quota.Budget // quotes have a lower limit than other calls

	mu          sync.Mutex
	instruments map[market.Symbol]*Instrument // all that passed Lookup, so at most the list's rows
	dialAfter   time.Time
}

// Key is an instrument's number on a broker's socket.
type Key uint64

// String writes the key for a Listing's ID.
func (k Key) String() string { return strconv.FormatUint(uint64(k), 10) }

// Instrument is a symbol as a broker knows it. It never changes.
type Instrument struct {
	Symbol      market.Symbol
	Key         Key
	Name, Class string // the Listing's

	Tick      market.Decimal
	Precision int       // the decimal places of its prices
	Expires   time.Time // zero unless it is a contract
}

// IsIndex reports whether the instrument has no volume and no book.
func (in *Instrument) IsIndex() bool { return catalog.IsIndex(in.Symbol) }

// IsContract reports whether the instrument has open interest.
func (in *Instrument) IsContract() bool { return !in.Expires.IsZero() }

// expired reports whether the key must no longer be used, since the exchange gives an old
// contract's token to a new one.
func (in *Instrument) expired(now time.Time) bool { return in.IsContract() && !now.Before(in.Expires) }

// Open returns an Account. It touches the network only once a symbol is looked up.
func Open(env venue.Env, o Options) (*Account, error) {
	budget, err := quota.Open(quota.Options{Limits: o.Settings.Calls(o.Calls), File: filepath.Join(env.DataDir, o.Name, "calls"), Now: env.Now})
	if err != nil {
		return nil, err
	}
	polls, err := quota.Open(quota.Options{Limits: quota.Limits{PerSecond: 1}, Now: env.Now})
	if err != nil {
		return nil, err
	}
	o.List.Broker = o.Name
	return &Account{
		Market: env.India, List: env.India.NewList(o.List), Budget: budget,
		options: o, env: env, polls: polls, instruments: map[market.Symbol]*Instrument{},
	}, nil
}

// Traits implements feed.Venue. By default one of the broker's connections is left for
// the user's order program.
func (a *Account) Traits() feed.Traits {
	socket := a.options.Socket
	capacity := cmp.Or(a.options.Settings.MaxSymbols, (socket.Connections-1)*socket.Symbols)
	return feed.Traits{
		Info:      feed.Info{Name: a.options.Name, Exchanges: venue.India.Exchanges, Capacity: capacity, FreeBooks: true},
		Calendar:  a.Calendar,
		Budget:    a.Budget,
		PollBatch: a.options.PollBatch,
	}
}

// Lookup implements feed.Venue. It spends no quota.
func (a *Account) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	in, err := a.Find(ctx, symbol)
	if err != nil {
		return feed.Instrument{}, err
	}
	listing, err := a.List.Match(ctx, in)
	if err != nil {
		return feed.Instrument{}, err
	}
	key, err := strconv.ParseUint(listing.ID, 10, 64)
	if err != nil {
		return feed.Instrument{}, fmt.Errorf("the copy of %s's list in the data folder is damaged, so delete it: %w", a.options.Name, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.instruments[symbol] = &Instrument{
		Symbol: symbol, Key: Key(key), Name: listing.Name, Class: listing.Class,
		Tick: in.Tick, Precision: in.Precision, Expires: in.Expires,
	}
	return india.Describe(in), nil
}

// instrument returns a symbol that may be asked for now, or why it may not.
func (a *Account) instrument(symbol market.Symbol) (*Instrument, *feed.Refusal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	in := a.instruments[symbol]
	switch {
	case in == nil:
		return nil, &feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf("%s was not looked up at %s", symbol, a.options.Name)}
	case in.expired(a.env.Now()):
		return nil, india.ExpiredRefusal(symbol)
	}
	return in, nil
}
