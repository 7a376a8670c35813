package hub

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// deadlineSteps is how many times in one lingering a connected client's deadline
// moves, so that its Absentee seldom changes.
const deadlineSteps = 24

// Absentee is a client that has gone, and the symbols that stay recorded for it.
type Absentee struct {
	Name    string          `json:"name"`
	Until   market.Time     `json:"until"`
	Symbols []market.Symbol `json:"symbols"`
}

// Revision differs from an earlier one if Absentees has changed in a way that is worth saving.
type Revision struct {
	changes  uint64
	deadline market.Time
}

// Revision costs far less than Absentees.
func (h *Hub) Revision() (r Revision) {
	h.locked(func() {
		r.changes = h.changes
		for c := range h.clients() {
			r.changes += c.changes
			if c.symbols > 0 {
				r.deadline = h.deadline()
			}
		}
	})
	return r
}

// deadline is about when the symbols of a client that left now would stop lingering.
func (h *Hub) deadline() market.Time {
	return market.TimeOf(time.Now().Truncate(h.opts.Linger / deadlineSteps).Add(h.opts.Linger))
}

// Absentees returns what would linger if every client left now, for the next
// run's Options.Absentees.
func (h *Hub) Absentees() (all []Absentee) {
	if h.opts.Linger <= 0 {
		return nil
	}
	symbols := map[absentee][]market.Symbol{}
	var clients []*client
	h.locked(func() {
		all = slices.Clone(h.unrestored)
		clients = slices.Collect(h.clients())
		for _, v := range h.upstreams {
			for _, s := range v.symbols {
				for _, a := range s.absentees {
					symbols[a] = append(symbols[a], s.name)
				}
			}
		}
	})
	holders := map[*symbol]int{}
	for _, c := range clients {
		if c.conn.Transient() {
			continue
		}
		var held []market.Symbol
		h.locked(func() {
			for s := range h.heldBy(c) {
				if holders[s] < absenteesMax {
					holders[s]++
					held = append(held, s.name)
				}
			}
		})
		if len(held) > 0 {
			slices.Sort(held)
			all = append(all, Absentee{Name: c.conn.Name(), Until: h.deadline(), Symbols: held})
		}
	}
	for a, names := range symbols {
		slices.Sort(names)
		all = append(all, Absentee{Name: a.name, Until: market.TimeOf(a.until), Symbols: names})
	}
	slices.SortFunc(all, func(a, b Absentee) int {
		return cmp.Or(cmp.Compare(a.Until, b.Until), cmp.Compare(a.Name, b.Name), slices.Compare(a.Symbols, b.Symbols))
	})
	return all
}

// restoreAbsentees has the symbols of an earlier run linger again. It keeps
// trying those that cannot be looked up yet.
func (h *Hub) restoreAbsentees(ctx context.Context) {
	for {
		var left []Absentee
		for _, a := range h.unrestored {
			a.Until = min(a.Until, market.TimeOf(time.Now().Add(h.opts.Linger)))
			a.Symbols = h.restore(ctx, a)
			if len(a.Symbols) > 0 {
				left = append(left, a)
			}
		}
		if ctx.Err() != nil {
			return
		}
		h.locked(func() { h.unrestored = left })
		if len(left) == 0 {
			return
		}
		select {
		case <-time.After(pinRetry):
		case <-ctx.Done():
		}
	}
}

// restore returns the symbols that are worth trying again.
func (h *Hub) restore(ctx context.Context, a Absentee) (unavailable []market.Symbol) {
	until := a.Until.UTC()
	if !until.After(time.Now()) {
		return nil
	}
	list := h.candidates(textsOf(a.Symbols))
	var rejected []wire.Rejection
	h.whenKnown(ctx, list, func() {
		rejected = h.admit(list, demand{topics: 1 << market.Second1, lingering: true}, func(g grant) {
			if !h.heldByName(g.symbol, a.Name) {
				h.lingerUntil(g.symbol, a.Name, until)
			}
		})
		h.limitLingering()
	})
	for _, r := range rejected {
		if feed.Code(r.Code) == feed.Unavailable {
			unavailable = append(unavailable, market.Symbol(r.Symbol))
		}
	}
	return unavailable
}

func (h *Hub) heldByName(s *symbol, name string) bool {
	return slices.ContainsFunc(h.seated, func(c *client) bool { return c != nil && c.conn.Name() == name && c.holds(s) })
}

func textsOf(symbols []market.Symbol) (texts []string) {
	for _, name := range symbols {
		texts = append(texts, string(name))
	}
	return texts
}
