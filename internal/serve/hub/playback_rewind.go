package hub

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

// Save notes all that playing can change, for a Rewind. No request may be answered
// between the two.
func (p *Playback) Save() {
	h := p.hub
	v := p.venue
	p.saved = p.saved[:0]
	p.save(&p.now, &v.through, &v.horizon)
	waiting := maps.Clone(v.waiting)
	changed := slices.Clone(h.changed)
	p.saved = append(p.saved, func() {
		v.waiting = waiting
		h.changed = changed
	})
	for _, m := range h.marked {
		saved := m.clone()
		p.saved = append(p.saved, func() { *m = saved })
	}
	for s := range p.client.holds {
		saved := s.clone()
		p.saved = append(p.saved, func() { *s = saved })
		for _, j := range s.seams {
			p.save(&j.sent, &j.backfilled)
		}
	}
}

func (p *Playback) save(times ...*market.Time) {
	for _, t := range times {
		saved := *t
		p.saved = append(p.saved, func() { *t = saved })
	}
}

// Rewind goes back to the last Save, and then silently plays the batches that the
// client keeps of those that followed it. It uses the Save up. Each of
// those must come to less than batchBytes, or part of it would be sent again.
func (p *Playback) Rewind(kept []*feed.Batch) {
	p.Flush()
	for _, restore := range p.saved {
		restore()
	}
	p.saved = p.saved[:0]
	h := p.hub
	for _, b := range kept {
		p.route(b)
		p.client.share = server.Share{}
		h.sharing = h.sharing[:0]
		h.batch.Reset()
	}
}

// clone returns a copy that routing does not change.
func (s *symbol) clone() symbol {
	saved := *s
	saved.seams = slices.Clone(s.seams)
	saved.absences = slices.Clone(s.absences)
	for t := range saved.holders {
		saved.holders[t] = slices.Clone(s.holders[t])
	}
	for tf, bar := range s.lastBars {
		if bar != nil {
			saved.lastBars[tf] = new(*bar)
		}
	}
	return saved
}

// clone returns a copy that routing does not change.
func (m *markers) clone() markers {
	saved := *m
	for tf := range saved.timeframes {
		saved.timeframes[tf].barEnds = slices.Clone(m.timeframes[tf].barEnds)
	}
	return saved
}
