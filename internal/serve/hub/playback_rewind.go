package hub

import (
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

// savedState is all that playing can change. Its memory is used again by each Save.
type savedState struct {
	now, through, horizon   market.Time
	waiting                 map[market.Symbol]market.Time
	changed                 []*symbol
	openChains, endedChains []*sharedChain

	markers []saved[markers]
	symbols []saved[symbol]
	rollers []saved[roller]
	chains  []saved[sharedChain]
	times   []saved[market.Time] // of the seams
}

// saved is a value, and where to put it back.
type saved[T any] struct {
	place *T
	value T
}

func restore[T any](all []saved[T]) {
	for i := range all {
		*all[i].place = all[i].value
	}
}

// Save notes the state for a Rewind. No request may be answered between the two.
func (p *Playback) Save() {
	v := p.upstream
	state := &p.saved
	*state = savedState{
		now: p.now, through: v.through, horizon: v.horizon, waiting: maps.Clone(v.waiting), changed: slices.Clone(p.hub.changed),
		markers: state.markers[:0], symbols: state.symbols[:0], times: state.times[:0],
		openChains: p.hub.chains, endedChains: p.hub.endedChains,
	}
	for _, r := range p.hub.rollers {
		state.rollers = append(state.rollers, saved[roller]{place: r, value: *r})
	}
	for _, ch := range p.hub.chains {
		copied := *ch
		copied.stream = ch.stream.Clone()
		state.chains = append(state.chains, saved[sharedChain]{place: ch, value: copied})
	}
	for _, m := range p.hub.marked {
		state.markers = append(state.markers, saved[markers]{place: m, value: m.clone()})
	}
	for _, s := range v.symbols {
		state.symbols = append(state.symbols, saved[symbol]{place: s, value: s.clone()})
		for _, j := range s.seams {
			for _, t := range []*market.Time{&j.sent, &j.backfilled} {
				state.times = append(state.times, saved[market.Time]{place: t, value: *t})
			}
		}
	}
}

// Rewind goes back to the last Save, and then silently plays the batches that the
// client keeps of those that followed it. It uses the Save up. Each of
// those must come to less than batchBytes, or part of it would be sent again.
func (p *Playback) Rewind(kept []*feed.Batch) {
	p.Flush()
	h := p.hub
	state := &p.saved
	p.now = state.now
	p.upstream.through = state.through
	p.upstream.horizon = state.horizon
	p.upstream.waiting = state.waiting
	h.changed = state.changed
	h.chains = state.openChains
	h.endedChains = state.endedChains
	restore(state.rollers)
	restore(state.chains)
	restore(state.markers)
	restore(state.symbols)
	restore(state.times)
	for _, b := range kept {
		p.route(b)
		p.client.share = server.Share{}
		h.sharing = h.sharing[:0]
		h.batch.Reset()
	}
}

// clone returns a copy that routing does not change.
func (s *symbol) clone() symbol {
	copied := *s
	copied.seams = slices.Clone(s.seams)
	copied.absences = slices.Clone(s.absences)
	for t := range copied.holders {
		copied.holders[t] = slices.Clone(s.holders[t])
	}
	if s.sent != nil {
		copied.sent = new(*s.sent)
	}
	for tf, bar := range s.lastBars {
		if bar != nil {
			copied.lastBars[tf] = new(*bar)
		}
	}
	return copied
}

// clone returns a copy that routing does not change.
func (m *markers) clone() markers {
	copied := *m
	for tf := range copied.timeframes {
		copied.timeframes[tf].barEnds = slices.Clone(m.timeframes[tf].barEnds)
	}
	return copied
}
