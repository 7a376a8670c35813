package hub

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// Playback is a Hub for one connection, which its caller feeds with recorded
// batches. It has no clock and no goroutine, so the same requests and batches
// always give the same messages. Only one goroutine may use it.
//
// The upstream's Source is never run, and its Past must hold only what has been played.
type Playback struct {
	hub      *Hub
	upstream *upstream
	client   *client
	now      market.Time
	saved    savedState
}

// Recording is what a Playback asks of its recording, beyond what it asks of an Upstream.
type Recording interface {
	// Price returns a symbol's price at the replayed moment. Its errors are those of Source.Lookup.
	Price(ctx context.Context, symbol market.Symbol) (market.Quote, error)

	// Contracts returns all that was recorded of an underlying and its contracts.
	Contracts(underlying market.Symbol) ([]market.Symbol, error)

	// InstrumentsAt returns an underlying's options as they were listed at the time, or nil.
	InstrumentsAt(underlying market.Symbol, at market.Time) instrument.List

	// HeldUntil returns how far a symbol's bars go on after a quote of it was heard. The
	// gateway let go of it then, or up to ReleaseSlack later.
	HeldUntil(symbol market.Symbol, heard market.Time) market.Time
}

// ReleaseSlack is how far a quiet symbol's bars are behind the clock.
const ReleaseSlack = 4 * time.Second

// NewPlayback returns a Playback whose series are complete through start.
func NewPlayback(conn *server.Conn, upstream Upstream, recording Recording, start market.Time, log *slog.Logger) *Playback {
	h := New([]Upstream{upstream}, Options{Log: log})
	p := &Playback{hub: h, upstream: h.upstreams[0], client: newClient(conn)}
	h.now = p.Now
	h.seat(p.client)
	p.upstream.replayed = true
	p.upstream.recording = recording
	p.StartAt(start)
	return p
}

// StartAt moves the start, before anything has been played.
func (p *Playback) StartAt(start market.Time) {
	p.now = start
	p.upstream.horizon = max(start, 1) // 0 would mean that none is known
	p.upstream.through = start
}

// Now returns the time of the last batch.
func (p *Playback) Now() market.Time { return p.now }

// Answer carries out a request. For a Sub it returns once the whole past is on its way.
func (p *Playback) Answer(request wire.Message) {
	p.Flush()
	if _, isSub := request.(*wire.Sub); isSub {
		p.updateUnplayed()
	}
	h := p.hub
	if rest := h.answer(p.client, request); rest != nil {
		rest()
	}
	for _, r := range h.rollers {
		r.basket.fill(p.client.conn.Context())
	}
	for _, ch := range h.endedChains {
		ch.basket.want(nil, 0)
	}
	h.endedChains = nil
}

// played returns what is played of a symbol: what the client holds, and what is made of it.
func (p *Playback) played(s *symbol) topics {
	all := p.client.union(s).topics
	for _, b := range s.baskets {
		if r, ok := b.user.(*roller); ok {
			all |= p.client.union(r.symbol).topics
		} else {
			all |= 1 << quoteTopic
		}
	}
	return all
}

// updateUnplayed brings up to date the timeframes of held symbols that are not being played.
func (p *Playback) updateUnplayed() {
	for _, s := range p.upstream.symbols {
		if s.roller != nil {
			continue
		}
		played := p.played(s)
		for tf, end := range p.upstream.Recorded(s.name) {
			if !played.has(topic(tf)) {
				s.ends[tf] = end
				s.lastBars[tf] = nil
			}
		}
	}
	for _, r := range p.hub.rollers {
		if contract := r.symbol.fed(); contract != nil {
			for t := range (barTopics &^ p.played(r.symbol)).all() {
				r.takeState(contract, market.Timeframe(t))
			}
		}
	}
}

// Held is what a Playback's client holds of one symbol.
type Held struct {
	Symbol     market.Symbol
	Channels   feed.Channels
	Timeframes []market.Timeframe // shortest first
}

// Held returns what there is to play, sorted by symbol.
func (p *Playback) Held() (all []Held) {
	for _, s := range p.upstream.symbols {
		if s.roller != nil {
			continue
		}
		topics := p.played(s)
		held := Held{Symbol: s.name, Channels: topics.sourceChannels()}
		for range s.rollers() {
			held.Channels |= feed.Bars // for its progress, which decides when it rolls
		}
		for t := range (topics & barTopics).all() {
			held.Timeframes = append(held.Timeframes, market.Timeframe(t))
		}
		all = append(all, held)
	}
	slices.SortFunc(all, func(a, b Held) int { return cmp.Compare(a.Symbol, b.Symbol) })
	return all
}

// Play routes a batch as of its At, and reports whether the client gets anything
// of it. It waits while the client is behind, and fails if the connection ends.
func (p *Playback) Play(b *feed.Batch) (sent bool, err error) {
	if err := p.client.conn.SendPaced(nil); err != nil {
		return false, err
	}
	before := p.hub.shared
	p.route(b)
	return p.hub.shared != before, nil
}

func (p *Playback) route(b *feed.Batch) {
	h := p.hub
	p.now = max(p.now, b.At)
	p.upstream.through = max(p.upstream.through, b.Progress.Horizon)
	h.route(p.upstream, b)
	h.endRun()
}

// NextMarker returns the end of the first marker that a horizon of limit would make due.
func (p *Playback) NextMarker(limit market.Time) (end market.Time, ok bool) {
	end = never
	for _, m := range p.hub.marked {
		end = min(end, m.next(m.watch(), limit))
	}
	return end, end != never
}

// Unrecorded tells a client that holds more than bars of a span in which the
// rest was lost. It reports whether it did.
func (p *Playback) Unrecorded(start, end market.Time) bool {
	for _, s := range p.upstream.symbols {
		if p.played(s)&^barTopics != 0 {
			p.add(append(p.hub.batch.Bytes, wire.Frame(wire.Unrecorded{Start: start, End: end})...))
			return true
		}
	}
	return false
}

// Step ends a step, at the present time. Unless more follow at once, it sends what has been played.
func (p *Playback) Step(step wire.Step) {
	step.At = p.now
	p.add(wire.AppendStep(p.hub.batch.Bytes, step))
	if !step.More {
		p.Flush()
	}
}

// Pending returns the bytes that have been played since the last Flush.
func (p *Playback) Pending() int { return p.hub.flushed + len(p.hub.batch.Bytes) }

// Flush sends what has been played, which is otherwise kept until there is much of it.
func (p *Playback) Flush() {
	p.hub.flush()
	p.hub.flushed = 0
}

func (p *Playback) add(grown []byte) { p.hub.give(p.client, p.hub.batch.Grow(grown)) }
