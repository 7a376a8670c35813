// Package importer builds bars from tick files into the store, with the builder
// that makes the live ones. The store keeps each day's ticks as a set, and the
// day's bars are built from that alone, so it cannot matter how they were split
// over files and commands.
package importer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	// progressTicks is how many ticks pass between reports of progress.
	progressTicks = 250_000

	dayLength = 24 * time.Hour
)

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

// job is one import.
type job struct {
	Options
	tx       *store.Import
	files    []*summary
	filesOf  map[market.Symbol][]*summary
	warned   map[string]bool
	setAside uint64 // readings that the builders did not believe
}

// Import stores the bars and gaps of all the files, or of none. It returns how
// many were added, and how many the store had already.
func Import(ctx context.Context, files []string, opts Options) (added, skipped int, err error) {
	tx, err := store.BeginImport(opts.DataDir, store.ImportProvider, store.Options{Log: opts.Log})
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	j := &job{Options: opts, tx: tx, filesOf: map[market.Symbol][]*summary{}, warned: map[string]bool{}}
	if err := j.stage(ctx, files); err != nil {
		return 0, 0, fmt.Errorf("%w; nothing was imported", err)
	}
	added, skipped, err = tx.Commit(ctx)
	if err == nil {
		j.summarize()
	}
	return added, skipped, err
}

func (j *job) stage(ctx context.Context, files []string) error {
	for _, name := range files {
		if err := j.readFile(ctx, name); err != nil {
			return err
		}
	}
	if err := j.setAsideFuture(ctx, market.TimeOf(time.Now())); err != nil {
		return err
	}
	given, err := j.tx.MergeTicks(ctx)
	if err != nil {
		return err
	}
	days, err := j.withNeighbours(ctx, given)
	if err != nil {
		return err
	}
	for _, day := range days {
		if err := j.buildDay(ctx, day); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) summarize() {
	for _, f := range j.files {
		j.Report(fmt.Sprintf("%s: ticks %d, symbols %d, one-second bars %d, gaps %d", f.name, f.ticks, f.symbols, f.bars, f.gaps))
	}
	if j.setAside > 0 {
		j.Report(fmt.Sprintf("set aside readings that the ticks around them contradict: %d", j.setAside))
	}
	replaced, impossible := j.tx.Removed()
	if replaced > 0 {
		j.Report(fmt.Sprintf("replaced %d bars and gaps of an earlier import", replaced))
	}
	if impossible > 0 {
		j.Report(fmt.Sprintf("moved %d impossible bars and gaps of an earlier import to damaged/", impossible))
	}
}

// warn reports each warning once, though every day has a builder of its own.
func (j *job) warn(warning string) {
	if !j.warned[warning] {
		j.warned[warning] = true
		j.Report(warning)
	}
}
