package hub

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/wire"
)

// clientSymbolsShown keeps the stats within a frame however much clients hold.
const clientSymbolsShown = 1000

// Describe implements server.Handler.
func (h *Hub) Describe(stats *wire.Stats) {
	if h.opts.Recorder != nil {
		stats.Recorder = h.opts.Recorder()
	}
	for _, v := range h.venues {
		counters := v.Source.Stats()
		described := wire.VenueStats{
			Capacity: v.Capacity, Overflow: v.inbox.overflow(),
			Ticks: counters.Ticks, LateTicks: counters.LateTicks, LastTick: counters.LastTick, Reconnects: counters.Reconnects,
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
				c.describe(&stats.Clients[i])
			}
		})
	}
}

func (v *venue) describe(stats *wire.VenueStats) {
	if v.names == nil {
		v.names = slices.Sorted(maps.Keys(v.symbols))
	}
	stats.Status, stats.Symbols, stats.Topics, stats.Gaps = v.wireStatus(), v.names, v.topics, maps.Clone(v.gaps)
	for _, s := range v.symbols {
		if s.lingerers > 0 && !s.inUse() {
			stats.Lingering++
		}
	}
}

func (c *client) describe(stats *wire.ClientStats) {
	if c.names == nil {
		for s := range c.held {
			c.names = append(c.names, s.name)
		}
		slices.Sort(c.names)
		c.names = slices.Clone(c.names[:min(len(c.names), clientSymbolsShown)])
	}
	stats.SymbolCount, stats.Symbols = len(c.held), c.names
}
