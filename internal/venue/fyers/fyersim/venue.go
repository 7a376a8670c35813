// Package fyersim simulates FYERS: the binary feed, the REST data calls, the
// login and the symbol masters, all behind one http.Handler. Prices come from
// a Market, from a Playback of a tick file, or from the caller's own trades.
//
// Its encoder shares no code with the gateway's decoder, so that each checks
// the other. It runs inside a testing/synctest bubble if it is created there.
package fyersim

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// The one app that the venue knows, and where its feed is.
const (
	AppID    = "SIMULATE-100"
	Secret   = "simulated"
	FeedPath = "/hsm/v1-5/prod"
)

// Options configure a Venue. The zero value is always open, on the Prime plan.
type Options struct {
	Plan      Plan
	Hours     Hours
	Seed      uint64           // of the synthetic prices and shuffled topic ids
	TokenLife time.Duration    // a year if 0
	Now       func() time.Time // the venue's own clock; time.Now if nil
}

// Venue is a simulated FYERS. All methods may run concurrently.
type Venue struct {
	simkit.Feed
	opts Options
	mux  *http.ServeMux

	mu       sync.Mutex // never held across a wait or I/O
	rand     *rand.Rand
	listed   []*instrument
	symbols  map[market.Symbol]*instrument
	topics   map[string]*topic
	candles  int             // kept of what was played, over all instruments
	lastID   map[segment]int // the latest exchange token
	conns    map[*conn]struct{}
	accounts accounts
	quota    quota
	faults   simkit.Faults
	usual    map[string]Hours  // by master, where they are not Options.Hours
	special  map[int64][]Hours // by midnight
	feeds    []*simkit.Feed    // its own, and those of the brokers that relay it
	packet   []byte            // reused
	stats    Stats
	watchers []func(*simkit.State)
	watched  simkit.State // what they were last given
}

// New returns a venue with no instruments and one valid token.
func New(opts Options) *Venue {
	opts.Plan = cmp.Or(opts.Plan, Prime)
	opts.TokenLife = cmp.Or(opts.TokenLife, 365*day)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	v := &Venue{
		opts:    opts,
		mux:     http.NewServeMux(),
		rand:    rand.New(rand.NewPCG(opts.Seed, 0)),
		symbols: map[market.Symbol]*instrument{},
		topics:  map[string]*topic{},
		lastID:  map[segment]int{},
		usual:   map[string]Hours{},
		special: map[int64][]Hours{},
		conns:   map[*conn]struct{}{},
		stats:   Stats{Subscribes: map[string]int{}, Unsubscribes: map[string]int{}, Calls: map[string]int{}},
	}
	v.mux.HandleFunc("GET "+FeedPath, v.serveFeed)
	v.mux.HandleFunc("GET /sym_details/{file}", v.serveMaster)
	v.mux.HandleFunc("GET /api/v3/generate-authcode", v.serveLoginPage)
	v.mux.HandleFunc("POST /api/v3/validate-authcode", v.serveToken)
	v.mux.HandleFunc("GET /data/quotes", v.dataCall(v.quotes))
	v.mux.HandleFunc("GET /data/history", v.dataCall(v.history))
	v.mux.HandleFunc("GET /data/marketStatus", v.dataCall(v.marketStatus))
	v.mux.HandleFunc("POST /data/symbol-token", v.dataCall(v.symbolTokens))
	v.Attach(&v.Feed)
	v.NewToken()
	return v
}

// ServeHTTP serves what FYERS spreads over three hosts.
func (v *Venue) ServeHTTP(w http.ResponseWriter, r *http.Request) { v.mux.ServeHTTP(w, r) }

// Stats is what the venue has seen since it started. A subscription is named
// by its symbol, as in "NSE.SBIN-EQ", with " depth" added for a book.
type Stats struct {
	simkit.FeedStats
	Acks, Pings int // messages of those types
	Ticks       int // changes of an instrument, whether or not anyone listened

	Subscribes, Unsubscribes map[string]int // requests for each subscription
	OverCap                  int            // topics refused because the plan was full

	Calls     map[string]int // HTTP requests by the path's last part: "quotes", "history", "NSE_CM.csv"
	Breaches  int            // calls refused for breaking a rate limit
	BadTokens int            // calls and connections refused for their token
}

// Stats returns a copy of the counters.
func (v *Venue) Stats() Stats {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.stats
	s.FeedStats = v.Feed.Stats()
	s.Subscribes = maps.Clone(s.Subscribes)
	s.Unsubscribes = maps.Clone(s.Unsubscribes)
	s.Calls = maps.Clone(s.Calls)
	return s
}
