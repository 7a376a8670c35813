// Package fyers is the FYERS venue: its binary socket, REST quotes and candles,
// and the daily login. docs/fyers.md describes it for users.
package fyers

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// quoteChannels are those that a symbol's main topic serves. FYERS has no trades.
const quoteChannels = feed.Bars | feed.Quotes | feed.Ticks

// Options configure a Venue.
type Options struct {
	config.Fyers        // with TokenFile set
	DataDir      string // the masters, the count of calls and the hours learnt are kept under it, in fyers/

	Calendar *calendar.Calendar // if nil, the built-in one with CalendarFile laid over it
	Client   *http.Client       // http.DefaultClient if nil
	Now      func() time.Time   // the wall clock; time.Now if nil
	Log      *slog.Logger       // slog.Default() if nil
}

// Venue implements feed.HoursVenue. It has no goroutine of its own, and so no Close.
type Venue struct {
	options Options
	plan    plan
	budget  *quota.Budget
	catalog *catalog.Catalog

	hoursFile string
	saving    sync.Mutex // held while it is written, so that the newest content is the last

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
	o.Client = identified(cmp.Or(o.Client, http.DefaultClient))
	o.Log = cmp.Or(o.Log, slog.Default())
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Calendar == nil {
		o.Calendar, err = calendar.Load(string(o.CalendarFile))
		if err != nil {
			return nil, err
		}
	}
	dir := filepath.Join(o.DataDir, "fyers")
	v = &Venue{
		options:   o,
		hoursFile: filepath.Join(dir, "hours.json"),
		catalog:   catalog.New(catalog.Options{URL: o.PublicURL, Dir: dir, Client: o.Client, Now: o.Now, Log: o.Log}),
		listings:  map[market.Symbol]listing{},
	}
	v.plan, err = planOf(o.Fyers)
	if err != nil {
		return nil, err
	}
	v.budget, err = quota.Open(quota.Options{Limits: v.plan.calls, File: filepath.Join(dir, "calls"), Now: o.Now})
	if err != nil {
		return nil, err
	}
	v.restoreHours()
	return v, nil
}

// Info names the venue and its exchanges. Its capacity depends on the plan.
func Info() feed.Info { return feed.Info{Name: "fyers", Exchanges: []string{"NSE", "BSE", "MCX"}} }

// Traits implements feed.Venue.
func (v *Venue) Traits() feed.Traits {
	info := Info()
	info.Capacity = v.plan.topics
	return feed.Traits{
		Info:      info,
		Calendar:  v.options.Calendar,
		Budget:    v.budget,
		PollBatch: pollBatch,
	}
}

// Lookup implements feed.Venue. It needs no token and spends no quota.
func (v *Venue) Lookup(ctx context.Context, symbol market.Symbol) (feed.Instrument, error) {
	in, err := v.catalog.Find(ctx, symbol)
	if _, ok := errors.AsType[*catalog.NotListedError](err); ok {
		return feed.Instrument{}, &feed.Refusal{Code: feed.Unknown, Reason: err.Error()}
	}
	if err != nil {
		return feed.Instrument{}, err
	}
	v.noteHours(in)
	l := listing{quoteTopic: hsm.Index.Topic(in.Segment, in.Token), expires: in.Expires}
	if !catalog.IsIndex(symbol) {
		l.quoteTopic = hsm.Scrip.Topic(in.Segment, in.Token)
		l.bookTopic = hsm.Depth.Topic(in.Segment, in.Token)
	}
	if l.expired(v.options.Now()) {
		return feed.Instrument{}, expiredRefusal(symbol)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listings[symbol] = l
	return instrument(in), nil
}

// Search implements feed.Venue.
func (v *Venue) Search(ctx context.Context, query string, limit int) ([]feed.Instrument, error) {
	matches, err := v.catalog.Search(ctx, query, limit)
	var found []feed.Instrument
	for _, in := range matches {
		found = append(found, instrument(in))
	}
	return found, err
}

func (v *Venue) listing(symbol market.Symbol) listing {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.listings[symbol]
}

// expired topics must not be asked for: the exchange gives an old contract's token
// to a new one.
func (l listing) expired(now time.Time) bool { return !l.expires.IsZero() && !now.Before(l.expires) }

func expiredRefusal(symbol market.Symbol) *feed.Refusal {
	return &feed.Refusal{Code: feed.Unknown, Reason: string(symbol) + " has expired"}
}

func instrument(in catalog.Instrument) feed.Instrument {
	channels := quoteChannels
	if !catalog.IsIndex(in.Symbol) {
		channels |= feed.Books
	}
	return feed.Instrument{Symbol: in.Symbol, Description: in.Description, Channels: channels}
}

// ticker returns FYERS's spelling of a symbol.
func ticker(symbol market.Symbol) string { return symbol.Exchange() + ":" + symbol.Name() }
