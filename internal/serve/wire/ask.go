package wire

import (
	"encoding/base64"
	"encoding/binary"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed/series"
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

// Columns is a run of one series' bars, for a DataFrame. Each column is Count
// little-endian values.
type Columns struct {
	ID        int64            `json:"id"`
	Symbol    market.Symbol    `json:"s"`
	Timeframe market.Timeframe `json:"tf"`
	Contract  market.Symbol    `json:"contract,omitzero"`
	Count     int              `json:"n"`

	// Data is start and end as int64; o, h, l, c, v and oi as float64, with NaN for
	// an unknown oi; and the market.Flags as uint16.
	Data []byte `json:"data"`
}

// AppendColumns adds to b the frame of some bars that share a symbol, a timeframe and a contract.
func AppendColumns(b []byte, id int64, bars []series.Entry) []byte {
	start := len(b)
	first := &bars[0]
	b = appendInt(begin(b, Columns{}.Type()), `,"id":`, id)
	b = appendText(b, `,"s":"`, string(first.Symbol))
	b = appendText(b, `,"tf":"`, first.Timeframe.String())
	if first.Contract != "" {
		b = appendText(b, `,"contract":"`, string(first.Contract))
	}
	b = appendInt(b, `,"n":`, int64(len(bars)))
	b = base64.StdEncoding.AppendEncode(append(b, `,"data":"`...), packColumns(bars))
	return finish(append(b, '"'), start)
}

func packColumns(bars []series.Entry) []byte {
	const wideColumns = 8
	n := len(bars)
	data := make([]byte, n*(8*wideColumns+2))
	flags := data[n*8*wideColumns:]
	bits := func(d market.Decimal) uint64 { return math.Float64bits(d.Float64()) }
	for row := range bars {
		bar := &bars[row]
		openInterest := math.Float64bits(math.NaN())
		if known, ok := bar.OpenInterest.Get(); ok {
			openInterest = bits(known)
		}
		values := [wideColumns]uint64{
			uint64(bar.Start), uint64(bar.End), bits(bar.Open), bits(bar.High), bits(bar.Low), bits(bar.Close), bits(bar.Volume), openInterest,
		}
		for column, value := range values {
			binary.LittleEndian.PutUint64(data[8*(column*n+row):], value)
		}
		binary.LittleEndian.PutUint16(flags[2*row:], uint16(bar.Flags))
	}
	return data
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
