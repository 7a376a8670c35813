package cluster

import (
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/market"
)

// Gateways exchange these. Every key is in a tag, or is a field of the public
// package market, and testdata has each message with all of its keys.

// request is what an edge asks of a market of the source. One pointer is set.
type request struct {
	Market   string         `json:"Market"`
	Lease    *leaseRequest  `json:"Lease,omitzero"`
	Past     *pastRequest   `json:"Past,omitzero"`
	Absences *spanRequest   `json:"Absences,omitzero"`
	Days     *spanRequest   `json:"Days,omitzero"`
	Lookup   *market.Symbol `json:"Lookup,omitzero"`
	Search   *searchRequest `json:"Search,omitzero"`

	Check       *market.Symbol      `json:"Check,omitzero"`
	Between     *pastRequest        `json:"Between,omitzero"`
	Instruments *instrumentsRequest `json:"Instruments,omitzero"`
	Stretches   *market.Symbol      `json:"Stretches,omitzero"`
}

// instrumentsRequest is for a page of what hub.Catalog gives.
type instrumentsRequest struct {
	Symbol market.Symbol     `json:"Symbol"`
	Needed []instrument.Kind `json:"Needed,omitempty"`
	Skip   int               `json:"Skip,omitzero"` // how many the edge has already
}

type leaseRequest struct {
	Edge   string      `json:"Edge"`
	Claims []hub.Claim `json:"Claims"`
}

// pastRequest is for a page of the entries that end after After: of the whole
// recording or, if Last is set, of that much history.
type pastRequest struct {
	Symbol    market.Symbol      `json:"Symbol"`
	Timeframe market.Timeframe   `json:"Timeframe"`
	After     market.Time        `json:"After"`
	Last      int                `json:"Last"`
	Session   bool               `json:"Session,omitzero"` // Last counts only session bars
	Until     market.Time        `json:"Until,omitzero"`   // where Last or a span ends, if not at the present
	Also      []market.Timeframe `json:"Also,omitempty"`   // as in series.Recent
}

// spanRequest is for a page of what reaches into (After, Until].
type spanRequest struct {
	Symbol market.Symbol `json:"Symbol"`
	After  market.Time   `json:"After"`
	Until  market.Time   `json:"Until"`
}

type searchRequest struct {
	Query string `json:"Query"`
	Limit int    `json:"Limit"`
}

// message is what is published: on a symbol's subject or, with Report, on its market's.
type message struct {
	stamp
	hub.Mirrored
	Report *report `json:"Report,omitzero"`
}

// report is a part of a hub.Report. Only the last part has the Horizon and the Hours.
type report struct {
	Symbols []hub.Standing `json:"Symbols"`
	Early   bool           `json:"Early,omitzero"` // the symbols have just got ahead of the horizon
	Horizon market.Time    `json:"Horizon,omitzero"`
	Hours   []marketDays   `json:"Hours,omitempty"`
}

type marketDays struct {
	Market calendar.Market `json:"Market"`
	Days   []day           `json:"Days"`
}

// day is what markers need of a calendar.Day.
type day struct {
	Start      market.Time `json:"Start"`
	Open       market.Time `json:"Open"`
	Close      market.Time `json:"Close"`
	End        market.Time `json:"End"`
	BreakStart market.Time `json:"BreakStart,omitzero"`
	BreakEnd   market.Time `json:"BreakEnd,omitzero"`
	Closed     bool        `json:"Closed,omitzero"`
}

func dayOf(d calendar.Day) day {
	return day{Start: d.Start, Open: d.Open, Close: d.Close, End: d.End, BreakStart: d.BreakStart, BreakEnd: d.BreakEnd, Closed: d.Closed}
}

func (d day) ofCalendar() calendar.Day {
	return calendar.Day{Start: d.Start, Open: d.Open, Close: d.Close, End: d.End, BreakStart: d.BreakStart, BreakEnd: d.BreakEnd, Closed: d.Closed}
}

type reply struct {
	stamp
	Refusal *feed.Refusal `json:"Refusal,omitzero"`

	Leased   hub.Leased    `json:"Leased,omitzero"`
	Statuses []feed.Status `json:"Statuses,omitzero"`
	Stats    []feed.Stats  `json:"Counters,omitzero"`

	Entries  []series.Entry   `json:"Entries,omitzero"`
	Absences []series.Absence `json:"Absences,omitzero"`
	Days     []day            `json:"Days,omitzero"`
	More     bool             `json:"More"`
	Short    bool             `json:"Short"`

	Found []feed.Instrument `json:"Found,omitzero"`
	Hours calendar.Market   `json:"Hours,omitzero"` // of the symbol that was looked up

	Instruments instrument.List      `json:"Instruments,omitzero"`
	Stretches   []instrument.Stretch `json:"Stretches,omitzero"`
}

// stamp is on everything that a source sends.
type stamp struct {
	Sent      market.Time `json:"Sent,omitzero"` // on the source's steady clock
	Simulated bool        `json:"Simulated,omitzero"`
}
