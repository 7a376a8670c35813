// Package kitesim simulates Kite Connect: the socket, the REST data calls, the login and
// the lists of instruments, all behind one http.Handler. It relays a simkit.Exchange.
//
// Its encoder shares no code with the gateway's decoder, so that each checks the other.
package kitesim

import (
	"net/http"
	"sync"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// The one app that the venue knows, and where its socket is.
const (
	APIKey      = "simulatedkey"
	Secret      = "simulatedsecret"
	RedirectURI = "http://127.0.0.1:7421/"
	FeedPath    = "/ws"
)

// Venue is a simulated Kite. All methods may run concurrently.
type Venue struct {
	*simkit.Relay
	http.Handler

	mu           sync.Mutex
	requestToken string // of the latest login, until it is used
}

// New returns a venue with one valid token.
func New(exchange simkit.Exchange) *Venue {
	mux := http.NewServeMux()
	v := &Venue{Relay: simkit.NewRelay(exchange, wire{}), Handler: mux}
	mux.HandleFunc("GET "+FeedPath, v.serveFeed)
	mux.HandleFunc("GET /connect/login", v.serveLoginPage)
	mux.HandleFunc("POST /session/token", v.serveToken)
	mux.HandleFunc("GET /instruments", v.serveList)
	mux.HandleFunc("GET /instruments/{exchange}", v.serveList)
	mux.HandleFunc("GET /user/profile", v.call("profile", 10, v.profile))
	mux.HandleFunc("GET /quote", v.call("quotes", 1, v.paid(v.quotes)))
	mux.HandleFunc("GET /instruments/historical/{token}/{interval}", v.call("history", 3, v.paid(v.history)))
	return v
}
