// Package importer builds bars from tick files into the store, with the builder
// that makes the live ones.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/bars"
	"github.com/tickmux/tickmux/internal/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/tickfile"
	"github.com/tickmux/tickmux/market"
)

// progressTicks is how many ticks pass between reports of progress.
const progressTicks = 250_000

// Options configure an import.
type Options struct {
	DataDir  string
	Calendar *calendar.Calendar
	Grace    time.Duration

	// Report is given progress, warnings and each file's summary, as lines for
	// a person.
	Report func(line string)
	Log    *slog.Logger // for the store
}

// Import stores the bars and gaps of all the files, or of none, and returns how
// many were added and how many were left out because the store had their span.
func Import(ctx context.Context, files []string, opts Options) (added, skipped int, err error) {
	tx, err := store.BeginImport(opts.DataDir, store.FyersImport, store.Options{Log: opts.Log})
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	job := job{Options: opts, tx: tx, unfinished: map[market.Symbol]unfinished{}}
	for _, file := range inOrder(files, opts.Calendar) {
		if err := job.importFile(ctx, file); err != nil {
			return 0, 0, fmt.Errorf("%w; nothing was imported", err)
		}
	}
	for symbol := range job.unfinished {
		if err := job.finish(ctx, symbol); err != nil {
			return 0, 0, err
		}
	}
	return tx.Commit(ctx)
}

// inOrder sorts files by when they begin, unless one can be read only once.
func inOrder(files []string, cal *calendar.Calendar) []string {
	pipe := func(name string) bool {
		info, err := os.Stat(name)
		return err != nil || !info.Mode().IsRegular()
	}
	if len(files) == 1 || slices.ContainsFunc(files, pipe) {
		return files
	}
	begins := map[string]market.Time{}
	for _, name := range files {
		begins[name] = beginning(name, cal)
	}
	return slices.SortedStableFunc(slices.Values(files), func(a, b string) int { return cmp.Compare(begins[a], begins[b]) })
}

// beginning returns the time of a file's first row that is no snapshot, or 0. A
// fault in the file is reported when it is imported.
func beginning(name string, cal *calendar.Calendar) market.Time {
	file, err := os.Open(name)
	if err != nil {
		return 0
	}
	defer file.Close()
	ticks, err := tickfile.NewReader(file, name, cal)
	for err == nil {
		var t *tickfile.Tick
		if t, err = ticks.Next(); err == nil && !t.First {
			return t.At
		}
	}
	return 0
}

// job is one import.
type job struct {
	Options
	tx         *store.Import
	unfinished map[market.Symbol]unfinished
}

// unfinished is where a file left a symbol. Its longer bars stay open, as a
// later file may hold more of that day.
type unfinished struct {
	bars.Past
	from, to market.Time // what has been played of it
}

// finish closes the bars that a file left open.
func (j *job) finish(ctx context.Context, symbol market.Symbol) error {
	builder := bars.New(bars.Options{Calendar: j.Calendar})
	builder.Add(symbol, j.unfinished[symbol].Past)
	builder.Finish(bars.Instant{})
	delete(j.unfinished, symbol)
	return j.tx.Append(ctx, builder.Take().Entries)
}

func (j *job) importFile(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	ticks, err := tickfile.NewReader(file, name, j.Calendar)
	if err != nil {
		return err
	}
	p := player{job: j, since: map[market.Symbol]market.Time{}, builder: bars.New(bars.Options{
		Calendar: j.Calendar,
		Grace:    j.Grace,
		Warn:     func(warning string) { j.Report(name + ": " + warning) },
	})}
	for {
		t, err := ticks.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if err := p.play(ctx, t); err != nil {
			return err
		}
		if p.ticks%progressTicks == 0 {
			j.Report(fmt.Sprintf("%s: %d ticks so far%s", name, p.ticks, share(file)))
		}
	}
	p.builder.Close(p.now)
	for symbol, from := range p.since {
		j.unfinished[symbol] = unfinished{p.builder.PastOf(symbol), from, p.now.Wall}
	}
	if err := p.save(ctx); err != nil {
		return err
	}
	for _, note := range ticks.Notes() {
		j.Report(note)
	}
	if p.repeated > 0 {
		j.Report(fmt.Sprintf("%s: left out rows whose time an earlier file covers: %d", name, p.repeated))
	}
	j.Report(fmt.Sprintf("%s: ticks %d, symbols %d, one-second bars %d, gaps %d", name, p.ticks, len(p.since), p.bars, p.gaps))
	return nil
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

// player gives one file's ticks to a builder, each as if it came at its stamp.
type player struct {
	*job
	builder *bars.Builder
	since   map[market.Symbol]market.Time // for each symbol of the builder
	now     bars.Instant

	ticks, repeated, bars, gaps int
}

func (p *player) play(ctx context.Context, t *tickfile.Tick) (err error) {
	if t.AfterOutage {
		p.builder.Down(p.now)
	}
	snapshot := t.First
	if _, added := p.since[t.Symbol]; !added {
		snapshot, err = p.add(ctx, t)
	}
	p.now = bars.Instant{Wall: t.At, Mono: t.At.Sub(0)}
	p.builder.Tick(p.now, &bars.Tick{Quote: t.Quote, TradeTime: t.TradeTime, Snapshot: snapshot || t.First})
	p.ticks++
	return cmp.Or(err, p.save(ctx))
}

// add starts a symbol at t, unless an earlier file has covered that time. If one
// stopped earlier in the day, the symbol goes on as it would after a restart.
func (p *player) add(ctx context.Context, t *tickfile.Tick) (added bool, err error) {
	left, known := p.unfinished[t.Symbol]
	if known && left.from <= t.At && t.At <= left.to {
		p.repeated++
		return false, nil
	}
	if !known || t.At < left.from || !p.Calendar.For(t.Symbol).Day(left.to).Holds(t.At) {
		left, err = unfinished{from: t.At}, p.finish(ctx, t.Symbol)
	}
	p.builder.Add(t.Symbol, left.Past)
	p.since[t.Symbol] = left.from
	return true, err
}

func (p *player) save(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	entries := p.builder.Take().Entries
	for i := range entries {
		switch {
		case entries[i].Timeframe != market.Second1:
		case entries[i].IsGap():
			p.gaps++
		default:
			p.bars++
		}
	}
	return p.tx.Append(ctx, entries)
}
