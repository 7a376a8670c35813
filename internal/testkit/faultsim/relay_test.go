package faultsim

import (
	"fmt"
	"net/http"

	"github.com/tickmux/tickmux/internal/venue/dhan/dhansim"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/kite/kitesim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

var (
	kiteRow = &row{name: "kite", symbols: indianSymbols, open: openKite, faults: brokerFaults, freeBooks: true}
	dhanRow = &row{name: "dhan", symbols: indianSymbols, open: openDhan, faults: brokerFaults, freeBooks: true}
)

func openKite(d *day) simulator {
	b := newBroker(d, "kite", fyersim.Options{})
	kite := kitesim.New(b.exchange)
	return newRelay(b, kite.Relay, kite, fmt.Sprintf(`api_key = %q
feed_url = "ws://kite%s"
api_url = "http://kite"
`, kitesim.APIKey, kitesim.FeedPath))
}

func openDhan(d *day) simulator {
	b := newBroker(d, "dhan", fyersim.Options{})
	dhan := dhansim.New(b.exchange)
	return newRelay(b, dhan.Relay, dhan, fmt.Sprintf(`client_id = %q
feed_url = "ws://dhan%s"
api_url = "http://dhan"
public_url = "http://dhan"
`, dhansim.ClientID, dhansim.FeedPath))
}

// relay is a broker whose simulator passes on what its exchange says.
type relay struct {
	*broker
	http.Handler
	sim  *simkit.Relay
	keys string // of its settings
}

// newRelay serves the public masters too, for the days without FYERS.
func newRelay(b *broker, sim *simkit.Relay, routes http.Handler, keys string) *relay {
	b.Faulty = sim
	mux := http.NewServeMux()
	mux.Handle("/", routes)
	mux.Handle("/sym_details/", b.exchange)
	return &relay{broker: b, Handler: mux, sim: sim, keys: keys}
}

func (r *relay) settings() string { return r.commonSettings() + r.keys }

func (r *relay) garble(symbol market.Symbol, field fyersim.Field, value int32) {
	if field == fyersim.Volume { // a relay is given the exchange's count, not the field
		faults := r.Faults()
		defer r.SetFaults(faults)
		faults.Distort = func(s *simkit.State) { s.Volume = market.Some(market.Int(int64(uint32(value)))) }
		r.SetFaults(faults)
	}
	r.exchange.Garble(symbol, field, value)
}

func (r *relay) subscribed() (names []string) {
	for _, symbol := range r.sim.Subscribed() {
		names = append(names, string(symbol))
	}
	return names
}

func (r *relay) connections() int { return r.sim.Stats().Connections }
func (r *relay) Close()           { r.sim.Close() }

func (r *relay) breach() error {
	if n := r.sim.Stats().Breaches; n > 0 {
		return fmt.Errorf("%d calls were over its rate limits", n)
	}
	return nil
}
