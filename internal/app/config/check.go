package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// check tidies the spelling of the settings and reports all that are wrong.
func (c *Config) check() error {
	var problems []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf("setting "+format, args...))
		}
	}
	oneOf := func(key string, value *string, choices ...string) {
		*value = strings.ToLower(*value)
		need(slices.Contains(choices, *value), "%s is %q: use %s", key, *value, strings.Join(choices, " or "))
	}
	address := func(key, value, scheme string) {
		u, err := url.Parse(value)
		need(err == nil && u.Host != "" && (u.Scheme == scheme || u.Scheme == scheme+"s"), "%s must be a URL that starts with %s:// or %[2]ss://", key, scheme)
	}

	for key, value := range c.settings() {
		switch value := value.(type) {
		case *string:
			*value = strings.TrimSpace(*value)
		case *int:
			need(*value > 0 || *value == 0 && !strings.HasPrefix(key, "limits."), "%s is %d: it must be at least 1", key, *value)
		}
	}
	for i, text := range c.Record {
		var err error
		c.Record[i], err = market.ParseSymbol(string(text))
		need(err == nil, "record has %q: %v", text, err)
	}
	need(c.Socket != "", "socket is empty: name a file, or leave the key out")
	need(c.DataDir != "", "data_dir is empty: name a folder, or leave the key out")
	need(c.Limits.QuoteInterval.Duration > 0, "limits.quote_interval must be above 0; the tick channel gives every change")
	need(c.Store.Retention.Duration == 0 || c.Store.Retention.Duration >= 24*time.Hour,
		`store.retention is %s, under a day: m means minutes, so write months as days, such as "90d"`, c.Store.Retention.Duration)
	oneOf("bars.clock", &c.Bars.Clock, "venue", "local")
	oneOf("fyers.plan", &c.Fyers.Plan, "standard", "prime")
	if c.NATS.URL != "" || c.NATS.Role != "" {
		oneOf("nats.role", &c.NATS.Role, "source", "edge")
		need(c.NATS.URL != "", "nats.role needs nats.url")
	}
	if c.HTTP.Listen != "" {
		_, _, err := net.SplitHostPort(c.HTTP.Listen)
		need(err == nil, `http.listen is %q: write host:port, such as "127.0.0.1:7420", or "" for none`, c.HTTP.Listen)
	}
	need((c.HTTP.TLSCert == "") == (c.HTTP.TLSKey == ""), "http.tls_cert and http.tls_key go together")
	address("fyers.feed_url", c.Fyers.FeedURL, "ws")
	address("fyers.api_url", c.Fyers.APIURL, "http")
	address("fyers.public_url", c.Fyers.PublicURL, "http")
	address("gemini.ws_url", c.Gemini.WSURL, "ws")
	address("gemini.rest_url", c.Gemini.RESTURL, "http")
	for _, base := range []*string{&c.Fyers.APIURL, &c.Fyers.PublicURL, &c.Gemini.RESTURL} {
		*base = strings.TrimRight(*base, "/")
	}
	return errors.Join(problems...)
}
