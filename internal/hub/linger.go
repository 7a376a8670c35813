package hub

import (
	"cmp"
	"slices"
	"time"
)

// leave releases all that a dropped connection held. Its symbols linger, and so
// stay recorded, in case the strategy is only restarting.
func (h *Hub) leave(c *client) {
	now := time.Now()
	for s := range h.symbolsOf(c) {
		s.release(c, allTopics)
		h.linger(s, now)
	}
	h.seated[c.seat] = nil
}

func (h *Hub) linger(s *symbol, now time.Time) {
	if h.opts.Linger > 0 {
		s.lingerers, s.lingerUntil = s.lingerers+1, now.Add(h.opts.Linger)
		h.endLingeringBy(s.lingerUntil)
	}
	s.settle()
}

func (h *Hub) endLingeringBy(due time.Time) {
	if h.lingerDue.IsZero() || due.Before(h.lingerDue) {
		h.lingerDue = due
		h.lingerEnd.Reset(time.Until(due))
	}
}

func (h *Hub) endLingering() {
	now := time.Now()
	h.lingerDue = time.Time{}
	for _, v := range h.venues {
		for _, s := range v.symbols {
			switch {
			case s.lingerers == 0:
			case s.lingerUntil.After(now):
				h.endLingeringBy(s.lingerUntil)
			default:
				s.lingerers = 0
				s.settle()
			}
		}
	}
}

// room finds capacity for the symbols of one request.
type room struct {
	keep  map[*symbol]bool     // lingering, but asked for again
	spare map[*venue][]*symbol // the other lingering ones, longest first; listed when first needed
}

// find reports whether v can take n more topics, giving up lingering symbols if
// that makes it so.
func (r *room) find(v *venue, n int) bool {
	short := v.topics + n - v.Capacity
	if v.Capacity == 0 || short <= 0 {
		return true
	}
	spare, listed := r.spare[v]
	if !listed {
		for _, s := range v.symbols {
			if !s.inUse() && !r.keep[s] {
				spare = append(spare, s)
			}
		}
		slices.SortFunc(spare, func(a, b *symbol) int {
			return cmp.Or(a.lingerUntil.Compare(b.lingerUntil), cmp.Compare(a.name, b.name))
		})
		r.spare[v] = spare
	}
	if len(spare) < short {
		return false
	}
	for _, s := range spare[:short] {
		s.lingerers = 0
		s.settle()
	}
	r.spare[v] = spare[short:]
	return true
}
