package market

import (
	"iter"
	"slices"
	"strings"
)

// Bar is the trading in one symbol over [Start, End).
type Bar struct {
	Symbol                 Symbol
	Timeframe              Timeframe
	Flags                  Flags
	Start, End             Time
	Open, High, Low, Close Decimal
	Volume                 Decimal // 0 for an index
	OpenInterest           Optional

	// Contract is the future that traded, if Symbol is a rolling one such as NSE.NIFTY-FUT1.
	Contract Symbol `json:",omitzero"`
}

// Flags label a bar that is not a plain record of trades seen live.
type Flags uint16

// The flags. Their values are stored, so new ones go at the end.
const (
	Flat        Flags = 1 << iota // nothing traded, so it repeats the previous close
	Polled                        // made by polling while the venue's socket was down
	Partial                       // part of its interval was not watched
	Late                          // includes a tick whose own bar had already closed
	Backfill                      // the venue's own candle, or an imported bar
	OffSession                    // outside the calendar's hours
	Unconfirmed                   // includes a jump in price or volume that no later tick bore out in time
)

var flagNames = []string{"flat", "polled", "partial", "late", "backfill", "off_session", "unconfirmed"}

// FlagNamed returns the flag with the given name, or 0 if there is none.
func FlagNamed(name string) Flags {
	if i := slices.Index(flagNames, name); i >= 0 {
		return 1 << i
	}
	return 0
}

// Has reports whether any of the given flags is set.
func (f Flags) Has(flags Flags) bool { return f&flags != 0 }

// Names yields the name of each flag that is set.
func (f Flags) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, name := range flagNames {
			if f.Has(1<<i) && !yield(name) {
				return
			}
		}
	}
}

// String joins the names with "|".
func (f Flags) String() string { return strings.Join(slices.Collect(f.Names()), "|") }

// Gap is a span of a bar series that was not observed. It supersedes bars
// already sent that lie wholly inside it, and its Volume includes theirs.
type Gap struct {
	Symbol     Symbol
	Timeframe  Timeframe // of the series that it is part of
	Start, End Time
	Volume     Optional // what traded in the span
	Reason     GapReason
}

// GapReason says why a span was not observed.
type GapReason string

// The reasons for a gap. Later releases may add more.
const (
	GapUpstream     GapReason = "upstream"     // the venue's feed was down
	GapRestart      GapReason = "restart"      // the gateway was not running
	GapStore        GapReason = "store"        // the recording failed
	GapOverflow     GapReason = "overflow"     // the gateway fell behind its feed
	GapUnsubscribed GapReason = "unsubscribed" // nobody held the symbol
)
