// Package importer builds bars from files of ticks or candles into the store. Ticks
// go through the builder that makes the live bars. The store keeps each day's
// ticks, and the day's bars are built from all of them, so it cannot matter how they
// were split over files and commands.
//
// A file's ticks of a day are a piece (file.go, piece.go). The files beside it settle the
// day of its outermost rows (edges.go, strays.go). A day's pieces are then put together
// again (overlap.go, join.go, sortday.go) and played to a builder (day.go).
package importer

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/tickfile"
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

	Read    tickfile.Options
	Candles *Candles // nil if the files hold ticks

	// Replace forgets what was imported earlier for each symbol and day that the
	// files have.
	Replace bool

	// EqualRows settles what the files cannot.
	EqualRows EqualRows

	// Report is given progress, warnings and each file's summary, as lines for
	// a person.
	Report func(line string)
	Log    *slog.Logger // for the store
}

// Candles says what the candles of some files are.
type Candles struct {
	Timeframe market.Timeframe
	Stamped   tickfile.Stamped
}

// job is one import.
type job struct {
	Options
	tx       *store.Import
	files    []*summary
	filesOf  map[market.Symbol][]*summary
	warned   map[string]bool
	setAside uint64 // readings that the builders did not believe
	moved    int    // strays

	// By day.
	given      map[market.Time][]*piece
	pieces     map[market.Time][]*piece // the kept ones, and then the given
	forgotten  map[market.Time][]market.Symbol
	rearranged map[market.Time]bool            // strays have come or gone
	vacated    map[market.Time][]market.Symbol // those that have bars, and have lost a tick
	joined     map[market.Time]iter.Seq2[*tick, error]

	untouched []symbolDay // those left as an earlier import made them
	unchanged int         // entries of days whose candles were all there
}

// Import stores the bars and gaps of all the files, or of none. It returns how
// many were added, and how many the store had already.
func Import(ctx context.Context, files []string, opts Options) (added, skipped int, err error) {
	tx, err := store.BeginImport(opts.DataDir, store.ImportProvider, store.Options{Log: opts.Log})
	if err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, tx.Close()) }()
	j := &job{
		Options: opts, tx: tx, filesOf: map[market.Symbol][]*summary{}, warned: map[string]bool{},
		given: map[market.Time][]*piece{}, pieces: map[market.Time][]*piece{}, forgotten: map[market.Time][]market.Symbol{},
		rearranged: map[market.Time]bool{}, vacated: map[market.Time][]market.Symbol{}, joined: map[market.Time]iter.Seq2[*tick, error]{},
	}
	if err := j.stage(ctx, files); err != nil {
		return 0, 0, fmt.Errorf("%w; nothing was imported", err)
	}
	added, skipped, err = tx.Commit(ctx)
	if err == nil {
		j.summarize()
	}
	return added, skipped + j.unchanged, err
}

func (j *job) stage(ctx context.Context, files []string) error {
	if err := j.setAsideFuture(ctx, market.TimeOf(time.Now())); err != nil {
		return err
	}
	take := j.takeTicks
	if j.Candles != nil {
		take = j.takeCandles
	}
	if err := take(ctx, files); err != nil {
		return err
	}
	given, err := j.keepDays(ctx)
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
	if len(j.untouched) > 0 {
		note := fmt.Sprintf("left out days for which an earlier import has other candles, or another kind of row: %d, such as %s", len(j.untouched), j.untouched[0])
		if !j.Replace {
			note += "; add --replace to replace them"
		}
		j.Report(note)
	}
	if j.moved > 0 {
		j.Report(fmt.Sprintf("rows at the edge of a file that the neighbouring file shows to be of another day, moved there: %d", j.moved))
	}
	if j.setAside > 0 {
		j.Report(fmt.Sprintf("set aside readings that the ticks around them contradict: %d", j.setAside))
	}
	replaced, impossible := j.tx.Removed()
	switch {
	case replaced == 0:
	case j.Replace:
		j.Report(fmt.Sprintf("replaced %d bars and gaps of an earlier import", replaced))
	default:
		j.Report(fmt.Sprintf("replaced %d bars and gaps of an earlier import, by joining its rows to these; if those were wrong, add --replace", replaced))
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
