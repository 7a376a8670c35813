// Package feed turns the venues of a market into one Source of bars and quotes that
// survives their outages. It knows nothing of clients.
//
// A Market has an account for each venue (account.go, socket.go, poll.go, login.go).
// Package route says which account feeds each symbol, and routing.go acts on that.
// What arrives goes through deliver.go to package bars, and out by publish.go.
package feed

import (
	"context"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Source is an upstream as the hub sees it. All methods may run concurrently.
type Source interface {
	// Info describes the source. It never changes.
	Info() Info

	// Lookup checks that a symbol exists and gets ready to serve it. It may be
	// slow. A *Refusal is passed on to the client; any other error counts as
	// Unavailable. Only symbols that were looked up are ever wanted.
	Lookup(ctx context.Context, symbol market.Symbol) (Instrument, error)

	// Search returns the instruments that best match what a person typed.
	Search(ctx context.Context, query string, limit int) ([]Instrument, error)

	// Want applies a difference, sorted by symbol, to what the source delivers.
	// It returns at once and never calls the Sink. Releases must reach the
	// venue before additions, since the hub fills Info.Capacity exactly.
	Want(changes []Interest)

	// Run delivers to sink until ctx ends, publishes what it still holds and
	// returns. The source starts Idle and dials only once something is wanted.
	Run(ctx context.Context, sink Sink)

	// Stats returns the counters of each of its venues, at once.
	Stats() []Stats
}

// Info describes a Source.
type Info struct {
	Name      string   // of the market
	Venues    []string // those that feed it, in order of preference
	Exchanges []string // "NSE", "BSE", "MCX"

	// Capacity is how many topics may be wanted at once, or 0 for any number.
	// A symbol is one topic, and its book another.
	Capacity int

	// FreeBooks says that a book comes with its symbol, and is no topic.
	FreeBooks bool
}

// Channels is a set of the kinds of data that a symbol has.
type Channels uint8

// The channels. Ticks are every change of a quote, and Quotes the same coalesced.
const (
	Bars Channels = 1 << iota
	Quotes
	Ticks
	Trades
	Books
)

// Interest is what is now wanted of one symbol. No channels releases it. Bars,
// Quotes and Ticks always come together: a held symbol is always recorded.
type Interest struct {
	Symbol   market.Symbol
	Channels Channels

	// Lingering says that it is held only for a client that has gone, so it
	// gives way to the others when the polling quota is short.
	Lingering bool
}

// Instrument is a symbol that a Source can serve.
type Instrument struct {
	Symbol      market.Symbol `json:"Symbol"`
	Description string        `json:"Description"`
	Channels    Channels      `json:"Channels"`

	// Ends is where the symbol's series stood at the Lookup. Entries up to
	// there are in the past; later ones come through the Sink.
	Ends series.Ends `json:"Ends"`
}

// Code classes a Refusal. The values are the protocol's.
type Code string

// The codes. Only the last two are worth retrying.
const (
	Unknown     Code = "unknown"
	Unsupported Code = "unsupported"
	Capacity    Code = "capacity"
	Unavailable Code = "unavailable"
)

// Refusal says why a symbol cannot be served, in words for a person.
type Refusal struct {
	Code   Code   `json:"Code"`
	Reason string `json:"Reason"`
}

func (r *Refusal) Error() string { return r.Reason }

// Sink takes what a Source delivers. A source calls it from one goroutine at a
// time. No method waits for a client or a disk.
type Sink interface {
	// Publish delivers a batch, which the caller may reuse afterwards, except
	// for the levels of its books.
	Publish(batch *Batch)

	// SetStatus reports the state of every venue, when that of any has changed.
	SetStatus(statuses ...Status)

	// Drop reports that the given channels of a wanted symbol can no longer be
	// served. The hub answers by releasing them.
	Drop(symbol market.Symbol, channels Channels, why Refusal)
}

// Batch is everything that became ready at one moment.
type Batch struct {
	Venue string      // that fed it
	At    market.Time // when the hub routed it

	// QuoteRound says that the hub sent its coalesced quotes after this batch. If the
	// batch has just one quote, no other symbol waited for that round.
	QuoteRound bool

	Entries []series.Entry // of every timeframe, each series in order
	Marks   []series.Mark  // for the symbols whose mark moved
	Quotes  []market.Quote // only those that changed
	Trades  []market.Trade
	Books   []market.Book // at most MaxDepth levels a side

	// Lacking has the symbols of which ticks or trades were lost on the way, since the last batch that had any.
	Lacking []market.Symbol

	// Through, if not 0, promises that no later batch has an entry that ends
	// at or before it.
	Through market.Time

	// Progress is set each time the market's clock has passed another second.
	Progress series.Progress
}

// MaxDepth is the most levels a side that a client can ask for.
const MaxDepth = 50

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	*b = Batch{Entries: series.Emptied(b.Entries), Marks: b.Marks[:0], Quotes: b.Quotes[:0], Trades: b.Trades[:0], Books: b.Books[:0]}
}

// State is the health of a Source. The values are the protocol's.
type State string

// The states.
const (
	Idle        State = "idle"
	Connecting  State = "connecting"
	Live        State = "live"
	Degraded    State = "degraded"
	Down        State = "down"
	LoginNeeded State = "login_needed"
)

// Status is a State with a detail that tells a person what to do.
type Status struct {
	Venue  string `json:"Venue"`
	State  State  `json:"State"`
	Detail string `json:"Detail"`
}

// Stats are a venue's counters since its Source started.
type Stats struct {
	Venue string `json:"Venue"`

	// Where a market has several venues: its own limit, and the symbols that it
	// feeds and that it streams as a hot standby. Feeds is nil for a lone venue.
	Capacity int             `json:"Capacity"`
	Topics   int             `json:"Topics"`
	Feeds    []market.Symbol `json:"Feeds,omitzero"`
	Standby  []market.Symbol `json:"Standby,omitzero"`

	// Disagree is the symbols among Feeds whose standbys lastingly have another
	// price or total. Warnings says so too.
	Disagree []market.Symbol `json:"Disagree,omitzero"`

	// Failovers counts the symbols that left it because it failed or stalled.
	// Displaced is how many of those others feed while it is still failing.
	Failovers uint64 `json:"Failovers"`
	Displaced int    `json:"Displaced"`

	// LoginDue says what to do, if the token is missing or refused or will not last
	// until the close. It is set from two hours before the open.
	LoginDue string `json:"LoginDue"`

	// Unfed is how many wanted symbols of the market have no working source just
	// now. It is given with the market's first venue.
	Unfed int `json:"Unfed"`

	Ticks      uint64      `json:"Ticks"`
	LateTicks  uint64      `json:"LateTicks"`
	SetAside   uint64      `json:"SetAside"` // readings that were not believed
	Reconnects uint64      `json:"Reconnects"`
	Missed     uint64      `json:"Missed"`   // messages that NATS did not bring to an edge
	LastTick   market.Time `json:"LastTick"` // on the local clock; 0 before the first
	Quota      []Quota     `json:"Quota,omitzero"`
	Warnings   []string    `json:"Warnings,omitzero"` // what a person should see to, though the feed works
}

// Quota is what is left of one limit on REST calls.
type Quota struct {
	Per   string `json:"Per"` // "second", "minute" or "day"
	Limit int    `json:"Limit"`
	Left  int    `json:"Left"`
}
