package hub

import (
	"fmt"
	"maps"
	"slices"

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
	if h.opts.Recorder != nil {
		stats.Recorder = h.opts.Recorder()
	}
	for _, v := range h.venues {
		counters := v.Source.Stats()
		described := wire.VenueStats{
			Capacity: v.Capacity, Overflow: v.inbox.overflow() + counters.Missed,
			Ticks: counters.Ticks, LateTicks: counters.LateTicks, LastTick: counters.LastTick, Reconnects: counters.Reconnects,
			SetAside: counters.SetAside, Warnings: counters.Warnings,
		}
		for _, q := range counters.Quota {
			described.Quota = append(described.Quota, wire.Quota(q))
		}
		h.locked(func() { v.describe(&described) })
		stats.Venues = append(stats.Venues, described)
	}
	for i := range stats.Clients {
		h.locked(func() {
			if c := h.clients[stats.Clients[i].ID]; c != nil {
				h.describeClient(c, &stats.Clients[i])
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
			if s := c.venue.symbols[c.name]; s != nil && s.quote.Symbol != "" {
				quotes = append(quotes, new(s.quote))
			}
		}
	})
	if conn.CheckOrigin(h.knownOrigin()) {
		conn.SendFrames(wire.AppendSnapshot(nil, r.ID, quotes, nil), 1)
	}
}

func (v *venue) describe(stats *wire.VenueStats) {
	if v.names == nil {
		v.names = slices.Sorted(maps.Keys(v.symbols))
	}
	stats.Status = v.wireStatus()
	stats.Symbols = v.names
	stats.Topics = v.topics
	stats.Gaps = maps.Clone(v.gaps)
	for _, s := range v.symbols {
		if s.wanted.Lingering {
			stats.Lingering++
		}
	}
}

func (h *Hub) describeClient(c *client, stats *wire.ClientStats) {
	if c.names == nil {
		for s := range h.symbolsOf(c) {
			c.names = append(c.names, s.name)
		}
		slices.Sort(c.names)
		c.names = slices.Clone(c.names[:min(len(c.names), clientSymbolsShown)])
	}
	stats.SymbolCount = c.symbols
	stats.Symbols = c.names
}
