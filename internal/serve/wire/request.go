package wire

import (
	"bytes"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/market"
)

// Message is anything that travels in a frame.
type Message interface {
	// Type returns the value of the "t" key.
	Type() string
}

// The names of the channels.
const (
	ChannelBar   = "bar"
	ChannelQuote = "quote"
	ChannelTick  = "tick"
	ChannelTrade = "trade"
	ChannelBook  = "book"
	ChannelChain = "chain"
)

// Hello opens a connection.
type Hello struct {
	Version int    `json:"v"`
	Name    string `json:"name,omitzero"`
	Token   string `json:"token,omitzero"`
	Monitor bool   `json:"monitor,omitzero"` // it will not subscribe, so it needs no client's seat

	Transient bool `json:"transient,omitzero"` // its symbols do not linger once it has gone
	Steps     bool `json:"steps,omitzero"`     // a replay is to wait for a Next before each step
}

// Sub adds to what a connection holds.
type Sub struct {
	ID         int64      `json:"id"`
	Symbols    []string   `json:"symbols"`
	Channels   []string   `json:"ch,omitzero"`
	Timeframes Timeframes `json:"tf,omitempty"`
	History    int        `json:"history,omitzero"`
	After      *After     `json:"after,omitzero"`
	Depth      int        `json:"depth,omitzero"`
	Session    bool       `json:"session,omitzero"` // leave out the bars that are flagged off_session
	Closed     bool       `json:"closed,omitzero"`  // send a Closed as each interval is complete
	Join       int64      `json:"join,omitzero"`    // the subscription that the symbols are added to
	Expiry     Expiry     `json:"expiry,omitzero"`  // of a chain
	Strikes    int        `json:"strikes,omitzero"` // of a chain, on each side of the money
}

// Names is a string or a list of them.
type Names []string

// Timeframes are the names in a "tf".
type Timeframes = Names

// MarshalJSON writes a lone name as a string.
func (t Names) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// UnmarshalJSON reads a string or a list. An empty string names nothing.
func (t *Names) UnmarshalJSON(text []byte) error {
	if text[0] == '[' {
		return json.Unmarshal(text, (*[]string)(t))
	}
	var name string
	err := json.Unmarshal(text, &name)
	if name != "" {
		*t = Names{name}
	}
	return err
}

// After is where a Sub resumes: at All, or at a time for each symbol if Each is not nil.
type After struct {
	All  market.Time
	Each map[string]market.Time
}

// MarshalJSON writes a number or an object.
func (a After) MarshalJSON() ([]byte, error) {
	if a.Each != nil {
		return json.Marshal(a.Each, json.Deterministic(true))
	}
	return json.Marshal(a.All)
}

// UnmarshalJSON reads a number or an object.
func (a *After) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, &a.Each)
	}
	return json.Unmarshal(text, &a.All)
}

// Unsub drops symbols, or only the given channels and timeframes of them.
type Unsub struct {
	ID         int64      `json:"id"`
	Symbols    []string   `json:"symbols"`
	Channels   []string   `json:"ch,omitzero"`
	Timeframes Timeframes `json:"tf,omitempty"`
	Sub        int64      `json:"sub,omitzero"` // only what this subscription holds
}

// Next asks a replay for one more Step.
type Next struct {
	Ahead bool `json:"ahead,omitzero"` // it may send several, since the client can Rewind
}

// Rewind takes a replay back to a Step of its last answer. The client has thrown
// the later ones away.
type Rewind struct {
	At market.Time `json:"at"`
}

// StatsRequest asks for Stats.
type StatsRequest struct {
	ID int64 `json:"id"`
}

// SearchRequest asks for SearchResults.
type SearchRequest struct {
	ID    int64  `json:"id"`
	Query string `json:"query"`
}

// Peek asks for a Snapshot of the quotes of symbols that others hold, without
// holding them.
type Peek struct {
	ID      int64    `json:"id"`
	Symbols []string `json:"symbols"`
}

// Ping asks for a Pong. Either side may send it.
type Ping struct {
	Backlog int `json:"backlog,omitzero"` // events that a client's program has yet to take
	Dropped int `json:"dropped,omitzero"` // events that its library has dropped since it was opened
}

// Pong answers a Ping.
type Pong struct{}

// Unknown is a request of a type that this version does not have.
type Unknown struct {
	Kind string
	ID   int64
}

// Overlong is a request with far more values than any may have. It is left
// undecoded, since as Go values they would take many times the frame's size.
type Overlong struct {
	ID int64
}

// maxCommas leaves room for MaxSymbols symbols, each with a time to resume from.
const maxCommas = 3 * MaxSymbols

// ParseRequest decodes a client's frame into a pointer to one of the types
// above. An error means that the frame is malformed.
func ParseRequest(frame []byte) (Message, error) {
	kind, err := TypeOf(frame)
	if err != nil {
		return nil, err
	}
	if bytes.Count(frame, []byte(",")) > maxCommas {
		return &Overlong{ID: idOf(frame)}, nil
	}
	requestType, known := requestTypes[kind]
	if !known {
		return &Unknown{Kind: kind, ID: idOf(frame)}, nil
	}
	request := reflect.New(requestType).Interface().(Message)
	return request, json.Unmarshal(frame, request)
}

var requestTypes = byType(
	Hello{}, Ping{}, Pong{}, Sub{}, Unsub{}, Next{}, Rewind{},
	StatsRequest{}, SearchRequest{}, Peek{}, InstrumentsRequest{}, HistoryRequest{}, Cancel{}, QuotesRequest{},
)

func byType(messages ...Message) map[string]reflect.Type {
	types := map[string]reflect.Type{}
	for _, m := range messages {
		types[m.Type()] = reflect.TypeOf(m)
	}
	return types
}

func idOf(frame []byte) int64 {
	var withID StatsRequest
	_ = json.Unmarshal(frame, &withID) // a later version's id may be of any type
	return withID.ID
}

// TypeOf checks that a frame is one JSON object and returns its "t".
func TypeOf(frame []byte) (string, error) {
	if !bytes.HasPrefix(bytes.TrimLeft(frame, " \t\r\n"), []byte("{")) {
		return "", errors.New("a frame must hold one JSON object")
	}
	var head struct {
		Kind string `json:"t"`
	}
	err := json.Unmarshal(frame, &head)
	return head.Kind, err
}
