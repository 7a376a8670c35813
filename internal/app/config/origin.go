package config

// Origin is where a gateway's prices come from. Each has its own data folder.
type Origin string

// The origins. Prices from any but Real are made up.
const (
	Real      Origin = "real"
	Sandbox   Origin = "sandbox" // a venue's own
	Simulator Origin = "simulator"
)

// Origin returns that of a gateway with these settings.
func (c *Config) Origin() Origin {
	switch {
	case c.usesSandbox() && !c.IsEdge():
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

// Sandboxed is the Table of a venue that has a sandbox.
type Sandboxed interface {
	Sandbox() bool
}

func (c *Config) usesSandbox() bool {
	for _, table := range c.Venues {
		if venue, ok := table.(Sandboxed); ok && venue.Sandbox() {
			return true
		}
	}
	return false
}
