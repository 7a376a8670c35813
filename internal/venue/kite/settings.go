package kite

import (
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const (
	name   = "kite"
	apiURL = "https://api.kite.trade"
)

// Driver is Kite's row in the list of drivers.
var Driver = venue.Driver{Name: name, Market: venue.India, Defaults: defaults, Simulate: simulate}

// Settings are the table [kite].
type Settings struct {
	APIKey      string      `toml:"api_key,omitempty"`
	SecretFile  config.Path `toml:"secret_file,omitempty"`
	RedirectURI string      `toml:"redirect_uri,omitempty"`
	venue.Broker
}

func defaults() venue.Settings {
	return &Settings{Broker: venue.Broker{FeedURL: "wss://ws.kite.trade", APIURL: apiURL}}
}

// Check implements config.Table.
func (s *Settings) Check(c *config.Checker) {
	s.Broker.Check(c)
	c.Need(!s.On() || login.IsToken(s.APIKey), "api_key is not an API key, which is letters and digits: copy it from your Kite Connect app")
	c.Need(s.MaxSymbols <= connections*symbolsPerConnection, "max_symbols is %d, but Kite streams at most %d", s.MaxSymbols, connections*symbolsPerConnection)
}

// On implements venue.Settings.
func (s *Settings) On() bool { return s.APIKey != "" }

// Open implements venue.Settings.
func (s *Settings) Open(env venue.Env) (feed.Venue, error) { return New(*s, env) }
