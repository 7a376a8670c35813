package config

import (
	"net/url"
	"slices"
	"strings"
)

// Origin is where a gateway's prices come from. Each has its own data folder.
type Origin string

// The origins. Prices from any but Real are made up.
const (
	Real      Origin = "real"
	Sandbox   Origin = "sandbox" // Gemini's
	Simulator Origin = "simulator"
)

// Origin returns that of a gateway with these settings.
func (c *Config) Origin() Origin {
	usesSandbox := isSandbox(c.Gemini.WSURL) || isSandbox(c.Gemini.RESTURL)
	switch {
	case usesSandbox && !c.IsEdge():
		return Sandbox
	case c.Simulated:
		return Simulator
	default:
		return Real
	}
}

// IsEdge reports whether the gateway is fed by another, and so has no venue and
// no recording of its own.
func (c *Config) IsEdge() bool { return c.NATS.Role == "edge" }

func isSandbox(address string) bool {
	u, err := url.Parse(address)
	return err == nil && slices.Contains(strings.Split(strings.ToLower(u.Hostname()), "."), "sandbox")
}
