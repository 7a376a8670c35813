package importer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// nearCut is the longest between a row's two neighbours that shows their files to meet.
const nearCut = time.Minute

// judgeAcrossCuts corrects the times of a day's pieces, which are in the order written.
// A stamp beside a cut had rows on one side only when its file was read.
//
// That order is a guess, since one piece may as well fill a hole in another. So a stamp
// is given up only if it is the only one there, and the rows around it are close together.
func judgeAcrossCuts(ctx context.Context, day market.Time, pieces []*piece) error {
	if len(pieces) < 2 {
		return nil
	}
	var refuted []refutation
	var previous market.Time
	rows := 0
	for v, err := range judged(rowsOf(ctx, pieces...)) {
		if err != nil {
			return err
		}
		rows++
		if last := len(refuted) - 1; last >= 0 && refuted[last].row == rows-1 {
			refuted[last].next = v.after
		}
		switch {
		case v.after == v.before || tickfile.DayOf(v.after) != day:
		case v.after == v.stamp || v.before != v.stamp:
			v.piece.correct(v.number, v.after)
		default:
			refuted = append(refuted, refutation{verdict: v, row: rows, previous: cmp.Or(previous, v.after), next: v.after})
		}
		previous = v.after
	}
	for i, r := range refuted {
		alone := (i == 0 || r.isFarFrom(refuted[i-1])) && (i == len(refuted)-1 || r.isFarFrom(refuted[i+1]))
		sparse := !r.piece.Busy() && r.next.Sub(r.previous) > nearCut
		if !alone || sparse {
			continue
		}
		shared, err := isInAnotherPiece(ctx, r.place, pieces)
		if err != nil {
			return err
		}
		if !shared {
			r.piece.correct(r.number, r.after)
		}
	}
	return nil
}

// isInAnotherPiece reports whether a second recorder has a row too. At another time it
// would no longer be known for a repeat.
func isInAnotherPiece(ctx context.Context, at place, pieces []*piece) (bool, error) {
	var own tick
	for r, err := range rowsOf(ctx, at.piece) {
		if err != nil {
			return false, err
		}
		if r.place == at {
			own = *r.tick
			break
		}
	}
	for r, err := range rowsOf(ctx, pieces...) {
		if err != nil {
			return false, err
		}
		if r.piece != at.piece && *r.tick == own {
			return true, nil
		}
	}
	return false, nil
}

// refutation is a verdict against a stamp that its own file had left standing.
type refutation struct {
	verdict
	row            int         // among all that were judged
	previous, next market.Time // of the rows on either side
}

func (r refutation) isFarFrom(other refutation) bool {
	return max(r.row, other.row)-min(r.row, other.row) > tickfile.StrayMax
}

// verdict is a row's time before and after it was judged.
type verdict struct {
	place
	stamp, before, after market.Time
}

// judged yields the verdict on each row, had they been written so in one file.
func judged(rows iter.Seq2[row, error]) iter.Seq2[verdict, error] {
	return func(yield func(verdict, error) bool) {
		next, stop := iter.Pull2(rows)
		defer stop()
		var waiting []verdict // no more than a Judge holds
		judge := tickfile.NewJudge(func(into *tickfile.Tick) error {
			r, err, more := next()
			if !more {
				return io.EOF
			}
			if err != nil {
				return err
			}
			waiting = append(waiting, verdict{place: r.place, stamp: r.stamp, before: r.time})
			into.Symbol = r.symbol
			into.Time = r.stamp
			into.TradeTime = r.tradeTime
			into.Last = r.last
			into.Volume = r.total
			into.Size = r.size
			return nil
		})
		for {
			t, err := judge.Next()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(verdict{}, err)
				return
			}
			v := waiting[0]
			waiting = waiting[1:]
			v.after = t.Time
			if !yield(v, nil) {
				return
			}
		}
	}
}
