package replay

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// track is what is played of one symbol.
type track struct {
	after, until market.Time
	market       string
	withheld     []series.Absence // oldest first
}

// due returns when an entry of the symbol is played if the tape does not place it:
// at its end, or once the outage is over during which it was withheld.
func (t *track) due(end market.Time) market.Time {
	i, _ := slices.BinarySearchFunc(t.withheld, end, func(a series.Absence, end market.Time) int { return cmp.Compare(a.Until, end) })
	if i < len(t.withheld) && t.withheld[i].From < end {
		return t.withheld[i].Until + 1
	}
	return end
}

// backlog reads the held series in order of end, and keeps the entries that have
// been read until they are taken.
type backlog struct {
	tracks  map[market.Symbol]*track
	scans   []*scan // the shortest timeframe first
	waiting []series.Entry
	due     []market.Time // of each of those
	err     error
}

// scan reads one timeframe, an end at a time.
type scan struct {
	end     market.Time // of the entries that it reads next; Forever if there are none
	advance func() (market.Time, bool)
	stop    func()
}

func (b *backlog) add(e *series.Entry, t *track) {
	b.waiting = append(b.waiting, *e)
	b.due = append(b.due, t.due(e.End))
}

// addScan reads one more timeframe, which is longer than those before it. The symbols are sorted.
func (b *backlog) addScan(ctx context.Context, r *Recording, tf market.Timeframe, symbols []market.Symbol) {
	after := store.Forever
	var until market.Time
	tracks := make([]*track, len(symbols))
	for i, symbol := range symbols {
		tracks[i] = b.tracks[symbol]
		after = min(after, tracks[i].after)
		until = max(until, tracks[i].until)
	}
	s := &scan{}
	s.advance, s.stop = iter.Pull(func(yield func(market.Time) bool) {
		var end market.Time
		var i int // the entries of an end come in the order of their symbols
		for e, err := range r.stored.Scan(ctx, symbols, []market.Timeframe{tf}, after, until) {
			if err != nil {
				b.err = cmp.Or(b.err, r.unlessDamage(err))
				continue
			}
			for symbols[i] != e.Symbol {
				i = (i + 1) % len(symbols)
			}
			t := tracks[i]
			if e.End <= t.after || e.End > t.until {
				continue
			}
			if e.End != end && !yield(e.End) {
				return
			}
			end = e.End
			b.add(e, t)
		}
	})
	s.read()
	b.scans = append(b.scans, s)
}

func (s *scan) read() {
	end, more := s.advance()
	if !more {
		end = store.Forever
	}
	s.end = end
}

func (b *backlog) close() {
	for _, s := range b.scans {
		s.stop()
	}
}

func (b *backlog) unreadEnd() market.Time {
	end := store.Forever
	for _, s := range b.scans {
		end = min(end, s.end)
	}
	return end
}

// readThrough reads every entry that ends by t.
func (b *backlog) readThrough(t market.Time) {
	for end := b.unreadEnd(); end <= t && end != store.Forever; end = b.unreadEnd() {
		for _, s := range b.scans {
			if s.end == end {
				s.read()
			}
		}
	}
}

// nextDue returns when the next entry is due, or Forever.
func (b *backlog) nextDue() market.Time {
	for {
		due := store.Forever
		if len(b.due) > 0 {
			due = slices.Min(b.due)
		}
		unread := b.unreadEnd()
		if due < unread || unread == store.Forever {
			return due
		}
		b.readThrough(unread)
	}
}

// take appends to taken the entries that have been read and are ready, in order.
func (b *backlog) take(taken []series.Entry, ready func(e *series.Entry, due market.Time) bool) []series.Entry {
	left := 0
	for i := range b.waiting {
		if ready(&b.waiting[i], b.due[i]) {
			taken = append(taken, b.waiting[i])
			continue
		}
		b.waiting[left] = b.waiting[i]
		b.due[left] = b.due[i]
		left++
	}
	b.waiting = b.waiting[:left]
	b.due = b.due[:left]
	return taken
}

// takeDue returns the entries that are due next, in exchange for an empty slice.
// They are nearly always all that have been read, and then need no copying.
func (b *backlog) takeDue(empty []series.Entry, next market.Time) []series.Entry {
	if slices.Max(b.due) > next {
		return b.take(empty, func(_ *series.Entry, due market.Time) bool { return due == next })
	}
	taken := b.waiting
	b.waiting = empty
	b.due = b.due[:0]
	return taken
}
