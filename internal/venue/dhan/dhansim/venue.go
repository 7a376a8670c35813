// Package dhansim simulates Dhan: the socket, the REST data calls, the login and the list
// of instruments, all behind one http.Handler. It relays a simkit.Exchange.
//
// Its encoder shares no code with the gateway's decoder, so that each checks the other.
package dhansim

import (
	"net/http"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// The one account that the venue knows, and where its socket is.
const (
	ClientID = "1000000001"
	PIN      = "246810"
	TOTPKey  = "SIMULATEDTOTPKEY"
	FeedPath = "/ws"
)

// Venue is a simulated Dhan. All methods may run concurrently.
type Venue struct {
	*simkit.Relay
	http.Handler

	mu        sync.Mutex
	loggedIn  time.Time // of the latest login by TOTP
	totpToken string    // that it gave, which cannot be renewed
}

// New returns a venue with one valid token.
func New(exchange simkit.Exchange) *Venue {
	mux := http.NewServeMux()
	v := &Venue{Relay: simkit.NewRelay(exchange, wire{}), Handler: mux}
	mux.HandleFunc("GET "+FeedPath, v.serveFeed)
	mux.HandleFunc("POST /app/generateAccessToken", v.serveLogin)
	mux.HandleFunc("GET /api-data/api-scrip-master.csv", v.serveList)
	mux.HandleFunc("GET /v2/RenewToken", v.call("renew", 20, v.renew))
	mux.HandleFunc("GET /v2/profile", v.call("profile", 20, v.profile))
	mux.HandleFunc("POST /v2/marketfeed/quote", v.call("quotes", 1, v.paid(v.quotes)))
	mux.HandleFunc("POST /v2/charts/{chart}", v.call("history", 5, v.paid(v.history)))
	return v
}
