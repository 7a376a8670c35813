package client

import (
	"context"
	"errors"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// The answers to Stats and Search are the protocol's own messages, and as stable
// as it is: later releases only add fields.
type (
	// Stats describes a gateway: its Venues, Clients, Disconnects and Recorder.
	Stats = wire.Stats

	// VenueStats is a Venue's State, the Symbols held of it, its counters and its Quota.
	VenueStats = wire.VenueStats

	// Quota is how many REST calls are Left of a Limit Per second, minute or day.
	Quota = wire.Quota

	// ConnectionStats is a connected client's Name, Symbols and Backlog.
	ConnectionStats = wire.ClientStats

	// Disconnect is the Name of a client that has gone, At what time, and the Code and Reason.
	Disconnect = wire.Disconnect

	// RecorderStats is the recording's Error, if it is failing, its lag and its losses.
	RecorderStats = wire.RecorderStats

	// SearchResults holds Results, best first, More if they were cut short, and
	// Warnings about venues that could not be searched.
	SearchResults = wire.SearchResults

	// Match is a Symbol that was found, with its Description.
	Match = wire.Match
)

// Stats returns what `tickmux status` shows. Unlike a stream, it fails if the
// next attempt to connect does, or if the connection ends before the answer.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return query[Stats](ctx, c, &call{}, func(id int64) wire.Message { return wire.StatsRequest{ID: id} })
}

// Search finds instruments by part of their symbol or name. It fails as Stats does.
func (c *Client) Search(ctx context.Context, text string) (SearchResults, error) {
	return query[SearchResults](ctx, c, &call{}, func(id int64) wire.Message { return wire.SearchRequest{ID: id, Query: text} })
}

// Quote is a price that was asked for, with its Age as in Event.
type Quote struct {
	market.Quote
	Age time.Duration
}

// Quote returns the present quote of each symbol in the order asked, whether or not anyone
// holds it. For those that are refused it joins a *RejectedError each, and still returns the
// others. It fails as Stats does. In a replay it answers as of the replayed moment.
func (c *Client) Quote(ctx context.Context, symbols ...string) ([]Quote, error) {
	answer, err := query[quotesMessage](ctx, c, &call{}, func(id int64) wire.Message { return wire.QuotesRequest{ID: id, Symbols: symbols} })
	if err != nil {
		return nil, err
	}
	var quotes []Quote
	for _, m := range answer.Quotes {
		quote := Quote{Quote: market.Quote(m.quoteMessage), Age: time.Duration(m.Age) * time.Millisecond}
		if quote.Time == 0 {
			quote.Age = UnknownAge
		}
		quotes = append(quotes, quote)
	}
	var rejections []error
	for _, no := range answer.Rejected {
		rejections = append(rejections, (*RejectedError)(&no))
	}
	return quotes, errors.Join(rejections...)
}
