package dhan

import (
	"strings"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const (
	name   = "dhan"
	apiURL = "https://api.dhan.co"
)

// Driver is Dhan's row in the list of drivers.
var Driver = venue.Driver{Name: name, Market: venue.India, Defaults: defaults, Simulate: simulate}

// Settings are the table [dhan].
type Settings struct {
	ClientID string      `toml:"client_id,omitempty"`
	PINFile  config.Path `toml:"pin_file,omitempty"`
	TOTPFile config.Path `toml:"totp_file,omitempty"`
	venue.Broker

	PublicURL string `toml:"public_url"` // has the list of instruments
}

func defaults() venue.Settings {
	return &Settings{Broker: venue.Broker{FeedURL: "wss://api-feed.dhan.co", APIURL: apiURL}, PublicURL: "https://images.dhan.co"}
}

// Check implements config.Table.
func (s *Settings) Check(c *config.Checker) {
	s.Broker.Check(c)
	s.APIURL = strings.TrimSuffix(s.APIURL, "/v2") // as Dhan's documentation gives it
	c.BaseURL("public_url", &s.PublicURL)
	c.Need(!s.On() || login.IsToken(s.ClientID), "client_id is not a client id, which is digits: copy it from your profile at web.dhan.co")
	c.Need(s.MaxSymbols <= connections*symbolsPerConnection, "max_symbols is %d, but Dhan streams at most %d", s.MaxSymbols, connections*symbolsPerConnection)
}

// On implements venue.Settings.
func (s *Settings) On() bool { return s.ClientID != "" }

// Open implements venue.Settings.
func (s *Settings) Open(env venue.Env) (feed.Venue, error) { return New(*s, env) }
