package wire

import "github.com/tickmux/tickmux/market"

// Package client exports the types in this file, so a field is for good.

// Stats answers a StatsRequest. Counters run from the gateway's start.
type Stats struct {
	ID          int64             `json:"id"`
	Server      string            `json:"server"` // its name and version
	Now         market.Time       `json:"now"`
	Started     market.Time       `json:"started"`
	Venues      []VenueStats      `json:"venues"`
	Clients     []ClientStats     `json:"clients"`
	Disconnects []Disconnect      `json:"disconnects"`        // the latest first
	Cuts        map[string]uint64 `json:"cuts"`               // connections that the gateway ended or refused, by code
	Simulated   bool              `json:"simulated,omitzero"` // the prices are made up
	QueueLimit  int               `json:"queue_frames"`       // the Backlog past which a client that stops reading is cut
	Recorder    *RecorderStats    `json:"recorder,omitzero"`  // nil where nothing is recorded, as in a replay
}

// VenueStats describes one upstream.
type VenueStats struct {
	Status     `json:",inline"`
	Symbols    []market.Symbol   `json:"symbols"`            // those that it feeds, lingering ones included
	Standby    []market.Symbol   `json:"standby,omitempty"`  // streamed in case the venue that feeds them fails
	Disagree   []market.Symbol   `json:"disagree,omitempty"` // among Symbols: a standby lastingly has another price or total
	Failovers  uint64            `json:"failovers"`          // symbols that moved to another venue because it failed or stalled
	Displaced  int               `json:"displaced,omitzero"` // how many of those others feed while it is still failing
	LoginDue   string            `json:"login_due,omitzero"` // what to do, if its login will not last the coming session
	Market     string            `json:"market"`             // venues of one market stand in for each other
	Unfed      int               `json:"unfed,omitzero"`     // symbols of the market that no venue feeds; given with its first venue
	Lingering  int               `json:"lingering"`          // held only for clients that have gone
	Topics     int               `json:"topics"`             // one for each symbol, and one more for its book
	Capacity   int               `json:"capacity,omitzero"`  // in topics; 0 if there is no limit
	Ticks      uint64            `json:"ticks"`
	LateTicks  uint64            `json:"late_ticks"`         // that came after their bar had closed
	SetAside   uint64            `json:"set_aside"`          // stamps, totals, ids, prices and sizes that were not believed
	LastTick   market.Time       `json:"last_tick,omitzero"` // on the gateway's clock; 0 before the first
	Reconnects uint64            `json:"reconnects"`
	Gaps       map[string]uint64 `json:"gaps"`     // in the 1-second series, by reason
	Overflow   uint64            `json:"overflow"` // messages dropped from a full inbox, or lost on the way to an edge
	Quota      []Quota           `json:"quota"`
	Warnings   []string          `json:"warnings,omitempty"` // what a person should see to, though the feed works
}

// Quota is what is left of one limit on REST calls.
type Quota struct {
	Per   string `json:"per"` // "second", "minute" or "day"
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

	// Behind is "" while it keeps up, and otherwise completes a sentence that begins with its name.
	Behind string `json:"behind,omitzero"`

	// As of the last ping of a client that reports them.
	Unread  int `json:"unread,omitzero"`  // events that its program has yet to take from its library
	Dropped int `json:"dropped,omitzero"` // events that its library has dropped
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
	Error   string   `json:"error,omitzero"`    // "" while it works
	Warning string   `json:"warning,omitzero"`  // what will stop it if nobody acts
	LagMS   int64    `json:"lag_ms"`            // how long the oldest unwritten entry has waited
	Dropped uint64   `json:"dropped"`           // entries not recorded
	Damaged []string `json:"damaged,omitempty"` // files set aside
}
