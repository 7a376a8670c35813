// Package acme is a made-up Indian broker, and the least that a driver must be:
// settings and a stream, with no login, polling or candles. Tests add it to the
// list of drivers to show that a broker is one folder.
package acme

import (
	"bufio"
	"context"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/market"
)

const name = "acme"

// Driver is Acme's row in the list of drivers.
var Driver = venue.Driver{Name: name, Market: venue.India, Defaults: func() venue.Settings { return &Settings{} }}

// Settings are the table [acme].
type Settings struct {
	FeedURL    string `toml:"feed_url,omitempty"`
	MaxSymbols int    `toml:"max_symbols,omitempty"`
}

// Check implements config.Table.
func (s *Settings) Check(*config.Checker) {}

// On implements venue.Settings.
func (s *Settings) On() bool { return s.FeedURL != "" }

// Open implements venue.Settings.
func (s *Settings) Open(env venue.Env) (feed.Venue, error) {
	return &broker{Market: env.India, settings: *s, client: env.Client}, nil
}

// broker takes Lookup and Search from the market, since it spells symbols as tickmux does.
type broker struct {
	*india.Market
	settings Settings
	client   *http.Client
}

func (b *broker) Traits() feed.Traits {
	return feed.Traits{
		Info:     feed.Info{Name: name, Exchanges: venue.India.Exchanges, Capacity: b.settings.MaxSymbols},
		Calendar: b.Calendar,
	}
}

func (b *broker) Credential() feed.Credential { return feed.Credential{} }

// Stream keeps one request open for each wanted symbol.
func (b *broker) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	requests, ctx := errgroup.WithContext(ctx)
	release := map[market.Symbol]context.CancelFunc{}
	for {
		select {
		case <-ctx.Done():
			_ = requests.Wait() // the first error is the cause
			return context.Cause(ctx)
		case wants := <-changes:
			for _, want := range wants {
				cancel, held := release[want.Symbol]
				if held && want.Channels == 0 {
					cancel()
					delete(release, want.Symbol)
				}
				if !held && want.Channels != 0 {
					wanted, cancel := context.WithCancel(ctx)
					release[want.Symbol] = cancel
					requests.Go(func() error { return b.followWhile(wanted, want.Symbol, deliver) })
				}
			}
		}
	}
}

// followWhile takes the end of wanted for no failure.
func (b *broker) followWhile(wanted context.Context, symbol market.Symbol, deliver func(*feed.Update)) error {
	err := b.follow(wanted, symbol, deliver)
	if wanted.Err() != nil {
		return nil
	}
	return err
}

func (b *broker) follow(ctx context.Context, symbol market.Symbol, deliver func(*feed.Update)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.settings.FeedURL+"/"+string(symbol), nil)
	if err != nil {
		return err
	}
	reply, err := b.client.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()

	lines := bufio.NewReader(reply.Body)
	for snapshot := true; ; snapshot = false {
		tick := feed.Tick{Quote: market.Quote{Symbol: symbol}, Snapshot: snapshot}
		var price, total string
		if _, err := fmt.Fscanln(lines, (*int64)(&tick.Time), (*int64)(&tick.TradeTime), &price, &total); err != nil {
			return fmt.Errorf("reading Acme's feed: %w", err)
		}
		tick.Last = market.Some(market.MustDecimal(price))
		tick.Volume = market.Some(market.MustDecimal(total))
		deliver(&feed.Update{Ticks: []feed.Tick{tick}})
	}
}
