package wire

import (
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// How many strikes a chain has on each side of the money.
const (
	DefaultStrikes = 10
	MaxStrikes     = 250
)

// Expiry is "1" for the nearest, "2" for the next, or a date such as "2027-01-26".
type Expiry string

// MarshalJSON writes a place in line as a number, and a date as a string.
func (e Expiry) MarshalJSON() ([]byte, error) {
	if place, err := strconv.Atoi(string(e)); err == nil {
		return json.Marshal(place)
	}
	return json.Marshal(string(e))
}

// UnmarshalJSON reads a number or a string.
func (e *Expiry) UnmarshalJSON(text []byte) error {
	if text[0] == '-' || '0' <= text[0] && text[0] <= '9' {
		*e = Expiry(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(e))
}

// InstrumentsRequest asks for Instruments.
type InstrumentsRequest struct {
	ID     int64  `json:"id"`
	Symbol string `json:"symbol"`
	Kinds  Names  `json:"kind,omitempty"`
	Expiry Expiry `json:"expiry,omitzero"`
}

// Instruments is a symbol's own instrument, and then its contracts.
type Instruments struct {
	ID          int64             `json:"id"`
	Instruments []instrument.Spec `json:"instruments"`
}

// Roll says that a rolling symbol means another contract from At on.
type Roll struct {
	Symbol market.Symbol `json:"s"`
	At     market.Time   `json:"at"`
	From   market.Symbol `json:"from"`
	To     market.Symbol `json:"to"`
	ID     int64         `json:"id,omitzero"` // of the Sub whose past it is in
}

// Chain is an option chain, for the subscription with that ID.
type Chain struct {
	ID int64 `json:"id"`
	chain.Chain
}

// ChainBody is a chain that has been encoded once for all its subscriptions.
type ChainBody []byte

// EncodeChain returns the body of c.
func EncodeChain(c *chain.Chain) ChainBody {
	body, err := json.Marshal(c)
	if err != nil {
		panic("wire: " + err.Error()) // the model's figures are finite
	}
	return body[1 : len(body)-1]
}

// AppendChain adds the frame of a Chain to b.
func AppendChain(b []byte, id int64, body ChainBody) []byte {
	start := len(b)
	b = appendInt(begin(b, ChannelChain), `,"id":`, id)
	return finish(append(append(b, ','), body...), start)
}
