package gemini

import (
	"context"
	"time"
)

// Session makes the requests that concern one connection. Like all requests,
// they wait for a connection's first dial, fail at once with ErrDisconnected
// during a reconnect, and are never repeated.
type Session struct {
	s *session
}

// Public returns the session that public streams share.
func (c *Client) Public() Session { return Session{c.public} }

// Private returns the authenticated session.
func (c *Client) Private() Session { return Session{c.private} }

// Ping makes a round trip. It is also the way to connect ahead of need.
func (s Session) Ping(ctx context.Context) error {
	return s.s.call(ctx, TrafficControl, "ping", nil, nil)
}

// Time returns the exchange's clock.
func (s Session) Time(ctx context.Context) (now time.Time, err error) {
	err = s.s.call(ctx, TrafficControl, "time", nil, func(reply *fields) {
		result := reply.child("result")
		result.require("serverTime")
		now = result.millis("serverTime")
	})
	return now, err
}

// Subscriptions returns the stream names that the exchange holds for the connection.
func (s Session) Subscriptions(ctx context.Context) (names []string, err error) {
	err = s.s.call(ctx, TrafficControl, "LIST_SUBSCRIPTIONS", nil, func(reply *fields) {
		names = get[[]string](reply, "result")
	})
	return names, err
}

// ConnInfo is what the exchange says about a connection.
type ConnInfo struct {
	RateLimits []RateLimit
}

// RateLimit allows Limit of something in each Intervals x Interval.
type RateLimit struct {
	Type        string // "REQUEST_WEIGHT", "ORDERS" or "CONNECTION_ATTEMPTS"
	Interval    string // "SECOND", "MINUTE" or "DAY"
	Intervals   int64
	Limit, Used int64
}

// ConnInfo returns the connection's rate limits and how much of each is used.
func (s Session) ConnInfo(ctx context.Context) (info ConnInfo, err error) {
	err = s.s.call(ctx, TrafficControl, "conninfo", nil, func(reply *fields) {
		if !reply.has("rateLimits") { // seen beside the result, though a result is the usual place
			reply = reply.child("result")
		}
		info.RateLimits = rows(reply, "rateLimits", func(f *fields) RateLimit {
			return RateLimit{
				Type: f.text("rateLimitType"), Interval: f.text("interval"), Intervals: f.int("intervalNum"),
				Limit: f.int("limit"), Used: f.int("count"),
			}
		})
	})
	return info, err
}

// maxSnapshotLevels is the most that the exchange gives in one reply.
const maxSnapshotLevels = 5000

// DepthSnapshot asks once for the best levels of symbol: 1 to 5,000 a side, or
// 0 for the exchange's default of 100.
func (c *Client) DepthSnapshot(ctx context.Context, symbol string, levels int) (depth Depth, err error) {
	symbol, err = cleanSymbol(symbol)
	if err != nil {
		return Depth{}, err
	}
	if levels < 0 || levels > maxSnapshotLevels {
		return Depth{}, errorf(ErrInvalid, "levels is %d; use 0 to %d", levels, maxSnapshotLevels)
	}
	params := struct {
		Symbol string `json:"symbol"`
		Limit  int    `json:"limit,omitzero"`
	}{symbol, levels}
	err = c.public.call(ctx, TrafficControl, "depth", params, func(reply *fields) {
		depth = readDepth(reply.child("result"))
		depth.Symbol = symbol
	})
	return depth, err
}
