package fyers

import (
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
)

const name = "fyers"

// Driver is FYERS's row in the list of drivers.
var Driver = venue.Driver{Name: name, Market: venue.India, Defaults: defaults, Simulate: simulate}

// Settings are the table [fyers].
type Settings struct {
	AppID       string      `toml:"app_id,omitempty"`
	Plan        string      `toml:"plan"`
	SecretFile  config.Path `toml:"secret_file,omitempty"`
	RedirectURI string      `toml:"redirect_uri,omitempty"`
	venue.Broker

	// PublicURL has the symbol masters. They name India's instruments for every
	// broker, so it applies without an AppID.
	PublicURL string `toml:"public_url"`
}

func defaults() venue.Settings {
	return &Settings{
		Plan:      "standard",
		Broker:    venue.Broker{FeedURL: "wss://socket.fyers.in/hsm/v1-5/prod", APIURL: "https://api-t1.fyers.in"},
		PublicURL: "https://public.fyers.in",
	}
}

// Check implements config.Table.
func (s *Settings) Check(c *config.Checker) {
	s.Broker.Check(c)
	c.OneOf("plan", &s.Plan, "standard", "prime")
	c.BaseURL("public_url", &s.PublicURL)
}

// On implements venue.Settings.
func (s *Settings) On() bool { return s.AppID != "" }

// Open implements venue.Settings.
func (s *Settings) Open(env venue.Env) (feed.Venue, error) { return New(*s, env) }
