package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// SetAsideAfter moves what cannot have happened by cutoff to files under
// damaged/: bars and gaps that end after it, and later quotes. It then takes each
// symbol's ends, and a mark that lay after cutoff, back to what remains. A bar
// that only ends after cutoff was closed early, and would shut out the real one.
//
// Recording goes on meanwhile, but a series takes no entry earlier than its
// impossible ones until this returns. After a crash or an error nothing is lost,
// and another call finishes the work. It writes nothing if all is in order.
func (r *Recorder) SetAsideAfter(ctx context.Context, cutoff market.Time) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()
	err := r.withFiles(ctx, func() error {
		if r.life.Err() != nil {
			return errClosed
		}
		return r.setAsideAfter(ctx, cutoff)
	})
	if err != nil {
		return fmt.Errorf("set aside the rows of %s that are dated in the future: %w", r.folder.provider, err)
	}
	return nil
}

func (r *Recorder) setAsideAfter(ctx context.Context, cutoff market.Time) error {
	ahead, quotesAhead := r.aheadInMemory(cutoff)
	if len(ahead) > 0 || quotesAhead {
		// This leaves Parquet files as the only place to look, and no log to bring the rows back.
		if err := r.sealNow(); err != nil {
			return err
		}
	}
	if err := r.moveQuotesAfter(ctx, cutoff); err != nil {
		return err
	}
	if len(ahead) == 0 {
		return nil
	}
	if err := r.moveEntriesAfter(ctx, cutoff); err != nil {
		return err
	}
	// The state comes last: for as long as it lies ahead, the next call starts again.
	if err := r.rewind(ctx, ahead, cutoff); err != nil {
		return err
	}
	return r.sealNow()
}

func markedAfter(m *series.Mark, cutoff market.Time) bool {
	return m.Through > cutoff || m.Day > cutoff
}

func (s *symbolState) handedOverAfter(cutoff market.Time) bool {
	return s.handover != nil && slices.Max(s.handover.ends[:]) > cutoff
}

// aheadInMemory returns the state of each symbol that reaches past cutoff, and
// whether any quote that is not yet sealed does.
func (r *Recorder) aheadInMemory(cutoff market.Time) (symbols map[market.Symbol]symbolState, quotes bool) {
	symbols = map[market.Symbol]symbolState{}
	var runs [][]byte
	r.lock()
	for symbol, known := range r.state {
		if known.reach() > cutoff || markedAfter(&known.mark, cutoff) || known.handedOverAfter(cutoff) {
			symbols[symbol] = *known
		}
	}
	for _, t := range r.tails {
		for _, bodies := range t.quotes {
			runs = append(runs, bodies)
		}
	}
	r.mu.Unlock()
	for _, bodies := range runs {
		for d := (decoder{rest: bodies}); len(d.rest) > 0; {
			if at, _ := d.quote(); at > cutoff {
				return symbols, true
			}
		}
	}
	return symbols, false
}

// filesAfter lists the files of the partitions that reach past cutoff.
func (f folder) filesAfter(cutoff market.Time, shelves ...shelf) (paths []string, err error) {
	partitions, err := f.partitions(shelves...)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		if p.to <= cutoff {
			continue
		}
		parts, err := f.sweep(p)
		if err != nil {
			return nil, err
		}
		for _, name := range parts {
			paths = append(paths, f.partPath(p, name))
		}
	}
	return paths, nil
}

// mixture is a file with impossible rows, and the number of its rows of each kind.
type mixture struct {
	path              string
	sound, impossible int
}

func (m *mixture) count(impossible bool) {
	if impossible {
		m.impossible++
	} else {
		m.sound++
	}
}

func (r *Recorder) moveEntriesAfter(ctx context.Context, cutoff market.Time) error {
	paths, err := r.folder.filesAfter(cutoff, barShelf, timeframeShelf, dailyShelf)
	if err != nil {
		return err
	}
	var files []mixture
	for _, path := range paths {
		m, err := countEntries(path, cutoff)
		if damage, ok := errors.AsType[*DamageError](err); ok {
			r.suspect(damage)
			if err := r.setAside(); err != nil {
				return err
			}
			m, err = countEntries(path, cutoff)
		}
		if unlessGone(err) != nil {
			return err
		}
		if m.impossible > 0 {
			files = append(files, m)
		}
	}
	return r.move(files, "future-bars.parquet",
		func(w io.Writer, paths []string) error {
			return WriteParquet(w, entriesOf(ctx, paths, func(e *series.Entry) bool { return e.End > cutoff }))
		},
		func(w io.Writer, paths []string) error {
			return writeIndexed(w, entriesOf(ctx, paths, func(e *series.Entry) bool { return e.End <= cutoff }))
		})
}

func countEntries(path string, cutoff market.Time) (mixture, error) {
	m := mixture{path: path}
	file, err := openSealed(path)
	if err != nil || file.LastEnd <= cutoff {
		return m, err
	}
	err = scanFile(path, func(e *series.Entry) { m.count(e.End > cutoff) })
	return m, err
}

