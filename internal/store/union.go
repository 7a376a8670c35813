package store

import (
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// union is one read of a series that has moved between live providers. Their
// entries take turns, so it orders them by End. Only a "store" gap can reach over
// another provider's entries, and it is cut into the pieces around them.
type union struct {
	id      seriesID
	after   market.Time
	strands []*strand
	primed  bool // whether the strands' ends take in the entries up to after
}

// strand is one provider's part of a union.
type strand struct {
	*cursor
	next []series.Entry
	end  market.Time // of its latest entry so far
}

func (m Merged) readUnion(ctx context.Context, id seriesID, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		u := &union{id: id, after: after}
		for _, r := range m {
			c := r.newCursor(id, after, Forever) // a gap that ends later may have a piece within the bounds
			u.strands = append(u.strands, &strand{cursor: c})
		}
		var entries []series.Entry
		for last := after; last < until; {
			var err error
			entries, err = u.step(ctx, entries[:0])
			if err != nil {
				yield(series.Entry{}, err)
				return
			}
			if len(entries) == 0 {
				break
			}
			for _, e := range entries {
				if last < e.End && e.End <= until && !yield(e, nil) {
					return
				}
				last = max(last, e.End)
			}
		}
		for _, s := range u.strands {
			if s.damage != nil {
				yield(series.Entry{}, s.damage)
				return
			}
		}
	}
}

// step appends the next entry, after any piece of a gap that comes before it.
func (u *union) step(ctx context.Context, entries []series.Entry) ([]series.Entry, error) {
	var first *strand
	for _, s := range u.strands {
		if err := u.refill(ctx, s); err != nil {
			return nil, err
		}
		if len(s.next) > 0 && (first == nil || s.precedes(first)) {
			first = s
		}
	}
	if first == nil {
		return entries, nil
	}
	e := first.next[0]
	if first.atLoss() && u.uncovered(first) > e.Start {
		e = storeGap(u.id, u.uncovered(first), e.End)
	}
	for _, s := range u.strands {
		if s != first && s.atLoss() && u.uncovered(s) < e.Start {
			entries = append(entries, storeGap(u.id, u.uncovered(s), e.Start))
		}
	}
	first.next = first.next[1:]
	first.end = e.End
	return append(entries, e), nil
}

func (u *union) refill(ctx context.Context, s *strand) (err error) {
	for len(s.next) == 0 && s.after < s.until {
		s.next, err = s.step(ctx)
		if err != nil {
			return err
		}
	}
	if u.primed || !s.atLoss() {
		return nil
	}
	u.primed = true
	for _, s := range u.strands {
		last, err := s.reader.lastBy(ctx, u.id, u.after)
		if err != nil {
			return err
		}
		s.end = max(s.end, last.End)
	}
	return nil
}

// uncovered returns where the part of a strand's gap begins that follows the
// other strands' entries so far.
func (u *union) uncovered(loss *strand) market.Time {
	start := loss.next[0].Start
	for _, s := range u.strands {
		if s != loss {
			start = max(start, s.end)
		}
	}
	return start
}

func (s *strand) atLoss() bool { return len(s.next) > 0 && s.next[0].Reason == market.GapStore }

func (s *strand) precedes(t *strand) bool {
	return s.next[0].End < t.next[0].End || s.next[0].End == t.next[0].End && t.atLoss()
}
