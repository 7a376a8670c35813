package gemini

import (
	"net/url"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
)

const name = "gemini"

// Driver is Gemini's row in the list of drivers. It is a market of its own.
var Driver = venue.Driver{
	Name: name, Defaults: defaults, Simulate: simulate,
	Market: venue.Market{Name: name, Exchanges: []string{exchange}, Sample: exchange + ".BTCUSD"},
}

// Settings are the table [gemini].
type Settings struct {
	WSURL   string `toml:"ws_url"`
	RESTURL string `toml:"rest_url"`
}

func defaults() venue.Settings {
	return &Settings{WSURL: "wss://ws.gemini.com/", RESTURL: "https://api.gemini.com"}
}

// Check implements config.Table.
func (s *Settings) Check(c *config.Checker) {
	c.SocketURL("ws_url", s.WSURL)
	c.BaseURL("rest_url", &s.RESTURL)
}

// Sandbox implements config.Sandboxed.
func (s *Settings) Sandbox() bool { return isSandbox(s.WSURL) || isSandbox(s.RESTURL) }

func isSandbox(address string) bool {
	u, err := url.Parse(address)
	return err == nil && slices.Contains(strings.Split(strings.ToLower(u.Hostname()), "."), "sandbox")
}

// On implements venue.Settings. Market data needs no account.
func (s *Settings) On() bool { return true }

// Open implements venue.Settings.
func (s *Settings) Open(env venue.Env) (feed.Venue, error) { return New(*s, env) }
