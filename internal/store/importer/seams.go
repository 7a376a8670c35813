package importer

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// judgeAcrossCuts corrects the times of a day's pieces, which are in the order written.
// A stamp beside a cut had rows on one side only when its file was read.
func judgeAcrossCuts(ctx context.Context, day market.Time, pieces []*piece) error {
	if len(pieces) < 2 {
		return nil
	}
	for v, err := range judged(rowsOf(ctx, pieces...)) {
		if err != nil {
			return err
		}
		if v.after != v.before && tickfile.DayOf(v.after) == day {
			v.piece.correct(v.number, v.after)
		}
	}
	return nil
}

// verdict is a row's time before and after it was judged.
type verdict struct {
	place
	before, after market.Time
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
			waiting = append(waiting, verdict{place: r.place, before: r.time})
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
