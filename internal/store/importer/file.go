package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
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

// tickSource is a file whose ticks are being given to the store.
type tickSource struct {
	*job
	*summary
	instruments map[market.Symbol]*instrument
	newestFirst bool
	fit         sessionFit
}

// instrument is how far one symbol of a file has got.
type instrument struct {
	ranker
	schedule  *calendar.Schedule
	day       market.Time
	admission admission // of that day

	// second is the latest ticks with one stamp, in a file that is newest first.
	second []store.Tick
}

func (j *job) takeTicks(ctx context.Context, files []string) error {
	for _, name := range files {
		if err := j.readTicks(ctx, name); err != nil {
			return err
		}
	}
	for d := range j.waiting {
		if err := j.decide(ctx, d, false); err != nil {
			return err
		}
	}
	return nil
}

// readTicks gives a file's ticks to the store.
func (j *job) readTicks(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	ticks, err := tickfile.NewScanner(file, name, j.Read)
	if err != nil {
		return err
	}
	f := &tickSource{job: j, summary: &summary{name: name, from: store.Forever}, instruments: map[market.Symbol]*instrument{}}
	for t, err := range readAhead(f.scan(ticks)) {
		if err != nil {
			return err
		}
		if err := f.take(ctx, t); err != nil {
			return err
		}
		if f.ticks%progressTicks == 0 {
			j.Report(fmt.Sprintf("%s: %d ticks so far%s", name, f.ticks, share(file)))
		}
		if f.ticks%batchItems == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if err := f.finish(ctx); err != nil {
		return err
	}
	j.reportFile(name, ticks, &f.fit)
	j.files = append(j.files, f.summary)
	return context.Cause(ctx)
}

// scan yields a file's ticks. By the first, it has set newestFirst.
func (f *tickSource) scan(ticks *tickfile.Scanner) iter.Seq2[*store.Tick, error] {
	return func(yield func(*store.Tick, error) bool) {
		var kept store.Tick
		t, err := ticks.Next()
		f.newestFirst = ticks.NewestFirst()
		for ; err == nil; t, err = ticks.Next() {
			kept = store.Tick{
				Symbol: t.Symbol, Time: t.Time, TradeTime: t.TradeTime, Total: t.Volume, Size: t.Size,
				Last: t.Last, OpenInterest: t.OpenInterest, Open: t.Open, High: t.High, Low: t.Low,
			}
			if !yield(&kept, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

func (f *tickSource) take(ctx context.Context, t *store.Tick) error {
	f.ticks++
	f.from = min(f.from, t.Time)
	f.to = max(f.to, t.Time)
	in := f.instruments[t.Symbol]
	if in == nil {
		in = f.addInstrument(t)
	} else {
		f.fit.add(in.schedule, t.Time) // a symbol's first row may be a snapshot of any age
	}
	if !f.newestFirst {
		return f.keep(ctx, in, t)
	}
	if len(in.second) > 0 && in.second[0].Time != t.Time || len(in.second) == tiesMax {
		if err := f.keepSecond(ctx, in); err != nil {
			return err
		}
	}
	in.second = append(in.second, *t)
	return nil
}

func (f *tickSource) addInstrument(t *store.Tick) *instrument {
	in := &instrument{schedule: f.Calendar.For(t.Symbol)}
	if !f.newestFirst {
		in.ranker = ranker{source: f.from, first: t.Time}
	}
	f.instruments[t.Symbol] = in
	f.filesOf[t.Symbol] = append(f.filesOf[t.Symbol], f.summary)
	f.symbols++
	return in
}

// keepSecond keeps the ticks that wait, in the order in which they happened.
func (f *tickSource) keepSecond(ctx context.Context, in *instrument) error {
	for i := range slices.Backward(in.second) {
		if err := f.keep(ctx, in, &in.second[i]); err != nil {
			return err
		}
	}
	in.second = in.second[:0]
	return nil
}

// finish keeps each symbol's oldest second, with which a file that is newest first ends.
func (f *tickSource) finish(ctx context.Context) error {
	for _, in := range f.instruments {
		if len(in.second) == 0 {
			continue
		}
		in.source = f.from
		in.first = in.second[0].Time
		if err := f.keepSecond(ctx, in); err != nil {
			return err
		}
	}
	return nil
}

func (f *tickSource) keep(ctx context.Context, in *instrument, t *store.Tick) (err error) {
	if t.Time < in.day || t.Time >= in.day.Add(dayLength) {
		in.day = tickfile.DayOf(t.Time)
		in.admission = undecided
	}
	in.rank(t)
	if in.admission == admitted {
		return f.tx.AddTick(in.day, t)
	}
	in.admission, err = f.offer(ctx, symbolDay{symbol: t.Symbol, day: in.day}, t)
	return err
}

// readFile is a file of ticks or candles that has been read to its end.
type readFile interface {
	Columns() string
	Notes() []string
	Zoneless() bool
}

func (j *job) reportFile(name string, file readFile, fit *sessionFit) {
	j.Report(file.Columns())
	for _, note := range file.Notes() {
		j.Report(note)
	}
	if warning := fit.warning(file.Zoneless(), j.Read); warning != "" {
		j.Report(name + ": " + warning)
	}
}

// share says how much of a file has been read, or nothing if it is a pipe.
func share(file *os.File) string {
	info, statErr := file.Stat()
	offset, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr != nil || seekErr != nil || offset == 0 || offset > info.Size() {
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
