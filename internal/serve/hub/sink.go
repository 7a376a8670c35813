package hub

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

const (
	// smallBatch is the most messages that a source routes itself when the hub is
	// free, which saves a goroutine switch. More would hold up its socket.
	smallBatch = 64

	// A batch that follows the last within a quarter of the time that one took to
	// send was waiting meanwhile, and more will be behind it.
	burstShare = 4
)

// sink is the hub as one source sees it.
type sink struct {
	hub      *Hub
	upstream *upstream

	burstUntil time.Time // a batch before this goes to the inbox, so that a burst shares its writes
}

func (s *sink) Publish(b *feed.Batch) {
	if !s.routeAtOnce(b) {
		s.post(func(in *inbox) { in.add(b) })
	}
}

// routeAtOnce routes a small batch, unless it is part of a burst, or would wait for
// the hub or overtake the inbox.
func (s *sink) routeAtOnce(b *feed.Batch) bool {
	h := s.hub
	began := time.Now()
	if len(b.Entries)+len(b.Quotes)+len(b.Trades)+len(b.Books) > smallBatch || began.Before(s.burstUntil) || !h.mu.TryLock() {
		return false
	}
	defer h.mu.Unlock()
	if !s.upstream.inbox.isEmpty() {
		return false
	}
	h.route(s.upstream, b)
	h.flush()
	took := time.Since(began)
	s.burstUntil = began.Add(took + took/burstShare)
	return true
}

func (s *sink) SetStatus(statuses ...feed.Status) {
	s.post(func(in *inbox) { in.statuses = keepNewest(in, append(in.statuses, slices.Clone(statuses))) })
}

func (s *sink) Drop(symbol market.Symbol, lost feed.Channels, why feed.Refusal) {
	s.post(func(in *inbox) {
		in.drops = keepNewest(in, append(in.drops, loss{symbol: symbol, channels: lost, why: why}))
	})
}

func (s *sink) post(add func(*inbox)) {
	in := &s.upstream.inbox
	in.mu.Lock()
	add(in)
	in.filled = true
	in.mu.Unlock()
	wake.Up(s.hub.wake)
}

func (h *Hub) emptyInboxes() {
	for _, v := range h.upstreams {
		m := v.inbox.take()
		if m == nil {
			continue
		}
		for _, statuses := range m.statuses {
			h.setStatuses(v, statuses)
		}
		if m.holes != nil {
			m.entries = v.withHoles(m)
		}
		for batch := range m.batches() {
			h.route(v, batch)
		}
		h.flush()
		for _, d := range m.drops {
			h.drop(v, d.symbol, d.channels, d.why)
		}
	}
}
