package importer

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// A day's pieces are laid end to end, less what they repeat, which gives back the
// file that they were cut from. If a feed could have sent its rows in that order,
// they are played so. If not, they are sorted.

// ticksOf yields a day's ticks, in the order in which to play them.
func (j *job) ticksOf(ctx context.Context, day market.Time) iter.Seq2[*tick, error] {
	if j.joined[day] != nil {
		return withoutIdle(j.joined[day])
	}
	pieces, err := j.piecesOf(ctx, day)
	if err == nil {
		err = j.join(ctx, day, pieces)
	}
	if err != nil {
		return func(yield func(*tick, error) bool) { yield(nil, err) }
	}
	return withoutIdle(j.joined[day])
}

// withoutIdle moves the open interest of a row that has nothing else to its symbol's next.
func withoutIdle(ticks iter.Seq2[*tick, error]) iter.Seq2[*tick, error] {
	return func(yield func(*tick, error) bool) {
		waiting := map[market.Symbol]market.Optional{}
		var completed tick
		for t, err := range ticks {
			switch {
			case err != nil:
			case t.idle():
				waiting[t.symbol] = t.openInterest
				continue
			case len(waiting) > 0 && waiting[t.symbol].Known():
				completed = *t
				completed.openInterest = cmp.Or(t.openInterest, waiting[t.symbol])
				delete(waiting, t.symbol)
				t = &completed
			}
			if !yield(t, err) {
				return
			}
		}
	}
}

// join puts together a day's pieces, which are in the order that they were imported.
func (j *job) join(ctx context.Context, day market.Time, pieces []*piece) error {
	if len(pieces) == 1 && len(pieces[0].Forgotten) == 0 && pieces[0].AsSent() && !pieces[0].NewestFirst {
		j.joined[day] = pieces[0].run.ticks(ctx)
		return nil
	}
	if err := j.findOverlaps(ctx, pieces); err != nil {
		return err
	}
	s := newDaySorter(j, pieces)
	if ordered, ok := oneAfterAnother(pieces, s.pieces); ok {
		if err := judgeAcrossCuts(ctx, day, ordered); err != nil {
			return err
		}
		asSent, err := areAsSent(ctx, ordered)
		if asSent || err != nil {
			j.joined[day] = endToEnd(ctx, ordered...)
			return err
		}
	}
	sorted, err := s.sort(ctx)
	j.joined[day] = sorted.ticks(ctx)
	return err
}

// oneAfterAnother returns the order in which the pieces were written, unless some
// were written side by side. Where their times cannot tell, it is the order given.
func oneAfterAnother(given, byTime []*piece) (ordered []*piece, ok bool) {
	if timesMingle(byTime) && followEachOther(given) {
		return given, true
	}
	for i, p := range byTime {
		if slices.ContainsFunc(byTime[:i], p.runsBeside) {
			return nil, false
		}
	}
	return byTime, true
}

// areAsSent reports whether a feed could have sent one piece after another. Pieces
// that share only a few seconds look as if some stamps had run out of order, so it
// looks for other signs of that.
func areAsSent(ctx context.Context, pieces []*piece) (bool, error) {
	var whole tickfile.Survey
	endings := map[tick]*piece{} // the pieces' last ticks that have no total to give a repeat away
	for _, p := range pieces {
		if p.NewestFirst {
			return false, nil
		}
		for t, err := range endToEnd(ctx, p) {
			if err != nil {
				return false, err
			}
			whole.Add(whole.SpanOf(t.symbol), t.time, t.size.Known())
			if t.total.Known() || t.size.Known() {
				continue
			}
			if earlier := endings[*t]; earlier != nil && earlier != p && t.time < earlier.Symbols[t.symbol].Newest {
				return false, nil
			}
			if p.Newest.Sub(t.time) <= tickfile.JitterMax {
				endings[*t] = p
			}
		}
	}
	return whole.AsSent(), nil
}

// runsBeside reports whether two pieces have different symbols of the same time.
func (p *piece) runsBeside(other *piece) bool {
	if p.sharesSymbol(other) {
		return false
	}
	// A part of a few rows may well have none of its neighbour's symbols.
	return p.Shared(&other.Span) > 0 && p.Ticks > len(p.Symbols) && other.Ticks > len(other.Symbols)
}

// inOrderOfTime returns the pieces oldest first, and where their times are alike as given.
func inOrderOfTime(pieces []*piece) []*piece {
	return slices.SortedStableFunc(slices.Values(pieces), func(a, b *piece) int {
		return cmp.Or(cmp.Compare(a.Start(), b.Start()), cmp.Compare(a.Newest, b.Newest), cmp.Compare(a.Oldest, b.Oldest))
	})
}

// timesMingle reports whether some piece reaches back into the time of the one before.
func timesMingle(pieces []*piece) bool {
	for i := 1; i < len(pieces); i++ {
		if pieces[i].Oldest < pieces[i-1].Newest {
			return true
		}
	}
	return false
}

// followEachOther reports whether each piece could go on from where those before it end.
func followEachOther(pieces []*piece) bool {
	var newest market.Time
	for _, p := range pieces {
		if p.repeats > 0 || newest.Sub(p.Start()) > tickfile.JitterMax {
			return false
		}
		newest = max(newest, p.Newest)
	}
	return true
}

// place is where a tick is: its number in its piece, counted from 1.
type place struct {
	piece  *piece
	number int
}

// row is a tick and its place.
type row struct {
	*tick
	place
}

// rowsOf yields the ticks that count of one piece after another.
func rowsOf(ctx context.Context, pieces ...*piece) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		for _, p := range pieces {
			read := 0
			for t, err := range p.run.ticks(ctx) {
				read++
				if err == nil && !p.counts(read, t) {
					continue
				}
				if at := p.corrected[read]; err == nil && at != 0 {
					t = new(*t)
					t.time = at
				}
				if !yield(row{tick: t, place: place{piece: p, number: read}}, err) || err != nil {
					return
				}
			}
		}
	}
}

// endToEnd is rowsOf without the places.
func endToEnd(ctx context.Context, pieces ...*piece) iter.Seq2[*tick, error] {
	return func(yield func(*tick, error) bool) {
		for r, err := range rowsOf(ctx, pieces...) {
			if !yield(r.tick, err) {
				return
			}
		}
	}
}
