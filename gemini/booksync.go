package gemini

import (
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/market"
)

// maxBookLevels bounds each side of a book.
const maxBookLevels = 100_000

// repeatWithin is how much later than the book an outdated update may be stamped.
const repeatWithin = time.Second

// bookSync is the content of an order book, shared by the Books of one symbol.
// Writers hold the session's lock and mu; readers need either.
type bookSync struct {
	mu         sync.RWMutex
	live       bool
	bids, asks side
	last       int64 // the update id that it stands at
	floor      int64 // the id before that; equal to last until a frame follows the snapshot
	time       time.Time

	resyncs backoff
}

// apply takes the first update as the snapshot and the rest as diffs. After an
// error the book is stale.
func (b *bookSync) apply(u *DepthUpdate) (changed bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case u.FirstID > u.LastID:
		err = errorf(ErrMalformed, "update ids run backwards")
	case !b.live:
		b.bids = newSide(u.Bids, false)
		b.asks = newSide(u.Asks, true)
		b.floor = u.LastID
	case u.LastID < b.last && (u.LastID > b.floor || u.Time.Sub(b.time) > repeatWithin):
		// Updates are moving on below last, so that id was wrong. They would all pass for repeats.
		err = errorf(ErrStale, "update ids fell back from %d", b.last)
	case u.LastID <= b.last:
		if b.floor == b.last {
			b.floor = u.LastID // one from just before the snapshot may follow it
		}
		return false, nil
	case u.FirstID > b.last: // consecutive updates overlap, so even last+1 is a gap
		err = errorf(ErrStale, "sequence gap after update %d", b.last)
	default:
		b.floor = b.last
		b.bids.set(u.Bids)
		b.asks.set(u.Asks)
	}
	if max(len(b.bids.levels), len(b.asks.levels)) > maxBookLevels {
		err = errorf(ErrOverflow, "over %d levels a side", maxBookLevels)
	}
	b.live = err == nil
	b.last = u.LastID
	b.time = u.Time
	return b.live, err
}

func (b *bookSync) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.live = false
	b.bids = side{}
	b.asks = side{}
}

// updateBook applies a depth frame to the subscription's book.
func (s *session) updateBook(sub *subscription, f frame) {
	if f.err != nil {
		s.resync(sub, f.err)
		return
	}
	update, book := f.value.(*DepthUpdate), sub.book
	snapshot := !book.live
	if snapshot && s.socket.unsubscribes[sub.route] != neverUnsubscribed && looksLikeDiff(update) {
		// It may be left over from the last subscription. Only on a new socket
		// is the first frame sure to be the snapshot.
		s.drop(errorf(ErrStale, "%s began with what may be a diff", sub.name))
		return
	}
	changed, err := book.apply(update)
	switch {
	case err != nil:
		s.resync(sub, err)
	case snapshot:
		sub.stopTimer()
		book.resyncs.upSince = time.Now()
		s.activate(sub)
	case changed:
		for _, who := range sub.listeners {
			signal(who.(*Book).changed)
		}
	}
}

func looksLikeDiff(u *DepthUpdate) bool {
	deletes := func(l market.Level) bool { return l.Size.IsZero() }
	return u.FirstID < u.LastID || slices.ContainsFunc(u.Bids, deletes) || slices.ContainsFunc(u.Asks, deletes)
}

// awaitSnapshot follows the acknowledgement, which the snapshot may have preceded.
func (s *session) awaitSnapshot(sub *subscription) {
	if !sub.book.live {
		s.after(sub, s.opts.RequestTimeout, func() { s.resync(sub, errorf(ErrTimeout, "no snapshot")) })
	}
}

// resync gets a new snapshot for one book by subscribing again.
func (s *session) resync(sub *subscription, cause error) {
	wait, more := sub.book.resyncs.next(&s.opts.Reconnect, time.Now())
	if !more {
		s.fail(sub, because(ErrGaveUp, cause))
		return
	}
	s.note(slog.LevelWarn, TrafficStream, "resynchronising", sub.label, cause)
	s.unsubscribe(sub)
	sub.id = s.client.lastID.Add(1) // the old one may still be answered
	sub.setState(Reconnecting, cause)
	s.after(sub, wait, func() { s.subscribe(sub) })
}

// side is half of a book, sorted worst first: most changes are near the best
// price, where they move little memory.
type side struct {
	levels []market.Level
	asks   bool
}

// newSide sorts first, so that a snapshot in any order is built by appending.
func newSide(levels []market.Level, asks bool) side {
	s := side{make([]market.Level, 0, len(levels)), asks}
	sorted := slices.Clone(levels)
	slices.SortStableFunc(sorted, s.compare)
	s.set(sorted)
	return s
}

func (s *side) compare(a, b market.Level) int {
	if s.asks {
		return b.Price.Cmp(a.Price)
	}
	return a.Price.Cmp(b.Price)
}

// set gives each price its new size; zero removes it.
func (s *side) set(changes []market.Level) {
	for _, change := range changes {
		i, found := slices.BinarySearchFunc(s.levels, change, s.compare)
		switch remove := change.Size.IsZero(); {
		case found && remove:
			s.levels = slices.Delete(s.levels, i, i+1)
		case found:
			s.levels[i] = change
		case !remove:
			s.levels = slices.Insert(s.levels, i, change)
		}
	}
}

func (s *side) best() market.Level {
	if len(s.levels) == 0 {
		return market.Level{}
	}
	return s.levels[len(s.levels)-1]
}

func (s *side) top(n int) []market.Level {
	if n <= 0 || n > len(s.levels) {
		n = len(s.levels)
	}
	top := slices.Clone(s.levels[len(s.levels)-n:])
	slices.Reverse(top)
	return top
}
