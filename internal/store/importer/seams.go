package importer

import (
	"context"
	"errors"
	"io"

	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// judgeAcrossCuts corrects the times of a day's pieces, which are in the order written.
// A stamp beside a cut had rows on one side only when its file was read.
func judgeAcrossCuts(ctx context.Context, day market.Time, pieces []*piece) error {
	if len(pieces) < 2 {
		return nil
	}
	rows := joinedRows{pieces: pieces, reader: runReader{batches: pieces[0].run}}
	judge := tickfile.NewJudge(func(into *tickfile.Tick) error { return rows.next(ctx, into) })
	for {
		judged, err := judge.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		from := rows.unjudged[0]
		rows.unjudged = rows.unjudged[1:]
		if judged.Time != from.time && tickfile.DayOf(judged.Time) == day {
			from.piece.correct(from.number, judged.Time)
		}
	}
}

// joinedRows reads what endToEnd yields, with the stamps as they were written.
type joinedRows struct {
	pieces []*piece // the first is being read
	reader runReader
	read   int // of that one's ticks

	unjudged []rowPlace // no more than a Judge holds
}

// rowPlace is a tick's number in its piece, counted from 1, and its time there.
type rowPlace struct {
	piece  *piece
	number int
	time   market.Time
}

func (r *joinedRows) next(ctx context.Context, into *tickfile.Tick) error {
	for {
		t, err := r.reader.next(ctx)
		switch {
		case err != nil:
			return err
		case t == nil && len(r.pieces) == 1:
			return io.EOF
		case t == nil:
			r.pieces = r.pieces[1:]
			r.reader = runReader{batches: r.pieces[0].run}
			r.read = 0
			continue
		}
		r.read++
		if !r.pieces[0].counts(r.read, t) {
			continue
		}
		r.unjudged = append(r.unjudged, rowPlace{piece: r.pieces[0], number: r.read, time: t.time})
		into.Symbol = t.symbol
		into.Time = t.stamp
		into.TradeTime = t.tradeTime
		into.Last = t.last
		into.Volume = t.total
		into.Size = t.size
		return nil
	}
}
