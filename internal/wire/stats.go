package wire

import "github.com/tickmux/tickmux/market"

// Stats answers a StatsRequest. Counters run from the gateway's start.
type Stats struct {
	ID          int64             `json:"id"`
	Server      string            `json:"server"`
	Now         market.Time       `json:"now"`
	Started     market.Time       `json:"started"`
	Venues      []VenueStats      `json:"venues"`
	Clients     []ClientStats     `json:"clients"`
	Disconnects []Disconnect      `json:"disconnects"` // the latest first
	Cuts        map[string]uint64 `json:"cuts"`        // connections that the gateway ended or refused, by code
	QueueLimit  int               `json:"queue_frames"`
	Recorder    *RecorderStats    `json:"recorder,omitzero"`
}

// VenueStats describes one upstream.
type VenueStats struct {
	Status     `json:",inline"`
	Symbols    []market.Symbol   `json:"symbols"` // held, lingering ones included
	Lingering  int               `json:"lingering"`
	Topics     int               `json:"topics"`
	Capacity   int               `json:"capacity,omitzero"` // in topics
	Ticks      uint64            `json:"ticks"`
	LateTicks  uint64            `json:"late_ticks"`
	LastTick   market.Time       `json:"last_tick,omitzero"`
	Reconnects uint64            `json:"reconnects"`
	Gaps       map[string]uint64 `json:"gaps"`     // in the 1-second series, by reason
	Overflow   uint64            `json:"overflow"` // messages dropped from a full inbox, or lost on the way to an edge
	Quota      []Quota           `json:"quota"`
}

// Quota is what is left of one limit on REST calls.
type Quota struct {
	Per   string `json:"per"`
	Limit int    `json:"limit"`
	Left  int    `json:"left"`
}

// ClientStats describes one connection.
type ClientStats struct {
	ID           uint64          `json:"id"`
	Name         string          `json:"name"`
	Since        market.Time     `json:"since"`
	SymbolCount  int             `json:"symbol_count"`
	Symbols      []market.Symbol `json:"symbols"` // the first 1,000
	Backlog      int             `json:"backlog"` // frames
	BacklogBytes int             `json:"backlog_bytes"`
}

// Disconnect records the end of a connection.
type Disconnect struct {
	Name   string      `json:"name"`
	At     market.Time `json:"at"`
	Code   string      `json:"code"` // of the Bye, or "closed" if the client left
	Reason string      `json:"reason"`
}

// RecorderStats describes the recording.
type RecorderStats struct {
	Error   string   `json:"error,omitzero"`
	LagMS   int64    `json:"lag_ms"`
	Dropped uint64   `json:"dropped"`
	Damaged []string `json:"damaged,omitempty"` // files set aside
}
