package catalog

import (
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// Instrument is one row of a master. Its Expiry is as the master stamps it.
type Instrument struct {
	instrument.Spec
	Description string
	Precision   int // the decimal places of its prices

	// Segment and ExchangeToken identify it to every broker, unless it is an index.
	Segment       Segment
	ExchangeToken uint32

	MasterToken string // the master's own number for it

	// Token identifies it, with Segment, on the feed of the masters' publisher. For an
	// index it is a name, such as "Nifty 50", which Search leaves out.
	Token string

	// Expires is when a contract's tokens stop being good: the end of its last day
	// or, if the master still listed it after that, of the master's day. It is zero
	// for anything else.
	Expires time.Time

	// Hours is the usual session of its segment or, for a commodity, of its product,
	// as the master gave it at Fetched: "0915-1530".
	Hours   string
	Fetched time.Time
}

// Expired reports whether the instrument's tokens must no longer be asked for: the
// exchange gives an old contract's token to a new one.
func (in Instrument) Expired(now time.Time) bool {
	return !in.Expires.IsZero() && !now.Before(in.Expires)
}

// IsIndex reports whether symbol names an index, which has no volume and no book.
func IsIndex(symbol market.Symbol) bool { return strings.HasSuffix(string(symbol), indexSuffix) }

const indexSuffix = "-INDEX"
