// Package kite is Zerodha's Kite Connect as a venue: its binary socket, REST quotes and
// candles, and the daily login. docs/reference/brokers.md describes it for users.
package kite

import (
	"context"
	"os"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/quota"
)

const (
	callsPerSecond = 3 // for candles; brokerkit keeps quotes to their one
	pollBatch      = 500
)

// Venue is one Kite Connect app.
type Venue struct {
	*brokerkit.Account
	api api
}

var _ interface {
	feed.Poller
	feed.CandleVenue
	feed.HoursVenue
} = (*Venue)(nil)

// New returns a Venue. It touches the network only once a symbol is looked up.
func New(settings Settings, env venue.Env) (*Venue, error) {
	api := newAPI(settings, env)
	account, err := brokerkit.Open(env, brokerkit.Options{
		Name: name, Settings: settings.Broker, List: api.list(), Socket: api.socket(),
		Calls: quota.Limits{PerSecond: callsPerSecond}, PollBatch: pollBatch,
	})
	if err != nil {
		return nil, err
	}
	return &Venue{Account: account, api: api}, nil
}

// Credential implements feed.Venue. A token does not say when it expires, but it is no
// younger than its file. The hour varies, so only Kite's refusal ends it.
func (v *Venue) Credential() feed.Credential {
	credential := v.api.tokens.Credential()
	credential.Estimated = true
	if file, err := os.Stat(v.api.tokens.Path); err == nil {
		credential.Expires = expiryAfter(file.ModTime())
	}
	return credential
}

// MarketStatus implements feed.HoursVenue. Kite does not say which markets are open, so
// the call only shows that REST and the token work.
func (v *Venue) MarketStatus(ctx context.Context) (map[feed.ExchangeSegment]bool, error) {
	return nil, v.get(ctx, profilePath, nil, &struct{}{})
}
