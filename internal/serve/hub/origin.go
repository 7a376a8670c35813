package hub

import (
	"github.com/tickmux/tickmux/internal/serve/server"
)

// Remote is a Source that is another gateway.
type Remote interface {
	// Origin says what is known of that gateway's prices. It does not wait.
	Origin() server.Origin

	// Asked is closed once the first request to it has been answered or has failed.
	Asked() <-chan struct{}
}

// Origin implements server.Relay.
func (h *Hub) Origin() server.Origin {
	for _, v := range h.venues {
		if remote, ok := v.Source.(Remote); ok {
			<-remote.Asked()
		}
	}
	return h.knownOrigin()
}

func (h *Hub) knownOrigin() (origin server.Origin) {
	for _, v := range h.venues {
		if remote, ok := v.Source.(Remote); ok {
			origin = max(origin, remote.Origin())
		} else {
			origin = max(origin, server.Real)
		}
	}
	return origin
}
