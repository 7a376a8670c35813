package hub

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	clientSymbolsShown = 1000 // keeps the stats within a frame however much clients hold
	peekMax            = 500
)

// Describe implements server.Handler.
func (h *Hub) Describe(stats *wire.Stats) {
	stats.Simulated = stats.Simulated || h.knownOrigin() == server.Simulated
	if h.opts.Recorder != nil {
		stats.Recorder = h.opts.Recorder()
	}
	for _, v := range h.upstreams {
		counters := v.Source.Stats()
		overflow := v.inbox.overflow()
		h.locked(func() { stats.Venues = append(stats.Venues, v.describe(counters, overflow)...) })
	}
	for i := range stats.Clients {
		h.locked(func() {
			for c := range h.clients() {
				if c.conn.ID() == stats.Clients[i].ID {
					h.describeClient(c, &stats.Clients[i])
				}
			}
		})
	}
}

// peek lets a dashboard show quotes and yet take no capacity from strategies.
func (h *Hub) peek(conn *server.Conn, r *wire.Peek) {
	if len(r.Symbols) > peekMax {
		conn.Fail(r.ID, fmt.Errorf("%d symbols in one peek, and the limit is %d", len(r.Symbols), peekMax))
		return
	}
	list := h.candidates(r.Symbols)
	var quotes []*market.Quote
	h.locked(func() {
		for _, c := range list {
			if c.refusal != nil {
				continue
			}
			if quote := c.upstream.quoteOf(c.name, c.upstream.symbols[c.name]); quote != nil {
				quotes = append(quotes, new(*quote))
			}
		}
	})
	if conn.CheckOrigin(h.knownOrigin()) {
		conn.SendFrames(wire.AppendSnapshot(nil, r.ID, quotes, nil, h.now()), 1)
	}
}

// quoteOf returns the latest quote of a symbol, or nil. held is nil if nobody holds it.
func (v *upstream) quoteOf(name market.Symbol, held *symbol) *market.Quote {
	if v.Quote != nil {
		source := name
		if held != nil && held.roller != nil {
			source = held.roller.present.Contract
		}
		if quote, known := v.Quote(source); known {
			quote.Symbol = name
			return new(quote)
		}
	} else if held != nil && held.quote.Symbol != "" {
		return &held.quote
	}
	return nil
}

// describe gives the counts that belong to the whole market to its first venue.
func (v *upstream) describe(counters []feed.Stats, overflow uint64) (all []wire.VenueStats) {
	if v.names == nil {
		v.names = slices.Sorted(maps.Keys(v.symbols))
	}
	for i, status := range v.statuses {
		var own feed.Stats
		if j := slices.IndexFunc(counters, func(c feed.Stats) bool { return c.Venue == status.Venue }); j >= 0 {
			own = counters[j]
		}
		stats := wire.VenueStats{
			Status: wireStatus(status), Market: v.Name, Symbols: v.names, Topics: v.topics, Capacity: v.Capacity,
			Ticks: own.Ticks, LateTicks: own.LateTicks, LastTick: own.LastTick, Reconnects: own.Reconnects,
			SetAside: own.SetAside, Warnings: own.Warnings, Overflow: own.Missed,
			Disagree: own.Disagree, Failovers: own.Failovers, Displaced: own.Displaced, LoginDue: own.LoginDue,
		}
		if len(v.statuses) > 1 {
			stats.Symbols = own.Feeds
			stats.Standby = own.Standby
			stats.Topics = own.Topics
			stats.Capacity = own.Capacity
		}
		if i == 0 {
			stats.Gaps = maps.Clone(v.gaps)
			stats.Overflow += overflow
			stats.Unfed = own.Unfed
		}
		for _, q := range own.Quota {
			stats.Quota = append(stats.Quota, wire.Quota(q))
		}
		for _, name := range stats.Symbols {
			if s := v.symbols[name]; s != nil && s.wanted.Lingering {
				stats.Lingering++
			}
		}
		all = append(all, stats)
	}
	return all
}

func (h *Hub) describeClient(c *client, stats *wire.ClientStats) {
	if c.names == nil {
		for s := range h.heldBy(c) {
			c.names = append(c.names, s.name)
		}
		slices.Sort(c.names)
		c.names = slices.Clone(c.names[:min(len(c.names), clientSymbolsShown)])
	}
	stats.SymbolCount = c.symbols
	stats.Symbols = c.names
	for _, name := range h.chainsOf(c) {
		if i, listed := slices.BinarySearch(stats.Symbols, name); !listed {
			stats.SymbolCount++
			stats.Symbols = slices.Insert(slices.Clone(stats.Symbols), i, name)
		}
	}
}
