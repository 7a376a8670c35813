package client

import (
	"math"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Kind says what an Event is, and so which of its fields are set.
type Kind uint8

// The kinds of event. Later releases may add more, so ignore any that you do not know.
const (
	KindBar        Kind = iota + 1 // Bar
	KindGap                        // Gap: a span of the bar series that was not observed
	KindQuote                      // Quote, from the Quotes channel or a snapshot
	KindTick                       // Quote, from the Ticks channel
	KindTrade                      // Trade
	KindBook                       // Book
	KindLive                       // Short, Failed: the stream has caught up, at its start or after a break
	KindStatus                     // Status
	KindLagged                     // Dropped: the loop fell behind, and the bars that it missed come next
	KindClosed                     // Closed: an interval is complete
	KindSlice                      // Slice: the bars of an interval that is complete
	KindUnrecorded                 // Unrecorded: quotes, ticks, trades or books of this span are missing
	KindStarved                    // no market data has come for the subscription's Timeout
	KindChain                      // Chain
	KindRoll                       // Roll: a rolling symbol has moved on to another contract
)

// Event is one element of a stream. It stays valid for as long as you keep it,
// but what it points to is shared with other streams and must not be changed.
type Event struct {
	Kind Kind

	// Past marks a bar, gap, roll, marker or slice of the history or of a catch-up, one that reached
	// an edge gateway late, and the quote of a snapshot. Update your state with
	// it, but do not trade on it.
	Past bool

	Bar        market.Bar
	Gap        *market.Gap
	Quote      *market.Quote
	Trade      *market.Trade
	Book       *market.Book
	Status     *Status
	Closed     *Closed
	Slice      *Slice
	Unrecorded *Span
	Chain      *Chain
	Roll       *Roll

	// Age is how old Quote or Chain is as the loop gets it, by the replayed time in a
	// replay. A quote with no time has UnknownAge.
	Age time.Duration

	Short   []market.Symbol          // those that got less of the past than was asked for
	Failed  map[market.Symbol]string // why, for those of Short whose past could not be read or fetched
	Dropped int                      // quotes, ticks, trades, books, chains and statuses lost; never bars, gaps or rolls

	err  error   // yielded in place of the event
	from *member // whose data it is, until the loop gets it
}

// UnknownAge is older than any limit, so a quote with no time never looks fresh.
const UnknownAge time.Duration = math.MaxInt64

func ageOf(stamp, now market.Time) time.Duration {
	if stamp == 0 {
		return UnknownAge
	}
	return max(now.Sub(stamp), 0)
}

// Closed says that the loop has had every bar of a Timeframe that ends by End,
// except those of the Missing symbols, which may still come. So may a gap.
type Closed struct {
	Timeframe market.Timeframe
	End       market.Time
	Missing   []market.Symbol
}

// Roll says that a rolling Symbol, such as NSE.NIFTY-FUT1, means the contract To from At on.
type Roll struct {
	Symbol   market.Symbol
	At       market.Time
	From, To market.Symbol
}

// Span is the time from Start up to End.
type Span struct {
	Start, End market.Time
}

// Status is the state of a venue or, if Venue is "", of the connection to the gateway.
type Status struct {
	Venue string

	// State is Connecting or Connected for the gateway. For a venue it is "idle",
	// "connecting", "live", "degraded", "down" or "login_needed".
	State string

	Detail string // for a person: the cause, or what to do

	// Code is for the gateway only. While Connecting it is the cause, as in Error.
	// Once Connected it is CodeSimulated if the prices are made up, and else "".
	Code string
}

// The states of the connection. Ticks and trades that happen while it is
// Connecting are not sent later; bars are.
const (
	Connecting = "connecting"
	Connected  = "connected"
)
