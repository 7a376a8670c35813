package venue

import (
	"cmp"
	"path/filepath"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/quota"
)

// Broker is the keys that every Indian broker's table has, for its Settings to embed.
type Broker struct {
	TokenFile config.Path `toml:"token_file,omitempty"`

	// CalendarFile holds for the whole market, whichever broker's table names it.
	CalendarFile config.Path `toml:"calendar_file,omitempty"`

	// These override the broker's own limits, unless 0.
	MaxSymbols int `toml:"max_symbols,omitempty"`
	PerSecond  int `toml:"per_second,omitempty"`
	PerMinute  int `toml:"per_minute,omitempty"`
	PerDay     int `toml:"per_day,omitempty"`

	FeedURL string `toml:"feed_url"`
	APIURL  string `toml:"api_url"`
}

// Common returns b, so that it can be found in the Settings that embed it.
func (b *Broker) Common() *Broker { return b }

// Check implements config.Table.
func (b *Broker) Check(c *config.Checker) {
	c.SocketURL("feed_url", b.FeedURL)
	c.BaseURL("api_url", &b.APIURL)
}

// Tokens returns token_file, or its default in the data folder.
func (b *Broker) Tokens(driver string, env Env, parse func(text string) (login.Token, error)) login.TokenFile {
	path := cmp.Or(string(b.TokenFile), filepath.Join(env.DataDir, driver+".token"))
	return login.TokenFile{Driver: driver, Path: path, Now: env.Now, Parse: parse}
}

// Calls returns the broker's own limits with the user's overrides.
func (b *Broker) Calls(own quota.Limits) quota.Limits {
	own.PerSecond = cmp.Or(b.PerSecond, own.PerSecond)
	own.PerMinute = cmp.Or(b.PerMinute, own.PerMinute)
	own.PerDay = cmp.Or(b.PerDay, own.PerDay)
	return own
}
