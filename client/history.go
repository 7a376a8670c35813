package client

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// History returns the last sub.History closed bars of each symbol and timeframe,
// series by series and oldest first. Only sub's Symbols, timeframes and Session
// matter besides. It waits for the gateway until ctx ends, and any rejection fails it.
// If a past could not be fetched, the bars that there are come with a *RejectedError.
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
	var failures []error
	for e, err := range c.Stream(ctx, Subscription{
		Symbols: sub.Symbols, Channels: Bars, Timeframe: sub.Timeframe, Timeframes: sub.Timeframes, History: sub.History, Session: sub.Session,
	}) {
		if err != nil {
			return nil, err
		}
		if e.Kind == KindLive {
			for _, symbol := range slices.Sorted(maps.Keys(e.Failed)) {
				failures = append(failures, &RejectedError{Symbol: string(symbol), Code: "unavailable", Reason: e.Failed[symbol]})
			}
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
		symbol, _ := symbolOf(text) // the stream has checked it
		for _, tf := range timeframes {
			key := name{symbol: symbol, timeframe: tf}
			surplus := max(len(series[key])-sub.History, 0) // closed while the rest were being sent
			bars = append(bars, series[key][surplus:]...)
			delete(series, key)
		}
	}
	return bars, errors.Join(failures...)
}
