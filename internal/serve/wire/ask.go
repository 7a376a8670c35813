package wire

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/market"
)

// MaxAsked is the most symbols in a HistoryRequest or a QuotesRequest.
const MaxAsked = 1000

// HistoryRequest asks for the bars and gaps with From < end <= To, or for the Last bars,
// and then a History.
type HistoryRequest struct {
	ID         int64       `json:"id"`
	Symbols    []string    `json:"symbols"`
	Timeframes Timeframes  `json:"tf,omitempty"` // 1m if left out; a range has only one
	From       market.Time `json:"from,omitzero"`
	To         market.Time `json:"to,omitzero"`    // the present if left out
	Limit      int         `json:"limit,omitzero"` // the most bars and gaps of a range to send
	Last       int         `json:"last,omitzero"`
	Session    bool        `json:"session,omitzero"` // leave out the bars that are flagged off_session
	Columns    bool        `json:"columns,omitzero"` // send the bars as Columns
}

// History ends the answer to a HistoryRequest.
type History struct {
	ID         int64           `json:"id"`
	To         market.Time     `json:"to,omitzero"`          // of the range, which stops at the present
	More       bool            `json:"more,omitzero"`        // it was cut short by Limit
	Short      []market.Symbol `json:"short,omitempty"`      // symbols that have fewer bars than Last
	Incomplete []Rejection     `json:"incomplete,omitempty"` // symbols of which something could not be had
}

// Cancel ends the answer to the HistoryRequest with that ID early.
type Cancel struct {
	ID int64 `json:"id"`
}

// QuotesRequest asks for Quotes.
type QuotesRequest struct {
	ID      int64    `json:"id"`
	Symbols []string `json:"symbols"`
}

// Quotes has the present quote of each symbol that is not rejected, in the order asked.
type Quotes struct {
	ID       int64            `json:"id"`
	Quotes   []jsontext.Value `json:"quotes"`
	Rejected []Rejection      `json:"rejected,omitempty"`
}

// QuoteObject returns q as a member of Quotes, with its age as of now.
func QuoteObject(q *market.Quote, now market.Time) jsontext.Value {
	return AppendQuote(nil, ChannelQuote, q, now)[HeaderSize:]
}
