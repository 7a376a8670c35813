package config

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Checker tidies the spelling of settings and collects what is wrong with them.
type Checker struct {
	table    string // with its dot, or ""
	problems []error
}

// Need notes a problem unless ok. The message starts with the key.
func (c *Checker) Need(ok bool, format string, args ...any) {
	if !ok {
		c.problems = append(c.problems, fmt.Errorf("setting %s%s", c.table, fmt.Sprintf(format, args...)))
	}
}

// OneOf checks a choice, in any letter case.
func (c *Checker) OneOf(key string, value *string, choices ...string) {
	*value = strings.ToLower(*value)
	c.Need(slices.Contains(choices, *value), "%s is %q: use %s", key, *value, strings.Join(choices, " or "))
}

// SocketURL checks the whole address of a WebSocket.
func (c *Checker) SocketURL(key, value string) { c.address(key, value, "ws") }

// BaseURL checks an HTTP address that paths are added to.
func (c *Checker) BaseURL(key string, value *string) {
	c.address(key, *value, "http")
	*value = strings.TrimRight(*value, "/")
}

func (c *Checker) address(key, value, scheme string) {
	u, err := url.Parse(value)
	c.Need(err == nil && u.Host != "" && (u.Scheme == scheme || u.Scheme == scheme+"s"), "%s must be a URL that starts with %s:// or %[2]ss://", key, scheme)
}

func (c *Config) check() error {
	var k Checker
	for key, value := range c.Settings() {
		switch value := value.(type) {
		case *string:
			*value = strings.TrimSpace(*value)
		case *int:
			k.Need(*value > 0 || *value == 0 && !strings.HasPrefix(key, "limits."), "%s is %d: it must be at least 1", key, *value)
		}
	}
	for i, text := range c.Record {
		var err error
		c.Record[i], err = market.ParseSymbol(string(text))
		k.Need(err == nil, "record has %q: %v", text, err)
	}
	venues := slices.Sorted(maps.Keys(c.Venues))
	for i := range c.Prefer {
		c.Prefer[i] = strings.TrimSpace(c.Prefer[i])
		k.OneOf("prefer", &c.Prefer[i], venues...)
	}
	k.Need(c.Socket != "", "socket is empty: name a file, or leave the key out")
	k.Need(c.DataDir != "", "data_dir is empty: name a folder, or leave the key out")
	k.Need(c.Limits.QuoteInterval.Duration > 0, "limits.quote_interval must be above 0; the tick channel gives every change")
	k.Need(c.Store.Retention.Duration == 0 || c.Store.Retention.Duration >= 24*time.Hour,
		`store.retention is %s, under a day: m means minutes, so write months as days, such as "90d"`, c.Store.Retention.Duration)
	k.OneOf("bars.clock", &c.Bars.Clock, "venue", "local")
	if c.NATS.URL != "" || c.NATS.Role != "" {
		k.OneOf("nats.role", &c.NATS.Role, "source", "edge")
		k.Need(c.NATS.URL != "", "nats.role needs nats.url")
	}
	if c.HTTP.Listen != "" {
		_, _, err := net.SplitHostPort(c.HTTP.Listen)
		k.Need(err == nil, `http.listen is %q: write host:port, such as "127.0.0.1:7420", or "" for none`, c.HTTP.Listen)
	}
	k.Need((c.HTTP.TLSCert == "") == (c.HTTP.TLSKey == ""), "http.tls_cert and http.tls_key go together")
	k.Need(c.Alerts.URL == "" || c.Alerts.URLFile == "", "alerts.url and alerts.url_file are both set: keep one")
	for _, name := range venues {
		k.table = name + "."
		c.Venues[name].Check(&k)
	}
	return errors.Join(k.problems...)
}
