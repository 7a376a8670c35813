package wire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

// The codes of Refused, Error and Bye. Those of Rejection and Dropped are feed.Code.
const (
	CodeFull       = "full"
	CodeVersion    = "version"
	CodeAuth       = "auth"
	CodeHelloFirst = "hello_first"

	CodeBadRequest = "bad_request"

	CodeTooSlow   = "too_slow"
	CodeSilent    = "silent"
	CodeMalformed = "malformed"
	CodeShutdown  = "shutdown"
	CodeSimulated = "simulated"
	CodeEnd       = "end"
)

// Welcome accepts a Hello.
type Welcome struct {
	Version   int    `json:"v"`
	Server    string `json:"server"`
	Replay    bool   `json:"replay,omitzero"`    // a recording, which waits for a slow reader
	Simulated bool   `json:"simulated,omitzero"` // the prices are made up

	// Provisional says that an edge does not know yet whether they are. If they
	// are, it says bye before it accepts a symbol.
	Provisional bool `json:"provisional,omitzero"`
}

// Refused turns a connection away.
type Refused struct {
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// Ack answers a Sub or an Unsub.
type Ack struct {
	ID       int64                         `json:"id"`
	At       market.Time                   `json:"at"`
	Now      market.Time                   `json:"now,omitzero"` // on the gateway's clock, or the replay's
	Symbols  []market.Symbol               `json:"symbols"`
	Ends     map[market.Symbol]market.Time `json:"ends,omitempty"`  // At, exact for each symbol with bars
	Rolls    []Roll                        `json:"rolls,omitempty"` // the latest of each rolling symbol that has no bars to carry it
	Rejected []Rejection                   `json:"rejected,omitempty"`
}

// Rejection refuses a symbol, quoted as it was sent, or one channel of it.
type Rejection struct {
	Symbol  string `json:"symbol"`
	Channel string `json:"ch,omitzero"`
	Code    string `json:"code"`
	Reason  string `json:"reason"`
}

// Dropped ends an accepted symbol, or one channel of it.
type Dropped struct {
	Symbol  market.Symbol `json:"s"`
	Channel string        `json:"ch,omitzero"`
	Code    string        `json:"code"`
	Reason  string        `json:"reason"`
	ID      int64         `json:"id,omitzero"` // of the subscription, if it is a chain that ends
}

// Snapshot holds the latest quote and bar objects of a Sub's symbols.
type Snapshot struct {
	ID     int64            `json:"id"`
	Quotes []jsontext.Value `json:"quotes"`
	Bars   []jsontext.Value `json:"bars"`
}

// Live says that a Sub's past is done.
type Live struct {
	ID    int64           `json:"id"`
	Short []market.Symbol `json:"short,omitempty"`

	// Failed says why, for those of Short whose past could not be read or fetched.
	Failed map[market.Symbol]string `json:"failed,omitempty"`
}

// Closed says that a subscription has been sent all its bars of one interval,
// but for those of the symbols that are Missing.
type Closed struct {
	ID        int64            `json:"id"`
	Timeframe market.Timeframe `json:"tf"`
	End       market.Time      `json:"end"`
	Missing   []market.Symbol  `json:"missing,omitempty"`
	Past      bool             `json:"past,omitzero"`
}

// Step ends what a replay sends for one moment.
type Step struct {
	At   market.Time `json:"at"`
	More bool        `json:"more,omitzero"` // another follows, in answer to the same Next
	Last bool        `json:"last,omitzero"` // nothing is left to play, but requests are still answered
}

// Unrecorded is a span in which quotes, ticks, trades or books were lost: to the recording, or on their way to the hub.
type Unrecorded struct {
	Start market.Time `json:"start"`
	End   market.Time `json:"end"`
}

// Status is the state of a venue.
type Status struct {
	Venue  string `json:"venue"`
	State  string `json:"state"`
	Detail string `json:"detail,omitzero"`
}

// Error fails one request. Its Code is CodeBadRequest or, if a symbol is the cause, a feed.Code.
type Error struct {
	ID     int64  `json:"id"`
	Code   string `json:"code"`
	Reason string `json:"reason"`
	Symbol string `json:"symbol,omitzero"` // the cause, as it was sent
}

// Bye is the last frame of a connection.
type Bye struct {
	Code   string `json:"code"`
	Reason string `json:"reason"`
}

// SearchResults answers a SearchRequest. Package client exports it and Match.
type SearchResults struct {
	ID       int64    `json:"id"`
	Results  []Match  `json:"results"`
	More     bool     `json:"more,omitzero"`      // the list was cut short
	Warnings []string `json:"warnings,omitempty"` // of venues that could not be searched
}

// Match is one instrument found.
type Match struct {
	Symbol      market.Symbol `json:"symbol"`
	Description string        `json:"description,omitzero"`
}
