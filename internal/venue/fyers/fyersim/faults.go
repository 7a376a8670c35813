package fyersim

import "github.com/tickmux/tickmux/market"

// Faults are the troubles that last until they are switched off.
type Faults struct {
	Refuse      bool // the feed answers an upgrade with HTTP 503
	Mute        bool // a new connection is authenticated and then gets nothing but pongs
	Shuffle     bool // topic ids and snapshots do not follow the order of the request
	RESTDown    bool // data calls get HTTP 503 and a body that is not JSON
	MastersDown bool // so do the symbol masters
	Throttle    bool // data calls get the rate limit's reply, as if another program had spent the quota
	Firewall    bool // data calls get HTTP 403 and an HTML page

	NoStatus bool   // the market status call gets HTTP 404
	Status   string // if set, it is every segment's status, whatever the hour

	BadEntries []market.Symbol // each gets code -300 in its own entry of a quotes reply
	BadCalls   []market.Symbol // a quotes or history call that names one gets code -300 as a whole

	Manner Manner
}

// Manner is how the feed refuses a bad token or a topic over the plan's cap.
// FYERS documents neither, so a client must cope with all three.
type Manner int

// The manners.
const (
	Explain Manner = iota // with status N, or notice 51001
	HangUp
	Ignore
)

// SetFaults replaces the lasting faults. The zero value ends them all.
func (v *Venue) SetFaults(f Faults) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.faults = f
}

// Faults returns the lasting faults.
func (v *Venue) Faults() Faults {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.faults
}

// Drop cuts the open feed connections, with no closing handshake.
func (v *Venue) Drop() { v.eachConn(v.disconnect) }

// Stall silences the open feed connections for good. They still answer pings,
// and a new connection works.
func (v *Venue) Stall() { v.eachConn(func(c *conn) { c.silent = true }) }

// Hang is Stall with no answer to pings either, like a link that went dead.
func (v *Venue) Hang() {
	v.eachConn(func(c *conn) {
		c.silent = true
		c.hung = true
	})
}

func (v *Venue) eachConn(do func(*conn)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for c := range v.conns {
		do(c)
	}
}
