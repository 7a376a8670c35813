// Package gemini is the Gemini venue: its sockets, through the public gemini
// package, and its REST trades and candles. docs/reference/gemini.md describes it for users.
package gemini

import (
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/gemini"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const exchange = "GEMINI"

// restLimits spread the venue's 120 calls a minute evenly, since it allows a
// burst of only five.
var restLimits = quota.Limits{PerSecond: 2, PerMinute: 120}

// Venue implements feed.Venue. It has no goroutine of its own, and so no Close.
type Venue struct {
	settings Settings
	env      venue.Env
	traits   feed.Traits

	list    atomic.Pointer[symbolList] // never nil
	listing chan struct{}              // held while the list is fetched
}

// New returns a Venue. It touches the network only once a symbol is looked up.
func New(settings Settings, env venue.Env) (*Venue, error) {
	v := &Venue{settings: settings, env: env, listing: make(chan struct{}, 1)}
	budget, err := quota.Open(quota.Options{Limits: restLimits, File: v.file("calls"), Now: env.Now})
	if err != nil {
		return nil, err
	}
	v.traits = feed.Traits{
		Info:      feed.Info{Name: name, Exchanges: Driver.Market.Exchanges},
		Calendar:  calendar.AlwaysOpen(time.UTC),
		Budget:    budget,
		PollBatch: 1,
		ByTrade:   true,
	}
	v.list.Store(v.savedList())
	return v, nil
}

// Traits implements feed.Venue.
func (v *Venue) Traits() feed.Traits { return v.traits }

// Credential implements feed.Venue. Market data needs none.
func (v *Venue) Credential() feed.Credential { return feed.Credential{} }

func (v *Venue) file(base string) string { return filepath.Join(v.env.DataDir, name, base) }

func tradeOf(symbol market.Symbol, t gemini.Trade) feed.Trade {
	return feed.Trade{Number: uint64(t.ID), Trade: market.Trade{
		Symbol: symbol, Time: market.TimeOf(t.Time), ID: strconv.FormatInt(t.ID, 10), Price: t.Price, Size: t.Size, Side: t.Side,
	}}
}
