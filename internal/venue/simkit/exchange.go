package simkit

import (
	"time"

	"github.com/tickmux/tickmux/market"
)

// Exchange is one made-up Indian market, which every simulated broker relays, so
// that their prices and totals agree as real brokers' do.
type Exchange interface {
	Now() time.Time
	Listings() []Listing

	// State returns a listed symbol's present state.
	State(symbol market.Symbol) State

	// Candles returns those that start in [from, to), the forming one included. They
	// count from the day's open, and a daily one starts at midnight in India.
	Candles(symbol market.Symbol, length time.Duration, from, to market.Time) []market.Bar

	// Watch has changed called with each new state, which it must not keep. The
	// Exchange is locked meanwhile, so changed may neither wait nor call it.
	Watch(changed func(*State))

	// Attach makes a feed keep pace with a tick file that is played, and share its outages.
	Attach(*Feed)
}

// Listing is an instrument as its exchange lists it.
type Listing struct {
	Symbol      market.Symbol
	Description string
	Segment     string // NSE_CM, NSE_FO, NSE_CD, NSE_COM, BSE_CM, BSE_FO or MCX_COM
	Token       int    // the exchange's, unique within the segment
	Index       bool
	Lot         int
	Tick        market.Decimal

	// Of a derivative only.
	Root   string // NIFTY, CRUDEOIL
	Expiry time.Time
	Strike market.Decimal
	Option string // CE or PE; "" for a future
}

// State is all that the exchange says of an instrument at one moment.
type State struct {
	market.Quote
	TradeTime  market.Time
	LastSize   int64
	Bids, Asks [5]market.Level // best first; zero where there is none
}

// TotalSize returns all that one side of a book offers.
func TotalSize(side [5]market.Level) (sum int64) {
	for _, level := range side {
		sum += Whole(market.Some(level.Size))
	}
	return sum
}

// Whole returns a quantity as a number, or 0 if it is unknown.
func Whole(quantity market.Optional) int64 {
	n, _ := quantity.OrZero().Scaled(0)
	return n
}

// IST is India's zone.
var IST = time.FixedZone("IST", 19_800)
