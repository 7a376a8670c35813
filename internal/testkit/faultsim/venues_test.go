package faultsim

import (
	"net/http"
	"slices"
	"sync"

	"github.com/tickmux/tickmux/market"
)

// row is how a venue takes part in a day.
type row struct {
	name    string // of its table in the settings, and of its host on the network
	symbols []market.Symbol
	open    func(*day) simulator
	faults  []venueFault // besides those that every venue has

	freeBooks bool // a symbol's book comes with it
}

func (r *row) address() string { return r.name + ":80" }

// simulator is a venue's own, as a day drives it.
type simulator interface {
	http.Handler

	// settings returns the keys of the venue's table, in TOML.
	settings() string

	trade(market.Trade)

	// quote moves the bid. lastTrade is the time of the symbol's last, or 0.
	quote(symbol market.Symbol, bid market.Level, lastTrade market.Time)

	// logIn gives the gateway a fresh token, where one is needed.
	logIn()

	// drop cuts the open sockets, and hang leaves them open and dead.
	drop()
	hang()

	// suffer replaces the lasting troubles.
	suffer(troubles)

	// subscribed lists the symbols that it streams, and books as "SYMBOL depth".
	subscribed() []string

	// breach says how the gateway broke the venue's limits, if it did.
	breach() error

	Close()
}

// troubles are the faults of a venue that last until they are switched off.
type troubles map[trouble]bool

type trouble string

const (
	refusing  trouble = "drops and refuses sockets"
	mute      trouble = "says nothing on new sockets"
	restDown  trouble = "fails REST calls"
	throttled trouble = "answers REST calls with its rate limit"
)

// venue is a row in one day.
type venue struct {
	*row
	simulator
	troubles  troubles
	breakdown breakdown
	distort   func(*market.Trade) // nil while it reports the truth
	told      map[market.Symbol]trades

	server  *http.Server
	serving sync.WaitGroup
}

func (d *day) openVenue(r *row) *venue {
	v := &venue{row: r, simulator: r.open(d), troubles: troubles{}, told: map[market.Symbol]trades{}}
	v.suffer(v.troubles)
	v.logIn()
	listener, err := d.network.Listen(r.address())
	must(d.T, err)
	v.server = &http.Server{Handler: v.simulator}
	v.serving.Go(func() { _ = v.server.Serve(listener) })
	return v
}

// report passes a trade on, as this venue has it.
func (v *venue) report(t market.Trade) {
	if v.distort != nil {
		v.distort(&t)
	}
	v.told[t.Symbol] = append(v.told[t.Symbol], t)
	v.trade(t)
}

func (v *venue) close() {
	v.server.Close()
	v.Close()
	v.serving.Wait()
}

func (d *day) venue(r *row) *venue { return d.venues[slices.Index(d.rows, r)] }

// venuesOf returns those that list a symbol.
func (d *day) venuesOf(symbol market.Symbol) []*venue {
	return slices.DeleteFunc(slices.Clone(d.venues), func(v *venue) bool { return !slices.Contains(v.symbols, symbol) })
}

func (d *day) logIn() {
	for _, v := range d.venues {
		v.logIn()
	}
}
