package feed

import (
	"context"
	"errors"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// Venue is the wire protocol of one broker or exchange. It never retries and
// builds no bars: a Market does both. All methods may run concurrently, but
// there is at most one Stream and one Poll at a time.
type Venue interface {
	// Traits describes the venue. It never changes.
	Traits() Traits

	// Lookup and Search are those of a Source, without Instrument.Ends. Every
	// other method is given only symbols that passed Lookup.
	Lookup(ctx context.Context, symbol market.Symbol) (Instrument, error)
	Search(ctx context.Context, query string, limit int) ([]Instrument, error)

	// Credential reads the credential afresh. It is called every second.
	// A venue that needs none returns the zero value.
	Credential() Credential

	// Stream runs one connection until it breaks or ctx ends, and says why. It
	// does its own pinging, and returns when pongs stop. The first value of
	// changes is everything that is wanted and later ones are differences, as
	// for Source.Want. It may call deliver from any goroutine, also from
	// several at once, until it returns, and may reuse the Update afterwards.
	// A venue that spreads symbols over several sockets returns when any breaks.
	Stream(ctx context.Context, changes <-chan []Interest, deliver func(*Update)) error
}

// Poller is a Venue whose REST can stand in for its socket.
type Poller interface {
	Venue

	// Poll makes one REST call for at most Traits.PollBatch symbols and appends
	// the answer to u.
	Poll(ctx context.Context, cursors []Cursor, u *Update) error
}

// CandleVenue is a Venue that has candles of its own.
type CandleVenue interface {
	Venue

	// Candles returns the venue's own bars that overlap [from, to), unjudged, or
	// ErrNoCandles. The Market checks them, and drops one that is still forming.
	Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]market.Bar, error)
}

// HoursVenue is a Venue that can say when its markets trade. The Market asks it
// only where its calendar is in doubt.
type HoursVenue interface {
	Venue

	// LearnHours gives the calendar the usual hours that the venue lists today for
	// the symbol's market, as Lookup does too. It spends no quota.
	LearnHours(ctx context.Context, symbol market.Symbol) error

	// MarketStatus makes one REST call, and says which segments are open just now.
	// One that is missing from the answer is neither plainly open nor plainly shut.
	MarketStatus(ctx context.Context) (map[ExchangeSegment]bool, error)

	// SaveHours keeps what the calendar has learnt for the next run.
	SaveHours()
}

// ExchangeSegment is a part of an exchange that has a status of its own.
type ExchangeSegment struct {
	Exchange string
	Segment  calendar.Segment
}

// Traits is what a Market must know about a Venue.
type Traits struct {
	Info // Name is the venue's own, and Venues is left out

	// Calendar is the same for every venue of a market.
	Calendar *calendar.Calendar

	// Budget is what the venue passes each of its REST calls through, if it makes any.
	Budget *quota.Budget

	// PollBatch is how many symbols one Poll may ask for: 1 if ByTrade.
	PollBatch int

	// ByTrade says that bars are built from Update.Trades, whose stamps are
	// exact and whose ids rise. Otherwise they are built from Update.Ticks.
	ByTrade bool
}

// Update is one message or reply from a venue.
type Update struct {
	Ticks  []Tick
	Trades []Trade       // oldest first
	Books  []market.Book // whose levels are never changed afterwards
	Losses []Loss

	More    bool // a Poll stopped at a full page of trades
	Skipped bool // trades between a Poll's cursor and its page are missing
}

// Reset empties the update and keeps its memory.
func (u *Update) Reset() {
	*u = Update{Ticks: u.Ticks[:0], Trades: u.Trades[:0], Books: u.Books[:0], Losses: u.Losses[:0]}
}

// Tick is the whole state of a symbol after a change. Time is the venue's
// stamp, or 0 if it gave none, and Volume its running total as sent, even if
// that wrapped or fell. Where bars are built by trade, Last may be left out.
//
// A venue that has only last-trade times gives TradeTime, and leaves Time 0.
// An index has no Volume, not even 0.
type Tick struct {
	market.Quote
	TradeTime market.Time // of the last trade; 0 if unknown

	// LastSize is the last trade's, or 0 if unknown. With it a block trade is
	// believed at once, and otherwise only at the symbol's next trade.
	LastSize market.Decimal

	// Snapshot marks the first tick of a subscription, which proves that it
	// works. A venue that has no snapshots sends one with only the Symbol
	// when the subscription is acknowledged.
	Snapshot bool
}

// Trade is an execution with its id as a number.
type Trade struct {
	market.Trade
	Number uint64
}

// Loss reports channels of a symbol that the venue refuses or never answers.
type Loss struct {
	Symbol   market.Symbol `json:"Symbol"`
	Channels Channels      `json:"Channels"` // none means all
	Why      Refusal       `json:"Why"`
}

// Cursor names a symbol to poll. Where bars are built by trade, the poll is for
// the trades after TradeID or, if that is 0, after Since.
type Cursor struct {
	Symbol  market.Symbol
	TradeID uint64
	Since   market.Time
}

// Credential is the state of a venue's login.
type Credential struct {
	Version string    // differs whenever the credential does; never logged
	Expires time.Time // zero if it does not
	Err     error     // why it is missing or unusable
	Remedy  string    // how a person gets a new one: "run `tickmux login fyers`"

	// Estimated is set if Expires is only what is usual. It is then warned of, but
	// the credential is used until the venue refuses it.
	Estimated bool
}

// deadline returns when the credential must no longer be used, or zero.
func (c Credential) deadline() time.Time {
	if c.Estimated {
		return time.Time{}
	}
	return c.Expires
}

// What a Venue's errors wrap, where the Market must tell them apart. A reply
// that says "too many calls" is a *quota.Exceeded.
var (
	// ErrRefused is a connection that the venue turned down on purpose.
	ErrRefused = errors.New("connection refused by the venue")

	// ErrToken is a credential that the socket or REST turned down.
	ErrToken = errors.New("token refused")

	// ErrBadBatch is a Poll that failed as a whole because of some symbol in it.
	ErrBadBatch = errors.New("the venue does not know a symbol")

	// ErrNoCandles is a timeframe in which the venue has no candles.
	ErrNoCandles = errors.New("the venue has no candles of that timeframe")
)
