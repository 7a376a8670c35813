// Package instrument says what an instrument is, and answers questions about a plain
// list of them: an underlying's contracts, their expiries, and which future a rolling
// symbol means. It has no clock and no I/O, so a replay can ask it of a recorded list.
package instrument

import (
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Kind is what sort of thing an instrument is. The values are the protocol's.
type Kind string

// The kinds.
const (
	Equity Kind = "equity"
	Index  Kind = "index"
	Fund   Kind = "fund"
	Bond   Kind = "bond"
	Future Kind = "future"
	Call   Kind = "call"
	Put    Kind = "put"
	Other  Kind = "other" // such as a warrant, or whatever the master does not class
)

// IsOption reports whether the kind has a strike.
func (k Kind) IsOption() bool { return k == Call || k == Put }

// Spec is an instrument as its exchange specifies it, whoever feeds it.
type Spec struct {
	Symbol market.Symbol `json:"symbol"`
	Kind   Kind          `json:"kind"`

	// Root is the name that a share or an index has in common with its contracts:
	// SBIN, NIFTY, GOLDM.
	Root string `json:"root,omitzero"`

	// Underlying is what a contract is on: a share, an index or, for a commodity's
	// option, a future. Where no master has that, it is the Family.
	Underlying market.Symbol `json:"underlying,omitzero"`

	Expiry market.Time    `json:"expiry,omitzero"` // when a contract stops trading
	Strike market.Decimal `json:"strike,omitzero"` // of an option
	Lot    int            `json:"lot,omitzero"`    // the masters give 1 for currencies and commodities, and 0 or 1 for an index
	Tick   market.Decimal `json:"tick,omitzero"`
}

// Family returns the exchange and the Root, as in NSE.NIFTY or MCX.GOLD. That names
// all the contracts of the Root, but has no prices of its own.
func (s Spec) Family() market.Symbol { return market.Symbol(s.Symbol.Exchange() + "." + s.Root) }

// Date returns the Indian date of t, as in 2027-01-26. Expiries are told apart by it,
// since a master's time of day for one contract can change.
func Date(t market.Time) string { return t.UTC().In(calendar.IST()).Format(time.DateOnly) }

// dayOf numbers the Indian dates. India keeps one offset all year.
func dayOf(t market.Time) int64 {
	const offset = 5*time.Hour + 30*time.Minute
	return int64(t.Add(offset)) / (24 * time.Hour).Milliseconds()
}
