package importer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// tiesMax bounds the ticks of one symbol and second that are held at a time.
const tiesMax = batchTicks

// origin is where a tick was written.
type origin struct {
	piece int // its index

	// pass counts the times that its symbol had gone back to an earlier time in that
	// piece, as where recordings that overlap were saved as one file.
	pass int
}

// daySorter sorts a day's ticks by time, and leaves out those that are there twice.
type daySorter struct {
	*job
	imported []*piece // in the order that they were
	pieces   []*piece // in order of time
	backward int      // by how many the falls in all of them exceed the rises

	counted []tickfile.Survey // of the ticks that count of each of pieces
	kinds   volumeKinds       // only a day that is sorted can have sizes
	shared  map[[2]int]time.Duration
}

func newDaySorter(j *job, pieces []*piece) *daySorter {
	s := &daySorter{job: j, imported: pieces, kinds: volumeKinds{}, counted: make([]tickfile.Survey, len(pieces)), shared: map[[2]int]time.Duration{}}
	for _, p := range pieces {
		s.backward += p.Falls - p.Rises
	}
	pieces = slices.Clone(pieces)
	if s.backward > 0 {
		slices.Reverse(pieces)
	}
	s.pieces = inOrderOfTime(pieces)
	return s
}

// newestFirst goes by the other pieces if p is too short to tell.
func (s *daySorter) newestFirst(p *piece) bool {
	return p.NewestFirst || cmp.Or(p.Falls-p.Rises, s.backward) > 0
}

func bySecondAndSymbol(a, b *tick) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Compare(a.symbol, b.symbol)
}

func (s *daySorter) sort(ctx context.Context) (run, error) {
	all := &sorter{tx: s.tx, compare: bySecondAndSymbol, limit: batchTicks}
	for i := range s.pieces {
		if err := s.addPiece(ctx, all, i); err != nil {
			return nil, err
		}
	}
	w := &runWriter{tx: s.tx}
	var ties []tick
	for t, err := range all.sorted(ctx) {
		if err != nil {
			return nil, err
		}
		if len(ties) == tiesMax || len(ties) > 0 && bySecondAndSymbol(&ties[0], t) != 0 {
			if err := s.writeTies(w, ties); err != nil {
				return nil, err
			}
			ties = ties[:0]
		}
		ties = append(ties, *t)
	}
	if err := s.writeTies(w, ties); err != nil {
		return nil, err
	}
	err := w.flush()
	return w.written, err
}

func (s *daySorter) addPiece(ctx context.Context, all *sorter, index int) error {
	type progress struct {
		time market.Time
		pass int
	}
	symbols := map[market.Symbol]progress{}
	counted := &s.counted[index]
	newestFirst := s.newestFirst(s.pieces[index])
	for t, err := range endToEnd(ctx, s.pieces[index]) {
		if err != nil {
			return err
		}
		if err := s.kinds.check(t); err != nil {
			return err
		}
		own, begun := symbols[t.symbol]
		back := own.time.Sub(t.time)
		if newestFirst {
			back = -back
		}
		if begun && back > tickfile.JitterMax {
			own.pass++
		}
		own.time = t.time
		symbols[t.symbol] = own
		counted.Add(counted.SpanOf(t.symbol), t.time, t.size.Known())
		marked := *t
		marked.origin = origin{piece: index, pass: own.pass}
		if err := all.add(&marked); err != nil {
			return err
		}
	}
	return nil
}

// writeTies writes one symbol's ticks of one second, in the order that they happened.
func (s *daySorter) writeTies(w *runWriter, ties []tick) error {
	stretches := s.byOrigin(ties)
	if len(stretches) > 1 {
		var err error
		ties, err = s.withoutRepeats(stretches)
		if err != nil {
			return err
		}
	}
	slices.SortStableFunc(ties, func(a, b tick) int {
		return cmp.Or(cmp.Compare(a.tradeTime, b.tradeTime), a.total.OrZero().Cmp(b.total.OrZero()))
	})
	for i := range ties {
		ties[i].origin = origin{}
		if err := w.add(&ties[i]); err != nil {
			return err
		}
	}
	return nil
}

// byOrigin parts some ties, and puts each part and the parts oldest first.
func (s *daySorter) byOrigin(ties []tick) (stretches [][]tick) {
	for len(ties) > 0 {
		n := 1
		for n < len(ties) && ties[n].origin == ties[0].origin {
			n++
		}
		if s.newestFirst(s.pieces[ties[0].origin.piece]) {
			slices.Reverse(ties[:n])
		}
		stretches = append(stretches, ties[:n])
		ties = ties[n:]
	}
	// In files that are sorted by symbol, only the symbol's own times show their order.
	slices.SortStableFunc(stretches, func(a, b []tick) int {
		p := s.counted[a[0].origin.piece].Symbols[a[0].symbol]
		q := s.counted[b[0].origin.piece].Symbols[b[0].symbol]
		return cmp.Or(cmp.Compare(p.Oldest, q.Oldest), cmp.Compare(p.Newest, q.Newest))
	})
	return stretches
}

// withoutRepeats joins stretches of ties, less the ticks that repeat an earlier stretch's.
func (s *daySorter) withoutRepeats(stretches [][]tick) (kept []tick, err error) {
	for _, stretch := range stretches {
		earlier := map[tick][]int{} // the pieces that have each, once for each time
		for _, t := range kept {
			earlier[t.plain()] = append(earlier[t.plain()], t.origin.piece)
		}
		for _, t := range stretch {
			i, err := s.repeated(&t, earlier[t.plain()])
			if err != nil {
				return nil, err
			}
			if i < 0 {
				kept = append(kept, t)
			} else {
				earlier[t.plain()] = slices.Delete(earlier[t.plain()], i, i+1)
			}
		}
	}
	return kept, nil
}

// plain returns the tick without its origin.
func (t *tick) plain() tick {
	plain := *t
	plain.origin = origin{}
	return plain
}

// repeated returns which of some pieces has the very tick t, or -1. Each of them has
// an equal one.
func (s *daySorter) repeated(t *tick, others []int) (int, error) {
	own := t.origin.piece
	for i, other := range others {
		shared := s.longestShared(own, other)
		if shared == 0 {
			continue // the parts of one file meet in this second
		}
		if t.size.OrZero().IsZero() || shared > tickfile.JitterMax && s.counted[own].Sorted() && s.counted[other].Sorted() {
			return i, nil
		}
		if repeats, err := s.areRepeats(s.imported, s.pieces[own], s.pieces[other], t); repeats || err != nil {
			return i, err
		}
	}
	return -1, nil
}

func (s *daySorter) longestShared(a, b int) time.Duration {
	pair := [2]int{a, b}
	if _, known := s.shared[pair]; !known {
		s.shared[pair] = s.counted[a].LongestShared(&s.counted[b])
	}
	return s.shared[pair]
}
