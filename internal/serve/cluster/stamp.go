package cluster

import (
	"errors"
	"time"

	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

// quickReply is the longest round trip whose reply is used to compare clocks.
const quickReply = time.Second

var errSimulated = errors.New("the source gateway's prices are simulated, and this edge has served real ones: waiting for the real source")

func (s *Source) stamp() stamp {
	steady := s.started.Add(time.Since(s.started)) // which a step of the system's clock does not move
	return stamp{Sent: market.TimeOf(steady), Simulated: s.Simulated}
}

// Origin implements hub.Remote.
func (e *Edge) Origin() server.Origin {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.origin
}

// Asked implements hub.Remote.
func (e *Edge) Asked() <-chan struct{} { return e.asked }

// noteReply learns the source's origin and clock from the reply to a request
// made at the given time. An edge never goes from real prices to simulated.
func (e *Edge) noteReply(s stamp, asked time.Time) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !s.Simulated:
		e.origin = server.Real
	case e.origin == server.Real:
		return errSimulated
	default:
		e.origin = server.Simulated
	}
	if s.Sent != 0 && time.Since(asked) <= quickReply {
		e.sourceTime = s.Sent
		e.sourceTimeAt = time.Now()
	}
	return nil
}

// fromKnownSource reports whether a message has the origin that clients were told of.
func (e *Edge) fromKnownSource(s stamp) bool { return s.Simulated == (e.origin == server.Simulated) }

// delayed reports whether a message was too long on its way to pass as live.
func (e *Edge) delayed(s stamp) bool {
	if s.Sent == 0 || e.sourceTime == 0 {
		return false
	}
	return time.Since(e.sourceTimeAt)-s.Sent.Sub(e.sourceTime) > overdueAfter
}
