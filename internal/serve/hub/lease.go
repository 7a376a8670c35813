package hub

import (
	"context"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Edges takes what the hub has for gateways on other machines. Neither method may wait.
type Edges interface {
	Mirror(Mirrored)
	Report(Report)
}

// lease is the hold of an edge, a gateway on another machine, on one symbol.
type lease struct {
	channels  feed.Channels
	lingering bool // the edge holds it only for clients that have gone
	renewed   time.Time
}

// Claim asks for a lease, renews it or, with no channels, gives it up.
type Claim struct {
	Symbol    market.Symbol `json:"Symbol"`
	Channels  feed.Channels `json:"Channels"`
	Lingering bool          `json:"Lingering,omitzero"` // as in feed.Interest

	// Seen is the message as of which the edge has the quote and book, or 0.
	// Unless that is the latest, they are mirrored again.
	Seen uint64 `json:"Seen,omitzero"`
}

// Leased answers a list of claims.
type Leased struct {
	Ends     map[market.Symbol]series.Ends `json:"Ends"`
	Rejected []wire.Rejection              `json:"Rejected"`
}

// Mirrored is one message of a leased symbol. One of its pointers is set, except
// that a State has the latest quote and book, where there are any.
type Mirrored struct {
	Symbol   market.Symbol `json:"Symbol"`
	Sequence uint64        `json:"Sequence"`
	State    bool          `json:"State,omitzero"`

	Entry    *series.Entry `json:"Entry,omitzero"`
	Previous market.Time   `json:"Previous,omitzero"` // the end of the entry before it
	Quote    *market.Quote `json:"Quote,omitzero"`
	Trade    *market.Trade `json:"Trade,omitzero"`
	Book     *market.Book  `json:"Book,omitzero"`
	Loss     *feed.Loss    `json:"Loss,omitzero"`
}

// Lease applies an edge's claims in order. A symbol is held while any client or
// edge wants it, so the venue sees one subscription however many machines do.
func (h *Hub) Lease(ctx context.Context, edge string, claims []Claim) Leased {
	result := Leased{Ends: map[market.Symbol]series.Ends{}}
	for len(claims) > 0 {
		alike := 1
		for alike < len(claims) && claims[alike].demand() == claims[0].demand() {
			alike++
		}
		h.leaseAlike(ctx, edge, claims[:alike], &result)
		claims = claims[alike:]
	}
	return result
}

func (c Claim) demand() demand { return demand{topics: topicsOf(c.Channels), lingering: c.Lingering} }

// leaseAlike applies claims that differ only in their symbols.
func (h *Hub) leaseAlike(ctx context.Context, edge string, claims []Claim, result *Leased) {
	var names []string
	seen := map[market.Symbol]uint64{}
	for _, c := range claims {
		names = append(names, string(c.Symbol))
		seen[c.Symbol] = c.Seen
	}
	list := h.candidates(names)
	asked := claims[0].demand()
	if asked.topics == 0 {
		h.locked(func() { endLeases(list, edge) })
		return
	}
	h.whenKnown(ctx, list, func() {
		rejected := h.admit(list, asked, func(g grant) {
			granted := lease{channels: g.topics.sourceChannels(), lingering: asked.lingering, renewed: time.Now()}
			h.lease(g.symbol, edge, granted, seen[g.name])
			result.Ends[g.name] = g.ends
		})
		result.Rejected = append(result.Rejected, rejected...)
	})
}

func endLeases(list []*candidate, edge string) {
	for _, c := range list {
		if c.refusal == nil && c.upstream.symbols[c.name] != nil {
			s := c.upstream.symbols[c.name]
			delete(s.leases, edge)
			s.settle()
		}
	}
}

func (h *Hub) lease(s *symbol, edge string, granted lease, seen uint64) {
	if s.leases == nil {
		s.leases = map[string]lease{}
	}
	old, renewal := s.leases[edge]
	if !renewal {
		s.returned(edge)
	}
	s.leases[edge] = granted
	if seen == s.mirrored && old.channels == granted.channels {
		return
	}
	state := Mirrored{State: true}
	if s.quote.Symbol != "" {
		state.Quote = new(s.quote)
	}
	if s.book.Symbol != "" {
		state.Book = new(s.book)
	}
	h.mirror(s, state)
}

// ExpireLeases treats an edge that has not renewed for the given time like a
// dropped connection.
func (h *Hub) ExpireLeases(life time.Duration) {
	h.locked(func() {
		now := time.Now()
		for _, v := range h.upstreams {
			for _, s := range v.symbols {
				for edge, l := range s.leases {
					if now.Sub(l.renewed) >= life {
						delete(s.leases, edge)
						h.lingerUntil(s, edge, now.Add(h.opts.Linger))
						s.settle()
					}
				}
			}
		}
		h.limitLingering()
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
		l.channels &^= lost
		s.leases[edge] = l
	}
}

func (h *Hub) mirror(s *symbol, m Mirrored) {
	s.mirrored++
	m.Symbol = s.name
	m.Sequence = s.mirrored
	h.opts.Edges.Mirror(m)
}

// Statuses returns the state of each venue of the named market.
func (h *Hub) Statuses(name string) (statuses []feed.Status) {
	h.locked(func() {
		for _, v := range h.upstreams {
			if v.Name == name {
				statuses = v.statuses
			}
		}
	})
	return statuses
}