// entriesOf yields the wanted entries of each file in turn.
func entriesOf(ctx context.Context, paths []string, wanted func(*series.Entry) bool) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, path := range paths {
			file, err := openSealed(path)
			if err != nil {
				yield(series.Entry{}, err)
				return
			}
			for e, err := range interleave(ctx, []*source{{file: file}}) {
				if (err != nil || wanted(&e)) && !yield(e, err) {
					return
				}
			}
		}
	}
}

func (r *Recorder) moveQuotesAfter(ctx context.Context, cutoff market.Time) error {
	paths, err := r.folder.filesAfter(cutoff, quoteShelf)
	if err != nil {
		return err
	}
	var files []mixture
	for _, path := range paths {
		m, err := countQuotes(ctx, path, cutoff)
		if _, damaged := errors.AsType[*DamageError](err); damaged {
			r.opts.Log.Warn("cannot look for quotes that are dated in the future", "err", err)
		} else if err != nil {
			return err
		} else if m.impossible > 0 {
			files = append(files, m)
		}
	}
	return r.move(files, "future-quotes.parquet",
		func(w io.Writer, paths []string) error {
			return copyQuotes(ctx, w, paths, func(at market.Time) bool { return at > cutoff })
		},
		func(w io.Writer, paths []string) error {
			return copyQuotes(ctx, w, paths, func(at market.Time) bool { return at <= cutoff })
		})
}

func countQuotes(ctx context.Context, path string, cutoff market.Time) (mixture, error) {
	m := mixture{path: path}
	file, err := openParquet(path, quoteSchema)
	if err != nil || file.latestQuote() <= cutoff {
		return m, err
	}
	err = file.eachQuote(ctx, func(q *quoteRow) error {
		m.count(q.at > cutoff)
		return nil
	})
	return m, err
}

// move writes the impossible rows of all the files to one new file under
// damaged/, and only then replaces each file with its sound rows.
func (r *Recorder) move(files []mixture, name string, writeImpossible, writeSound func(w io.Writer, paths []string) error) error {
	if len(files) == 0 {
		return nil
	}
	var paths []string
	var rows int
	for _, m := range files {
		paths = append(paths, m.path)
		rows += m.impossible
	}
	aside := r.folder.asidePath(r.folder.under("", name))
	if err := r.folder.create(aside, func(w io.Writer) error { return writeImpossible(w, paths) }); err != nil {
		return err
	}
	r.opts.Log.Warn("setting aside rows that are dated in the future", "provider", r.folder.provider, "rows", rows, "file", aside)
	r.mu.Lock()
	r.setAsides = append(r.setAsides, aside)
	r.mu.Unlock()
	defer r.losses.Add(1)
	for _, m := range files {
		var err error
		if m.sound == 0 {
			err = r.folder.removePart(m.path)
		} else {
			err = r.folder.create(m.path, func(w io.Writer) error { return writeSound(w, []string{m.path}) })
		}
		r.footers.forget(m.path)
		if err != nil {
			return err
		}
	}
	return nil
}

// rewind takes the given symbols' states back to the entries that remain.
func (r *Recorder) rewind(ctx context.Context, ahead map[market.Symbol]symbolState, cutoff market.Time) error {
	for symbol, was := range ahead {
		now, err := r.remaining(ctx, was, cutoff)
		if err != nil {
			return err
		}
		r.lock()
		known := r.state.of(symbol)
		if known.ends == was.ends {
			known.first = now.first
		}
		for tf, end := range now.ends {
			if known.ends[tf] == was.ends[tf] { // else the series has gone on meanwhile
				known.ends[tf] = end
			}
		}
		if markedAfter(&known.mark, cutoff) {
			known.mark = series.Mark{Symbol: symbol, Through: known.ends[market.Second1], Released: known.mark.Released}
		}
		if known.handedOverAfter(cutoff) {
			known.handover = &handover{symbol: symbol, turn: known.turn()}
		}
		r.mu.Unlock()
	}
	return nil
}

// remaining returns a symbol's earliest start and latest ends, as its files have them.
func (r *Recorder) remaining(ctx context.Context, was symbolState, cutoff market.Time) (symbolState, error) {
	// The Recorder's own reads would wait for the keeper to mend a damaged file,
	// and the keeper waits for this.
	files := r.withoutMending(was)
	now := symbolState{first: Forever, ends: was.ends}
	for tf := range series.Timeframes {
		id := seriesID{Timeframe: tf, Symbol: was.mark.Symbol}
		if was.ends[tf] > cutoff {
			last, err := files.lastBy(ctx, id, cutoff)
			if err != nil {
				return now, err
			}
			now.ends[tf] = last.End
		}
		if now.ends[tf] != 0 && now.first > was.first {
			first, err := files.firstAfter(ctx, id, 0)
			if err != nil {
				return now, err
			}
			if first.End != 0 {
				now.first = min(now.first, first.Start)
			}
		}
	}
	return now, nil
}

// withoutMending returns a Reader of one symbol's sealed entries.
func (r *Recorder) withoutMending(known symbolState) *Reader {
	r.mu.Lock()
	defer r.mu.Unlock()
	files := newReader(r.folder, &journal{state: state{known.mark.Symbol: &known}, tail: newTail(), sealed: r.sealed})
	files.footers = r.footers
	return files
}
