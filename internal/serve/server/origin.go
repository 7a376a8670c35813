package server

import "github.com/tickmux/tickmux/internal/serve/wire"

// Origin says whether a gateway's prices are a market's.
type Origin uint8

// The origins. Where they are mixed, the last of these counts.
const (
	UnknownOrigin Origin = iota // an edge that has not heard from its source
	Real
	Simulated
)

// Relay is a Handler whose prices may come from another gateway.
type Relay interface {
	// Origin may wait a few seconds for the first word from that gateway.
	Origin() Origin
}

func (s *Server) origin() Origin {
	if s.opts.Simulated {
		return Simulated
	}
	if relay, ok := s.handler.(Relay); ok {
		return relay.Origin()
	}
	return Real
}

// CheckOrigin ends the connection if its welcome has turned out wrong, so that
// the client connects again and decides for itself. It reports whether the
// connection goes on.
func (c *Conn) CheckOrigin(origin Origin) bool {
	switch {
	case origin == Simulated && c.origin != Simulated:
		c.Bye(wire.CodeSimulated, "the source gateway's prices are simulated")
	case origin == Real && c.origin == Simulated && !c.server.opts.Simulated:
		c.Bye(wire.CodeSimulated, "the source gateway's prices were simulated, and are real from here on")
	default:
		return true
	}
	return false
}
