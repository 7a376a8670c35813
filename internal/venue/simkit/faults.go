package simkit

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// Faults are a simulated broker's troubles that last until they are switched off.
type Faults struct {
	Refuse      bool // the feed answers an upgrade with HTTP 503
	Mute        bool // a new connection is accepted and then sends no prices
	Shuffle     bool // snapshots, and any ids, do not follow the order of the request
	RESTDown    bool // data calls get HTTP 503 and a body that is not JSON
	MastersDown bool // so do the lists of instruments
	Throttle    bool // data calls get the rate limit's reply, as if another program had spent the quota
	Firewall    bool // data calls get HTTP 403 and an HTML page
	NoPlan      bool // the account has not paid for prices

	// Where a broker has a call for the market's status.
	NoStatus bool   // it gets HTTP 404
	Status   string // if set, it is every segment's status, whatever the hour

	BadEntries []market.Symbol // each is refused or left out within a reply for quotes
	BadCalls   []market.Symbol // a call for quotes or candles that names one is refused as a whole

	Manner Manner

	// Distort changes each state before a Relay sends it, so that it disagrees with the exchange.
	Distort func(*State)
}

// Manner is how a feed refuses what its broker's documentation is silent about, such as
// a symbol too many. A client must cope with all three.
type Manner int

// The manners.
const (
	Explain Manner = iota // with an error in the broker's own form
	HangUp
	Ignore
)

// Refuse turns a request down in this manner.
func (m Manner) Refuse(c *Conn, explain func()) {
	switch m {
	case Explain:
		explain()
	case HangUp:
		c.Drop()
	case Ignore:
	}
}

// Faulty is a simulated broker, as its controls see it.
type Faulty interface {
	Drop()
	Stall()
	Hang()
	ExpireToken()
	NewToken() string
	Faults() Faults
	SetFaults(Faults)
	Symbols() []market.Symbol
}

// BrokerControls returns the Controls that every broker has. A new token is written to
// the file of that name.
func (o Options) BrokerControls(b Faulty, tokenFile string) map[string]Control {
	change := func(edit func(*Faults)) {
		faults := b.Faults()
		edit(&faults)
		b.SetFaults(faults)
	}
	switchOn := func(edit func(*Faults)) Control { return Always(func() { change(edit) }) }
	withSymbol := func(edit func(*Faults, market.Symbol)) Control {
		return func(r *http.Request) error {
			symbol, err := market.ParseSymbol(r.URL.Query().Get("symbol"))
			if listed := b.Symbols(); err != nil || !slices.Contains(listed, symbol) {
				return fmt.Errorf("add ?symbol= and a symbol that is listed, such as %s (write & as %%26)", listed[0])
			}
			change(func(f *Faults) { edit(f, symbol) })
			return nil
		}
	}
	return map[string]Control{
		"drop":         Always(b.Drop),
		"stall":        Always(b.Stall),
		"hang":         Always(b.Hang),
		"expire-token": Always(b.ExpireToken),
		"new-token":    func(*http.Request) error { return o.Write(tokenFile, b.NewToken()) },
		"refuse":       switchOn(func(f *Faults) { f.Refuse = true }),
		"mute":         switchOn(func(f *Faults) { f.Mute = true }),
		"shuffle":      switchOn(func(f *Faults) { f.Shuffle = true }),
		"rest-down":    switchOn(func(f *Faults) { f.RESTDown = true }),
		"firewall":     switchOn(func(f *Faults) { f.Firewall = true }),
		"masters-down": switchOn(func(f *Faults) { f.MastersDown = true }),
		"throttle":     switchOn(func(f *Faults) { f.Throttle = true }),
		"no-plan":      switchOn(func(f *Faults) { f.NoPlan = true }),
		"bad-entry":    withSymbol(func(f *Faults, s market.Symbol) { f.BadEntries = with(f.BadEntries, s) }),
		"bad-call":     withSymbol(func(f *Faults, s market.Symbol) { f.BadCalls = with(f.BadCalls, s) }),
	}
}

func with(symbols []market.Symbol, symbol market.Symbol) []market.Symbol {
	if slices.Contains(symbols, symbol) {
		return symbols
	}
	return append(slices.Clip(symbols), symbol)
}
