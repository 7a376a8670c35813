package hub

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/internal/wire"
	"github.com/tickmux/tickmux/market"
)

// lease is the hold of an edge, a gateway on another machine, on one symbol.
type lease struct {
	channels feed.Channels
	renewed  time.Time
}

// Claim asks for a lease, renews it or, with no channels, gives it up.
type Claim struct {
	feed.Interest

	// Seen is the message as of which the edge has the quote and book, or 0.
	// Unless that is the latest, they are mirrored again.
	Seen uint64 `json:",omitzero"`
}

// Leased answers a list of claims.
type Leased struct {
	Ends     map[market.Symbol]series.Ends
	Rejected []wire.Rejection
}

// Mirrored is one message of a leased symbol. One of its pointers is set, except
// that a State has the latest quote and book, where there are any.
type Mirrored struct {
	Symbol   market.Symbol
	Sequence uint64
	State    bool `json:",omitzero"`

	Entry    *series.Entry `json:",omitzero"`
	Previous market.Time   `json:",omitzero"` // the end of the entry before it
	Quote    *market.Quote `json:",omitzero"`
	Trade    *market.Trade `json:",omitzero"`
	Book     *market.Book  `json:",omitzero"`
	Loss     *feed.Loss    `json:",omitzero"`
}

// Lease applies an edge's claims. A symbol is held while any client or edge
// wants it, so the venue sees one subscription however many machines do.
func (h *Hub) Lease(ctx context.Context, edge string, claims []Claim) Leased {
	groups, seen := map[feed.Channels][]string{}, map[market.Symbol]uint64{}
	for _, c := range claims {
		groups[c.Channels], seen[c.Symbol] = append(groups[c.Channels], string(c.Symbol)), c.Seen
	}
	h.locked(func() {
		for _, c := range h.candidates(groups[0]) {
			if c.refusal == nil && c.venue.symbols[c.name] != nil {
				delete(c.symbol().leases, edge)
				c.symbol().settle()
			}
		}
	})
	delete(groups, 0)
	result := Leased{Ends: map[market.Symbol]series.Ends{}}
	for _, asked := range slices.Sorted(maps.Keys(groups)) {
		list := h.candidates(groups[asked])
		h.whenKnown(ctx, list, func() {
			result.Rejected = append(result.Rejected, h.admit(list, topicsOf(asked), func(g grant) {
				h.lease(g, edge, seen[g.name])
				result.Ends[g.name] = g.ends
			})...)
		})
	}
	return result
}

func (h *Hub) lease(g grant, edge string, seen uint64) {
	if g.leases == nil {
		g.leases = map[string]lease{}
	}
	old, renewal := g.leases[edge]
	if !renewal {
		g.lingerers = max(g.lingerers-1, 0)
	}
	g.leases[edge] = lease{g.topics.sourceChannels(), time.Now()}
	if seen == g.mirrored && old.channels == g.leases[edge].channels {
		return
	}
	state := Mirrored{State: true}
	if g.quote.Symbol != "" {
		state.Quote = new(g.quote)
	}
	if g.book.Symbol != "" {
		state.Book = new(g.book)
	}
	h.mirror(g.symbol, state)
}

// ExpireLeases treats an edge that has not renewed for the given time like a
// dropped connection.
func (h *Hub) ExpireLeases(life time.Duration) {
	h.locked(func() {
		now := time.Now()
		for _, v := range h.venues {
			for _, s := range v.symbols {
				for edge, l := range s.leases {
					if now.Sub(l.renewed) >= life {
						delete(s.leases, edge)
						h.linger(s, now)
					}
				}
			}
		}
	})
}

func (h *Hub) dropLeases(s *symbol, lost feed.Channels, why feed.Refusal) {
	if len(s.leases) > 0 {
		h.mirror(s, Mirrored{Loss: &feed.Loss{Symbol: s.name, Channels: lost, Why: why}})
	}
	if lost&baseChannels != 0 {
		s.leases = nil
	}
	for edge, l := range s.leases {
		s.leases[edge] = lease{l.channels &^ lost, l.renewed}
	}
}

func (h *Hub) mirror(s *symbol, m Mirrored) {
	s.mirrored++
	m.Symbol, m.Sequence = s.name, s.mirrored
	h.opts.Mirror(m)
}

// Status returns the state of the named venue.
func (h *Hub) Status(name string) (status feed.Status) {
	h.locked(func() {
		for _, v := range h.venues {
			if v.Name == name {
				status = v.status
			}
		}
	})
	return status
}
