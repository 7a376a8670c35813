package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// summary is what one file held, and what was built over the time that it covers.
type summary struct {
	name                       string
	ticks, symbols, bars, gaps int
	from, to                   market.Time
}

// readFile gives a file's ticks to the store.
func (j *job) readFile(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	ticks, err := tickfile.NewScanner(file, name)
	if err != nil {
		return err
	}
	f := &summary{name: name, from: store.Forever}
	rankers := map[market.Symbol]*ranker{}
	var day market.Time
	for ctx.Err() == nil {
		t, err := ticks.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		f.ticks++
		f.from = min(f.from, t.Time)
		f.to = max(f.to, t.Time)
		if rankers[t.Symbol] == nil {
			rankers[t.Symbol] = &ranker{source: f.from, first: t.Time, latest: t.Time}
			j.filesOf[t.Symbol] = append(j.filesOf[t.Symbol], f)
			f.symbols++
		}
		if t.Time < day || t.Time >= day.Add(dayLength) {
			day = tickfile.DayOf(t.Time)
		}
		kept := store.Tick{Quote: t.Quote, TradeTime: t.TradeTime}
		rankers[t.Symbol].rank(&kept)
		if err := j.tx.AddTick(day, &kept); err != nil {
			return err
		}
		if f.ticks%progressTicks == 0 {
			j.Report(fmt.Sprintf("%s: %d ticks so far%s", name, f.ticks, share(file)))
		}
	}
	for _, note := range ticks.Notes() {
		j.Report(note)
	}
	j.files = append(j.files, f)
	return context.Cause(ctx)
}

// share says how much of a file has been read, or nothing if it is a pipe.
func share(file *os.File) string {
	info, statErr := file.Stat()
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || info.Size() == 0 {
		return ""
	}
	return fmt.Sprintf(", %d%%", 100*offset/info.Size())
}

// count credits a 1-second entry to the files that cover it.
func (j *job) count(e *series.Entry) {
	for _, f := range j.filesOf[e.Symbol] {
		switch {
		case e.End <= f.from || e.Start > f.to:
		case e.IsGap():
			f.gaps++
		default:
			f.bars++
		}
	}
}
