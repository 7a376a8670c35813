package importer

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/store"
)

// runsMax is how many runs are merged at a time.
const runsMax = 32

// sorter sorts any number of ticks, and keeps equal ones in the order that they
// came. Those that it cannot hold wait in sorted runs.
type sorter struct {
	tx      *store.Import
	compare func(a, b *tick) int
	limit   int // of held

	held []tick
	runs []run
}

func (s *sorter) add(t *tick) error {
	s.held = append(s.held, *t)
	if len(s.held) < s.limit {
		return nil
	}
	return s.spill()
}

func (s *sorter) spill() error {
	order := make([]int, len(s.held))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(s.compare(&s.held[a], &s.held[b]), a-b) })
	w := runWriter{tx: s.tx}
	for _, i := range order {
		if err := w.add(&s.held[i]); err != nil {
			return err
		}
	}
	err := w.flush()
	s.runs = append(s.runs, w.written)
	s.held = s.held[:0]
	return err
}

// sorted yields every tick, in order. Each lasts until the next.
func (s *sorter) sorted(ctx context.Context) iter.Seq2[*tick, error] {
	return func(yield func(*tick, error) bool) {
		err := s.spill()
		s.held = nil
		for len(s.runs) > runsMax && err == nil {
			err = s.lengthenRuns(ctx)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		s.merge(ctx, s.runs)(yield)
	}
}

func (s *sorter) lengthenRuns(ctx context.Context) error {
	var longer []run
	for runs := range slices.Chunk(s.runs, runsMax) {
		w := runWriter{tx: s.tx}
		for t, err := range s.merge(ctx, runs) {
			if err != nil {
				return err
			}
			if err := w.add(t); err != nil {
				return err
			}
		}
		if err := w.flush(); err != nil {
			return err
		}
		longer = append(longer, w.written)
	}
	s.runs = longer
	return nil
}

func (s *sorter) merge(ctx context.Context, runs []run) iter.Seq2[*tick, error] {
	type cursor struct {
		runReader
		place int // of its run
		head  *tick
	}
	later := func(a, b *cursor) int { return cmp.Or(s.compare(b.head, a.head), b.place-a.place) }
	return func(yield func(*tick, error) bool) {
		var cursors []*cursor // the one with the next tick is last
		advance := func(c *cursor) (err error) {
			c.head, err = c.next(ctx)
			if c.head != nil {
				i, _ := slices.BinarySearchFunc(cursors, c, later)
				cursors = slices.Insert(cursors, i, c)
			}
			return err
		}
		var err error
		for place, r := range runs {
			err = cmp.Or(err, advance(&cursor{runReader: runReader{batches: r}, place: place}))
		}
		for len(cursors) > 0 && err == nil {
			first := cursors[len(cursors)-1]
			cursors = cursors[:len(cursors)-1]
			if !yield(first.head, nil) {
				return
			}
			err = advance(first)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
