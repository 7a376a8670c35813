package hub

import (
	"context"

	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

// Remote is a Source that is another gateway.
type Remote interface {
	// Origin says what is known of that gateway's prices. It does not wait.
	Origin() server.Origin

	// Asked is closed once the first request to it has been answered or has failed.
	Asked() <-chan struct{}

	// FetchDays gets a symbol's Hours ready for a span of the past.
	FetchDays(ctx context.Context, symbol market.Symbol, from, until market.Time) error
}

// Origin implements server.Relay.
func (h *Hub) Origin() server.Origin {
	for _, v := range h.upstreams {
		if remote, ok := v.Source.(Remote); ok {
			<-remote.Asked()
		}
	}
	return h.knownOrigin()
}

func (h *Hub) knownOrigin() (origin server.Origin) {
	for _, v := range h.upstreams {
		if remote, ok := v.Source.(Remote); ok {
			origin = max(origin, remote.Origin())
		} else {
			origin = max(origin, server.Real)
		}
	}
	return origin
}
