package hub

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	markedMax = 128 // subscriptions of one connection that have markers; more are refused

	// absencesKept is how many of a symbol's latest absences the hub has at hand,
	// for markers that are a little behind. The recording has the others.
	absencesKept = 64

	// horizonSlack is how far a horizon may be from the local clock before that is taken to be wrong.
	horizonSlack = 10 * time.Second
)

// markers tells one subscription when each interval is complete.
type markers struct {
	intervals
	client  *client
	owner   *subscription
	members map[*symbol]topics // the timeframes that it holds of each

	asked      market.Time // when, on the local clock; 0 once that is in intervals
	catchingUp bool        // its catch-up sends them for now
	slowest    *symbol     // the member that held them back at the last look
}

// setMember notes what the subscription holds of s. It does nothing if m is nil.
func (m *markers) setMember(s *symbol, held topics) {
	if m == nil {
		return
	}
	s.marked = slices.DeleteFunc(s.marked, func(other *markers) bool { return other == m })
	delete(m.members, s)
	if held&barTopics != 0 {
		s.marked = append(s.marked, m)
		m.members[s] = held & barTopics
	}
}

// startMarkers gives markers to a subscription that has just been given its holds.
func (h *Hub) startMarkers(c *client, owner *subscription, granted []grant, sessionOnly bool) {
	m := &markers{intervals: intervals{sessionOnly: sessionOnly}, client: c, owner: owner, members: map[*symbol]topics{}, asked: h.now()}
	owner.markers = m
	for s := range h.heldBy(c) {
		holds := c.holdsOn(s)
		if i := slices.IndexFunc(holds, func(h hold) bool { return h.owner == owner }); i >= 0 {
			m.setMember(s, holds[i].topics)
		}
	}
	for _, g := range granted {
		for tf, end := range g.ends {
			m.timeframes[tf].skipThrough = max(m.timeframes[tf].skipThrough, end)
		}
	}
	h.forgetEndedMarkers()
	h.marked = append(h.marked, m)
	m.watch()
}

func (h *Hub) forgetEndedMarkers() {
	h.marked = slices.DeleteFunc(h.marked, func(m *markers) bool { return m.owner.symbols == 0 })
}

func (c *client) countMarked() (n int) {
	for _, s := range c.subscriptions {
		if s.markers != nil {
			n++
		}
	}
	return n
}

// watch is what markers need to know of their symbols at one moment.
type watch struct {
	timeframes topics
	hours      []Hours

	// The earliest of their markets' horizons, and the time through which all
	// of them are complete or absent. Both are 0 until each has been reported on.
	horizon, complete market.Time
	slowest           *symbol // one that is complete no further
}

func watchOf(members map[*symbol]topics) *watch {
	if len(members) == 0 {
		return &watch{}
	}
	w := &watch{horizon: never, complete: never}
	for s, timeframes := range members {
		w.timeframes |= timeframes
		if s.hours != nil && !slices.Contains(w.hours, s.hours) {
			w.hours = append(w.hours, s.hours)
		}
		horizon, complete := s.progress()
		w.horizon = min(w.horizon, horizon)
		if complete < w.complete {
			w.complete = complete
			w.slowest = s
		}
	}
	return w
}

// watch looks at the members. With their first horizon, it settles where quiet
// intervals begin to be marked: at the request, unless the local clock is wrong.
func (m *markers) watch() *watch {
	w := watchOf(m.members)
	m.slowest = w.slowest
	if m.asked == 0 || w.horizon == 0 {
		return w
	}
	for tf := range m.timeframes {
		m.timeframes[tf].quietAfter = max(m.asked, w.horizon.Add(-horizonSlack))
	}
	m.rewindTo(w.horizon.Add(horizonSlack))
	m.asked = 0
	return w
}

// progress returns the horizon of the symbol's market and how far the symbol is
// complete or absent, or zeros if the source has not reported since it was wanted.
func (s *symbol) progress() (horizon, complete market.Time) {
	if s.roller != nil {
		return s.roller.progress()
	}
	v := s.upstream
	if v.reports < s.firstReport {
		return 0, 0
	}
	complete = v.horizon
	if through, waiting := v.waiting[s.name]; waiting {
		complete = min(through, complete)
	}
	return v.horizon, max(complete, s.ahead)
}

// advance takes in a source's progress, and sends the markers that it makes due.
func (h *Hub) advance(v *upstream, p *series.Progress) {
	h.forgetEndedMarkers()
	if p.Horizon != 0 {
		h.setHorizon(v, p)
	}
	for _, a := range p.Absences {
		if s := v.symbols[a.Symbol]; s != nil {
			s.noteAbsence(a)
			for r := range s.rollers() {
				r.noteAbsence(a)
			}
		}
	}
	for _, ahead := range p.Ahead {
		if s := v.symbols[ahead.Symbol]; s != nil {
			s.ahead = ahead.Through
		}
	}
	for _, r := range h.rollers {
		r.advance()
	}
	for _, ch := range h.chains {
		ch.awaitRound()
	}
	h.reportProgress(v, p)
	for _, m := range h.marked {
		if p.Horizon != 0 || m.mayBeDue() {
			h.sendMarkers(m)
		}
	}
}

func (h *Hub) setHorizon(v *upstream, p *series.Progress) {
	if p.Horizon < v.horizon { // the clock was wrong
		v.through = min(v.through, p.Horizon)
		for _, s := range v.symbols {
			s.ahead = 0
		}
		for _, m := range h.marked {
			m.rewindTo(p.Horizon)
		}
	}
	v.horizon = p.Horizon
	v.reports++
	clear(v.waiting)
	for _, w := range p.Waiting {
		v.waiting[w.Symbol] = w.Through
	}
}

// mayBeDue spares a look at every member each time that one closes a bar early.
func (m *markers) mayBeDue() bool {
	if m.catchingUp {
		return false
	}
	if m.members[m.slowest] == 0 {
		return true
	}
	_, complete := m.slowest.progress()
	return complete > m.through
}

// noteAbsence adds an absence, or lengthens the one that began at the same time.
func (s *symbol) noteAbsence(a series.Absence) {
	if i := slices.IndexFunc(s.absences, func(known series.Absence) bool { return known.From == a.From }); i >= 0 {
		s.absences[i].Until = max(s.absences[i].Until, a.Until)
		return
	}
	if len(s.absences) == absencesKept {
		s.absences = slices.Delete(s.absences, 0, 1)
	}
	s.absences = append(s.absences, a)
}

func (h *Hub) sendMarkers(m *markers) {
	w := m.watch()
	if m.catchingUp {
		return
	}
	for tf, end := range m.closeThrough(w, w.complete) {
		marker := wire.Closed{ID: m.owner.id, Timeframe: tf, End: end, Missing: m.missing(tf, end)}
		h.give(m.client, h.batch.Grow(wire.AppendClosed(h.batch.Bytes, &marker)))
		h.flushIfLarge()
		if m.client.conn.Context().Err() != nil { // a leap of the clock can make very many due
			return
		}
	}
}

// missing lists the members that were absent at end, or have joined and are still being sent their past.
func (m *markers) missing(tf market.Timeframe, end market.Time) (names []market.Symbol) {
	absent := func(a series.Absence) bool { return a.From < end && end <= a.Until }
	joining := func(j *seam) bool { return j.track != nil && j.track.catchUp.owner == m.owner }
	for s, timeframes := range m.members {
		if timeframes.has(topic(tf)) && (slices.ContainsFunc(s.absences, absent) || slices.ContainsFunc(s.seams, joining)) {
			names = append(names, s.name)
		}
	}
	slices.Sort(names)
	return names
}
