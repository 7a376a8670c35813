package hub

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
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
	s.post(func(in *inbox) { in.statuses = keepNewest(in, append(in.statuses, slices.Clone(statuses)), nil) })
}

func (s *sink) Drop(symbol market.Symbol, lost feed.Channels, why feed.Refusal) {
	s.post(func(in *inbox) {
		in.drops = keepNewest(in, append(in.drops, loss{symbol: symbol, channels: lost, why: why}), nil)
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

// inbox holds what a source delivered while the hub was busy: up to limit of
// each kind of message. Past that the oldest are dropped and counted, and the
// bars among them become a gap.
type inbox struct {
	limit int
	taken mail // the last, whose memory is used again; the hub's owner guards it

	mu      sync.Mutex
	filled  bool
	dropped uint64
	mail
}

type mail struct {
	batch    feed.Batch
	turns    []turn     // where batch passes from one venue to another; none if any of it was dropped
	part     feed.Batch // scratch
	statuses [][]feed.Status
	drops    []loss

	// What stands for the entries and marks that were dropped.
	holes    []*hole
	holeOf   map[seriesKey]*hole
	oldMarks map[market.Symbol]series.Mark
}

// turn is the end of one venue's part of a batch, as the lengths of its lists.
type turn struct {
	venue                                 string
	entries, marks, quotes, trades, books int
}

func endOf(b *feed.Batch) turn {
	return turn{venue: b.Venue, entries: len(b.Entries), marks: len(b.Marks), quotes: len(b.Quotes), trades: len(b.Trades), books: len(b.Books)}
}

// parts yields the mail's batch in the parts that each venue fed, so that the
// recording shows who fed what. The last has the progress.
func (m *mail) parts() iter.Seq[*feed.Batch] {
	return func(yield func(*feed.Batch) bool) {
		all, part := &m.batch, &m.part
		var from turn
		for i := range len(m.turns) + 1 {
			*part = *all
			to := endOf(all)
			if i < len(m.turns) {
				to = m.turns[i]
				*part = feed.Batch{Venue: to.venue}
			}
			part.Entries = all.Entries[from.entries:to.entries]
			part.Marks = all.Marks[from.marks:to.marks]
			part.Quotes = all.Quotes[from.quotes:to.quotes]
			part.Trades = all.Trades[from.trades:to.trades]
			part.Books = all.Books[from.books:to.books]
			if !yield(part) {
				return
			}
			from = to
		}
	}
}

type loss struct {
	symbol   market.Symbol
	channels feed.Channels
	why      feed.Refusal
}

func (in *inbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return !in.filled
}

func (in *inbox) overflow() uint64 {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.dropped
}

func (in *inbox) add(b *feed.Batch) {
	to := &in.batch
	if in.filled && to.Venue != b.Venue && len(in.turns) < in.limit {
		in.turns = append(in.turns, endOf(to))
	}
	to.Venue = b.Venue
	to.Entries = keepNewest(in, append(to.Entries, b.Entries...), in.widenHole)
	to.Quotes = keepNewest(in, append(to.Quotes, b.Quotes...), nil)
	to.Trades = keepNewest(in, append(to.Trades, b.Trades...), nil)
	to.Books = keepNewest(in, append(to.Books, b.Books...), nil)
	to.Through = max(to.Through, b.Through)
	in.addProgress(&b.Progress)
	to.Marks = append(to.Marks, b.Marks...)
	for ; len(to.Marks) > in.limit; to.Marks = to.Marks[1:] {
		if in.oldMarks == nil {
			in.oldMarks = map[market.Symbol]series.Mark{}
		}
		in.oldMarks[to.Marks[0].Symbol] = to.Marks[0]
	}
}

// addProgress keeps the newest of each list, which later reports repeat or make needless.
func (in *inbox) addProgress(p *series.Progress) {
	to := &in.batch.Progress
	to.Ahead = newest(append(to.Ahead, p.Ahead...), in.limit)
	to.Absences = newest(append(to.Absences, p.Absences...), in.limit)
	if p.Horizon != 0 {
		to.Horizon = p.Horizon
		to.Waiting = slices.Clone(p.Waiting)
	}
}

func newest[T any](list []T, n int) []T { return list[max(len(list)-n, 0):] }

func keepNewest[T any](in *inbox, list []T, onDrop func(*T)) []T {
	for ; len(list) > in.limit; list = list[1:] {
		in.dropped++
		in.turns = nil
		if onDrop != nil {
			onDrop(&list[0])
		}
	}
	return list
}

func (in *inbox) widenHole(e *series.Entry) {
	h := in.holeOf[keyOf(e)]
	if h == nil {
		h = newHole(e)
		in.holes = append(in.holes, h)
		if in.holeOf == nil {
			in.holeOf = map[seriesKey]*hole{}
		}
		in.holeOf[keyOf(e)] = h
	}
	h.absorb(e)
}

// take returns nil if the inbox is empty. Its mail is valid until the next take.
func (in *inbox) take() *mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !in.filled {
		return nil
	}
	taken := &in.taken
	taken.batch.Reset()
	empty := mail{batch: taken.batch}
	*taken = in.mail
	in.mail = empty
	in.filled = false
	if taken.oldMarks != nil {
		taken.turns = nil
		taken.batch.Marks = slices.Concat(slices.Collect(maps.Values(taken.oldMarks)), taken.batch.Marks)
	}
	return taken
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
			m.batch.Entries = v.withHoles(m)
			m.turns = nil
		}
		for part := range m.parts() {
			h.route(v, part)
		}
		h.flush()
		for _, d := range m.drops {
			h.drop(v, d.symbol, d.channels, d.why)
		}
	}
}
