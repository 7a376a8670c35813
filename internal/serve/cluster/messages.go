package cluster

import (
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// Gateways of different releases exchange these, so a key is for good.
// testdata has each message with every key, those of nested types included.

// request is what an edge asks of a venue of the source. One pointer is set.
type request struct {
	Venue  string         `json:"Venue"`
	Lease  *leaseRequest  `json:"Lease,omitzero"`
	Past   *pastRequest   `json:"Past,omitzero"`
	Lookup *market.Symbol `json:"Lookup,omitzero"`
	Search *searchRequest `json:"Search,omitzero"`
}

type leaseRequest struct {
	Edge   string      `json:"Edge"`
	Claims []hub.Claim `json:"Claims"`
}

// pastRequest is for a page of the entries that end after After: of the whole
// recording or, if Last is set, of that much history.
type pastRequest struct {
	Symbol    market.Symbol    `json:"Symbol"`
	Timeframe market.Timeframe `json:"Timeframe"`
	After     market.Time      `json:"After"`
	Last      int              `json:"Last"`
	Session   bool             `json:"Session,omitzero"` // Last counts only session bars
}

type searchRequest struct {
	Query string `json:"Query"`
	Limit int    `json:"Limit"`
}

// message is what is published on a symbol's subject.
type message struct {
	stamp
	hub.Mirrored
}

type reply struct {
	stamp
	Refusal *feed.Refusal `json:"Refusal,omitzero"`

	Leased   hub.Leased    `json:"Leased,omitzero"`
	Statuses []feed.Status `json:"Statuses,omitzero"`
	Stats    []feed.Stats  `json:"Counters,omitzero"`

	Entries []series.Entry `json:"Entries,omitzero"`
	More    bool           `json:"More"`
	Short   bool           `json:"Short"`

	Found []feed.Instrument `json:"Found,omitzero"`
}

// stamp is on everything that a source sends.
type stamp struct {
	Sent      market.Time `json:"Sent,omitzero"` // on the source's steady clock
	Simulated bool        `json:"Simulated,omitzero"`
}
