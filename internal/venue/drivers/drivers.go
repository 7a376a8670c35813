// Package drivers is the one list of venues. Settings, providers, login, status
// and the simulator all come from it.
package drivers

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/dhan"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/gemini"
	"github.com/tickmux/tickmux/internal/venue/kite"
	"github.com/tickmux/tickmux/internal/venue/rest"
	"github.com/tickmux/tickmux/market"
)

// All lists every driver. The first one's simulator makes the Indian prices, which
// the other brokers' simulators relay.
var All = []venue.Driver{
	fyers.Driver,
	kite.Driver,
	dhan.Driver,
	gemini.Driver,
}

// Default returns the settings that hold when nothing is set.
func Default() config.Config {
	c := config.Default()
	for _, d := range All {
		c.Venues[d.Name] = d.Defaults()
	}
	return c
}

// Load reads the settings, as config.Config.Load says.
func Load(file string) (config.Config, error) {
	c := Default()
	if err := c.Load(file); err != nil {
		return c, err
	}
	accounts := Accounts(c)
	if i := slices.IndexFunc(accounts, Account.IsBroker); i >= 0 && c.Origin() == config.Sandbox {
		return c, fmt.Errorf("a sandbox's made-up prices cannot share a gateway with those of %s: give the sandbox a settings file of its own", accounts[i].Name)
	}
	_, err := calendarFile(c)
	return c, err
}

// Account is a driver with the user's settings for it.
type Account struct {
	venue.Driver
	venue.Settings
}

// IsBroker reports whether the account is with a broker, and the user has set it up. A
// venue of public data is none: it is on without being asked for.
func (a Account) IsBroker() bool {
	_, needsLogin := a.Settings.(venue.Login)
	return a.On() && (needsLogin || a.Market.Name == venue.India.Name)
}

// Accounts returns one for each driver, set up or not, in order of preference.
func Accounts(c config.Config) (accounts []Account) {
	for _, d := range All {
		accounts = append(accounts, Account{Driver: d, Settings: c.Venues[d.Name].(venue.Settings)})
	}
	rank := func(a Account) int { return slices.Index(append(slices.Clone(c.Prefer), a.Name), a.Name) }
	slices.SortStableFunc(accounts, func(a, b Account) int { return cmp.Compare(rank(a), rank(b)) })
	return accounts
}

// Markets returns each market once.
func Markets() (markets []venue.Market) {
	for _, d := range All {
		if !slices.ContainsFunc(markets, func(m venue.Market) bool { return m.Name == d.Market.Name }) {
			markets = append(markets, d.Market)
		}
	}
	return markets
}

// OpenMarket is a market with the venues that the user has set up, in order of preference.
type OpenMarket struct {
	venue.Market
	Venues  []feed.Venue
	Masters *india.Market // nil unless it is India
}

// Open returns the markets that have any venue set up. It does not touch the network.
func Open(c config.Config, env venue.Env) (open []OpenMarket, err error) {
	env, err = Env(c, env)
	if err != nil {
		return nil, err
	}
	for _, m := range Markets() {
		var venues []feed.Venue
		for _, a := range Accounts(c) {
			if a.Market.Name != m.Name || !a.On() {
				continue
			}
			v, err := a.Open(env)
			if err != nil {
				return nil, err
			}
			venues = append(venues, v)
		}
		opened := OpenMarket{Market: m, Venues: venues}
		if m.Name == venue.India.Name {
			opened.Masters = env.India
		}
		if len(venues) > 0 {
			open = append(open, opened)
		}
	}
	return open, nil
}

// Env completes env with the data folder and the Indian market of the settings.
func Env(c config.Config, env venue.Env) (venue.Env, error) {
	env.DataDir = string(c.DataDir)
	env.Client = rest.Identified(cmp.Or(env.Client, http.DefaultClient))
	if env.Now == nil {
		env.Now = time.Now
	}
	file, err := calendarFile(c)
	if err != nil {
		return env, err
	}
	masters := c.Venues[fyers.Driver.Name].(*fyers.Settings).PublicURL
	env.India, err = india.Open(india.Options{
		DataDir: env.DataDir, MastersURL: masters, CalendarFile: file, Client: env.Client, Now: env.Now, Log: env.Log,
	})
	return env, err
}

// Schedules returns each symbol's trading hours as a gateway with these settings
// has them. It does not touch the network.
func Schedules(c config.Config, log *slog.Logger) (func(market.Symbol) *calendar.Schedule, error) {
	env, err := Env(c, venue.Env{Log: log})
	if err != nil {
		return nil, err
	}
	alwaysOpen := calendar.AlwaysOpen(time.UTC)
	return func(symbol market.Symbol) *calendar.Schedule {
		if slices.Contains(venue.India.Exchanges, symbol.Exchange()) {
			return env.India.Calendar.For(symbol)
		}
		return alwaysOpen.For(symbol)
	}, nil
}

// calendarFile returns India's, from whichever broker's table names one.
func calendarFile(c config.Config) (string, error) {
	var file config.Path
	var namedBy string
	for _, a := range Accounts(c) {
		broker, ok := a.Settings.(interface{ Common() *venue.Broker })
		if !ok || broker.Common().CalendarFile == "" {
			continue
		}
		if file != "" && file != broker.Common().CalendarFile {
			return "", fmt.Errorf("%s.calendar_file and %s.calendar_file differ, but brokers share one calendar: keep one", namedBy, a.Name)
		}
		file = broker.Common().CalendarFile
		namedBy = a.Name
	}
	return string(file), nil
}
