package hub

import (
	"cmp"
	"slices"
	"time"
)

const (
	// lingeringMax bounds the symbols of one venue that are held only for clients
	// that have gone, whatever its capacity. The longest idle are let go.
	lingeringMax = 10_000

	absenteesMax = 8 // remembered for one symbol; the earliest is forgotten
)

// absentee is a client or an edge that held a symbol when it went away. The
// symbol stays recorded for it, whatever others do with it meanwhile.
type absentee struct {
	name  string
	until time.Time
}

// leave releases all that a connection held. Its symbols linger, in case the
// strategy is only restarting.
func (h *Hub) leave(c *client) {
	until := time.Now().Add(h.opts.Linger)
	for s := range h.heldBy(c) {
		c.release(s, anyOwner, allTopics)
		if !c.conn.Transient() {
			h.lingerUntil(s, c.conn.Name(), until)
		}
		s.settle()
	}
	h.leaveChains(c, "", anyOwner)
	h.changes += c.changes
	h.seated[c.seat] = nil
	h.forgetEndedMarkers()
	h.limitLingering()
}

// lingerUntil keeps s for the named client or edge. The caller settles s.
func (h *Hub) lingerUntil(s *symbol, name string, until time.Time) {
	if h.opts.Linger <= 0 {
		return
	}
	i := len(s.absentees)
	for i > 0 && s.absentees[i-1].until.After(until) {
		i--
	}
	s.absentees = slices.Insert(s.absentees, i, absentee{name: name, until: until})
	h.changes++
	if len(s.absentees) > absenteesMax {
		s.absentees = slices.Delete(s.absentees, 0, 1)
	}
	h.endLingeringBy(until)
}

// returned ends the wait for one absentee of the given name, so that it can let
// go of s for good.
func (s *symbol) returned(name string) {
	if i := slices.IndexFunc(s.absentees, func(a absentee) bool { return a.name == name }); i >= 0 {
		s.absentees = slices.Delete(s.absentees, i, i+1)
	}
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
	for _, v := range h.upstreams {
		for _, s := range v.symbols {
			if len(s.absentees) == 0 {
				continue
			}
			s.absentees = slices.DeleteFunc(s.absentees, func(a absentee) bool { return !a.until.After(now) })
			if len(s.absentees) > 0 {
				h.endLingeringBy(s.absentees[0].until)
			}
			s.settle()
		}
	}
}

// limitLingering leaves alone what lingers on edges, which have the same limit.
func (h *Hub) limitLingering() {
	for _, v := range h.upstreams {
		if len(v.symbols) <= lingeringMax {
			continue
		}
		idle := v.lingering(func(s *symbol) bool { return len(s.leases) == 0 })
		for _, s := range idle[:max(len(idle)-lingeringMax, 0)] {
			s.giveWay()
		}
	}
}

// lingering lists the lingering symbols that match, the longest idle first.
func (v *upstream) lingering(match func(*symbol) bool) (list []*symbol) {
	for _, s := range v.symbols {
		if s.wanted.Lingering && s.roller == nil && match(s) {
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b *symbol) int {
		return cmp.Or(a.idleSince.Compare(b.idleSince), cmp.Compare(a.name, b.name))
	})
	return list
}

// giveWay releases a lingering symbol. An edge on which it lingers finds out
// when its next renewal is refused.
func (s *symbol) giveWay() {
	s.absentees = nil
	s.leases = nil
	for r := range s.rollers() {
		r.symbol.giveWay()
	}
	s.settle()
}

// room finds capacity for the symbols of one request.
type room struct {
	freeOnly bool                    // the request is itself for lingering, so nothing gives way to it
	keep     map[*symbol]bool        // lingering, but asked for again
	spare    map[*upstream][]*symbol // the other lingering ones; listed when first needed
}

// find reports whether v can take n more topics, giving up lingering symbols if
// that makes it so.
func (r *room) find(v *upstream, n int) bool {
	short := v.topics + n - v.Capacity
	if v.Capacity == 0 || short <= 0 {
		return true
	}
	if r.freeOnly {
		return false
	}
	if _, listed := r.spare[v]; !listed {
		r.spare[v] = v.lingering(func(s *symbol) bool { return !r.keep[s] })
	}
	spare := r.spare[v]
	if len(spare) < short {
		return false
	}
	for _, s := range spare[:short] {
		s.giveWay()
	}
	r.spare[v] = spare[short:]
	return true
}
