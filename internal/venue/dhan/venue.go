// Package dhan is Dhan's DhanHQ API as a venue: its binary socket, REST quotes and
// candles, and the daily login. docs/reference/brokers.md describes it for users.
package dhan

import (
	"context"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/quota"
)

const (
	callsPerSecond = 5 // for candles; brokerkit keeps quotes to their one a second
	callsPerDay    = 100_000
	pollBatch      = 1000
)

// Venue is one Dhan account.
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
		Calls: quota.Limits{PerSecond: callsPerSecond, PerDay: callsPerDay}, PollBatch: pollBatch,
	})
	if err != nil {
		return nil, err
	}
	return &Venue{Account: account, api: api}, nil
}

// Credential implements feed.Venue.
func (v *Venue) Credential() feed.Credential { return v.api.tokens.Credential() }

// MarketStatus implements feed.HoursVenue. Dhan does not say which markets are open, so
// the call only shows that REST and the token work.
func (v *Venue) MarketStatus(ctx context.Context) (map[feed.ExchangeSegment]bool, error) {
	return nil, v.checkProfile(ctx)
}

// checkProfile returns feed.ErrToken if the token is refused, or gives no right to prices.
func (v *Venue) checkProfile(ctx context.Context) error {
	var p profile
	if err := v.call(ctx, profilePath, nil, &p); err != nil {
		return err
	}
	if p.lacksPlan() {
		return errNoPlan
	}
	return nil
}
