package client

import (
	"context"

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

	// SearchResults holds Results, best first, and Warnings about venues that
	// could not be searched.
	SearchResults = wire.SearchResults

	// Match is a Symbol that was found, with its Description.
	Match = wire.Match
)

// Stats returns what `tickmux status` shows. Unlike a stream, it fails if the
// next attempt to connect does, or if the connection ends before the answer.
func (c *Client) Stats(ctx context.Context) (Stats, error) {
	return query[Stats](ctx, c, func(id int64) wire.Message { return wire.StatsRequest{ID: id} })
}

// Search finds instruments by part of their symbol or name. It fails as Stats does.
func (c *Client) Search(ctx context.Context, text string) (SearchResults, error) {
	return query[SearchResults](ctx, c, func(id int64) wire.Message { return wire.SearchRequest{ID: id, Query: text} })
}

// History returns the last sub.History closed bars of each symbol and timeframe,
// series by series and oldest first. Only sub's Symbols, timeframes and Session
// matter besides. It waits for the gateway until ctx ends, and any rejection fails it.
// In a replay it answers as of the replayed moment.
func (c *Client) History(ctx context.Context, sub Subscription) ([]market.Bar, error) {
	if sub.History == 0 {
		return nil, errorf(CodeBadRequest, "set History to the number of bars")
	}
	type name struct {
		symbol    market.Symbol
		timeframe market.Timeframe
	}
	series := map[name][]market.Bar{}
	for e, err := range c.Stream(ctx, Subscription{
		Symbols: sub.Symbols, Channels: Bars, Timeframe: sub.Timeframe, Timeframes: sub.Timeframes, History: sub.History, Session: sub.Session,
	}) {
		if err != nil {
			return nil, err
		}
		if e.Kind == KindLive {
			break
		}
		if e.Kind == KindBar {
			key := name{symbol: e.Bar.Symbol, timeframe: e.Bar.Timeframe}
			series[key] = append(series[key], e.Bar)
		}
	}
	var bars []market.Bar
	timeframes := sub.withDefaults().Timeframes
	for _, text := range sub.Symbols {
		symbol, _ := market.ParseSymbol(text) // the stream has checked it
		for _, tf := range timeframes {
			key := name{symbol: symbol, timeframe: tf}
			surplus := max(len(series[key])-sub.History, 0) // closed while the rest were being sent
			bars = append(bars, series[key][surplus:]...)
			delete(series, key)
		}
	}
	return bars, nil
}

// call is a request with one answer.
type call struct {
	unsent []byte
	answer chan answer // has room for it
}

type answer struct {
	frame []byte
	err   error
}

func query[T any](ctx context.Context, c *Client, request func(id int64) wire.Message) (result T, err error) {
	answered := make(chan answer, 1)
	c.mu.Lock()
	id := c.nextID()
	c.calls[id] = &call{unsent: wire.Frame(request(id)), answer: answered}
	if c.over != nil {
		c.failCalls(c.over)
	}
	c.room.Broadcast()
	c.wakeWriter()
	c.mu.Unlock()

	select {
	case a := <-answered:
		if a.err != nil {
			return result, a.err
		}
		return decode[T](a.frame)
	case <-ctx.Done():
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, id)
		c.wakeWriter()
		return result, ctx.Err()
	}
}

func (c *Client) appendCalls(frames []byte) []byte {
	for _, call := range c.calls {
		frames = append(frames, call.unsent...)
		call.unsent = nil
	}
	return frames
}

func (c *Client) answer(id int64, a answer) {
	if call := c.calls[id]; call != nil {
		call.answer <- a
		delete(c.calls, id)
		c.wakeWriter() // a replay may have been waiting for it
	}
}

func (c *Client) failCalls(why error) {
	for id := range c.calls {
		c.answer(id, answer{err: why})
	}
}
