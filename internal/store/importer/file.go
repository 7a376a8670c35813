package importer

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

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

// tickSource is a file whose ticks are being read into pieces.
type tickSource struct {
	*job
	*summary
	path        string       // absolute
	instruments []instrument // by number
	fit         sessionFit
	rows        int // idle ones too
	edges       edges

	days   map[market.Time]*growingPiece
	latest *growingPiece // that of the last tick
}

// instrument spares a symbol's ticks the look-ups by its name.
type instrument struct {
	schedule *calendar.Schedule

	// Of its last tick.
	piece  *growingPiece
	span   *tickfile.Span // in that piece
	number int            // in its batch
}

func (j *job) takeTicks(ctx context.Context, files []string) error {
	for _, name := range files {
		if err := j.readTicks(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// readTicks adds a file's pieces to those that are given.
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
	path, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	f := &tickSource{
		job: j, summary: &summary{name: name, from: store.Forever}, path: strings.ToValidUTF8(path, "?"),
		days: map[market.Time]*growingPiece{},
	}
	for t, err := range readAhead(func(out *outbox[scanned]) error { return scan(ticks, out) }) {
		if err != nil {
			return err
		}
		if err := f.take(t); err != nil {
			return err
		}
		if f.rows%progressTicks == 0 {
			j.Report(fmt.Sprintf("%s: %d ticks so far%s", name, f.rows, share(file)))
		}
		if f.rows%batchItems == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	if err := f.flushBut(nil); err != nil {
		return err
	}
	for _, p := range f.days {
		p.NewestFirst = len(f.days) > 1 && ticks.NewestFirst()
	}
	f.edges.labelHosts(f.days)
	j.reportFile(name, ticks, &f.fit)
	j.files = append(j.files, f.summary)
	return context.Cause(ctx)
}

// scanned is a tick, and the number of its symbol in its file.
type scanned struct {
	tick
	number int
}

func scan(ticks *tickfile.Scanner, out *outbox[scanned]) error {
	for row, err := range ticks.All() {
		if err != nil {
			return err
		}
		t, err := out.add()
		if err != nil {
			return err
		}
		t.number = row.Number
		t.symbol = row.Symbol
		t.time = row.Time
		t.stamp = row.Stamp
		t.tradeTime = row.TradeTime
		t.total = row.Volume
		t.size = row.Size
		t.last = row.Last
		t.lastSize = row.LastSize
		t.openInterest = row.OpenInterest
		t.open = row.Open
		t.high = row.High
		t.low = row.Low
	}
	return nil
}

func (f *tickSource) take(t *scanned) error {
	f.rows++
	if !t.idle() {
		f.ticks++
	}
	f.from = min(f.from, t.time)
	f.to = max(f.to, t.time)
	for len(f.instruments) <= t.number {
		f.instruments = append(f.instruments, instrument{})
	}
	in := &f.instruments[t.number]
	if in.schedule != nil {
		f.fit.add(in.schedule, t.time) // a symbol's first row may be a snapshot of any age
	} else {
		in.schedule = f.Calendar.For(t.symbol)
		f.filesOf[t.symbol] = append(f.filesOf[t.symbol], f.summary)
		f.symbols++
	}
	p := f.pieceAt(t.time)
	if in.piece != p {
		in.piece = p
		in.span = p.SpanOf(t.symbol)
	}
	p.note(in.span, &t.tick)
	f.edges.add(p, &t.tick)
	in.number = p.writer.numberOf(t.symbol, in.number)
	if err := p.writer.addAs(in.number, &t.tick); err != nil || f.rows%batchTicks != 0 {
		return err
	}
	return f.flushBut(p) // so that memory is bounded however many days the file has
}

func (f *tickSource) pieceAt(at market.Time) *growingPiece {
	if f.latest != nil && f.latest.day <= at && at < f.latest.day.Add(dayLength) {
		return f.latest
	}
	day := tickfile.DayOf(at)
	if f.days[day] == nil {
		f.days[day] = f.newPiece(day, label{File: f.path, EqualRows: f.EqualRows})
		f.given[day] = append(f.given[day], f.days[day].piece)
	}
	f.latest = f.days[day]
	return f.latest
}

func (f *tickSource) flushBut(spared *growingPiece) error {
	for _, p := range f.days {
		if p == spared {
			continue
		}
		if err := p.flush(); err != nil {
			return err
		}
	}
	return nil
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
