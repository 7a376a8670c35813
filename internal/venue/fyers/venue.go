// Package fyers is the FYERS venue: its binary socket, REST quotes and candles,
// and the daily login. docs/reference/brokers.md describes it for users.
package fyers

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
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

// Options configure a Venue.
type Options struct {
	Settings
	DataDir string // the count of calls is kept under it, in fyers/

	India  *india.Market    // if nil, one of its own
	Client *http.Client     // http.DefaultClient if nil
	Now    func() time.Time // the wall clock; time.Now if nil
	Log    *slog.Logger     // slog.Default() if nil
}

// Venue implements feed.HoursVenue. It has no goroutine of its own, and so no Close.
type Venue struct {
	*india.Market
	options Options
	plan    plan
	budget  *quota.Budget

	mu       sync.Mutex
	listings map[market.Symbol]listing // of all that passed Lookup, so at most the masters' rows
}

// listing is what the socket needs to know of a symbol.
type listing struct {
	quoteTopic, bookTopic string // an index has no bookTopic
	expires               time.Time
}

// New returns a Venue. It touches the network only once a symbol is looked up.
func New(o Options) (v *Venue, err error) {
	o.Client = cmp.Or(o.Client, http.DefaultClient)
	o.Log = cmp.Or(o.Log, slog.Default())
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.India == nil {
		o.India, err = india.Open(india.Options{
			DataDir: o.DataDir, MastersURL: o.PublicURL, CalendarFile: string(o.CalendarFile), Client: o.Client, Now: o.Now, Log: o.Log,
		})
		if err != nil {
			return nil, err
		}
	}
	v = &Venue{Market: o.India, options: o, listings: map[market.Symbol]listing{}}
	v.plan, err = planOf(o.Settings)
	if err != nil {
		return nil, err
	}
	v.budget, err = quota.Open(quota.Options{Limits: v.plan.calls, File: filepath.Join(o.DataDir, name, "calls"), Now: o.Now})
	if err != nil {
		return nil, err
	}
	return v, nil
}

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

// expired topics must not be asked for: the exchange gives an old contract's token
// to a new one.
func (l listing) expired(now time.Time) bool { return !l.expires.IsZero() && !now.Before(l.expires) }

// ticker returns FYERS's spelling of a symbol.
func ticker(symbol market.Symbol) string { return symbol.Exchange() + ":" + symbol.Name() }
