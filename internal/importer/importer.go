// Package importer builds bars from tick files into the store, with the builder
// that makes the live ones.
package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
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
	for _, file := range files {
		if err := importFile(ctx, tx, file, &opts); err != nil {
			return 0, 0, fmt.Errorf("%w; nothing was imported", err)
		}
	}
	return tx.Commit(ctx)
}

func importFile(ctx context.Context, tx *store.Import, name string, opts *Options) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	ticks, err := tickfile.NewReader(file, name, opts.Calendar)
	if err != nil {
		return err
	}
	p := player{tx: tx, builder: bars.New(bars.Options{
		Calendar: opts.Calendar,
		Grace:    opts.Grace,
		Warn:     func(warning string) { opts.Report(name + ": " + warning) },
	})}
	for {
		t, err := ticks.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		p.play(t)
		if err := p.save(ctx); err != nil {
			return err
		}
		if p.ticks%progressTicks == 0 {
			opts.Report(fmt.Sprintf("%s: %d ticks so far%s", name, p.ticks, share(file)))
		}
	}
	p.builder.Finish(p.now)
	if err := p.save(ctx); err != nil {
		return err
	}
	for _, note := range ticks.Notes() {
		opts.Report(note)
	}
	opts.Report(fmt.Sprintf("%s: ticks %d, symbols %d, one-second bars %d, gaps %d", name, p.ticks, p.symbols, p.bars, p.gaps))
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
	tx      *store.Import
	builder *bars.Builder
	now     bars.Instant

	ticks, symbols, bars, gaps int
}

func (p *player) play(t *tickfile.Tick) {
	if t.AfterOutage {
		p.builder.Down(p.now)
	}
	if t.First {
		p.builder.Add(t.Symbol, bars.Past{})
		p.symbols++
	}
	p.now = bars.Instant{Wall: t.At, Mono: t.At.Sub(0)}
	p.builder.Tick(p.now, &bars.Tick{Quote: t.Quote, TradeTime: t.TradeTime, Snapshot: t.First})
	p.ticks++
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
