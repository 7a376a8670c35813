package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// SetAsideAfter moves what cannot have happened by cutoff to files under
// damaged/: bars and gaps that end after it, and what the tape has after it. It then takes each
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
	ahead, eventsAhead := r.aheadInMemory(cutoff)
	if len(ahead) > 0 || eventsAhead {
		// This leaves Parquet files as the only place to look, and no log to bring the rows back.
		if err := r.sealNow(); err != nil {
			return err
		}
	}
	for _, s := range []shelf{quoteShelf, tapeShelf} {
		if err := r.moveEventsAfter(ctx, s, cutoff); err != nil {
			return err
		}
	}
	if len(ahead) == 0 && !eventsAhead {
		return nil
	}
	if err := r.moveEntriesAfter(ctx, cutoff); err != nil {
		return err
	}
	// The state comes last: for as long as it lies ahead, the next call starts again.
	if err := r.rewind(ctx, ahead, cutoff); err != nil {
		return err
	}
	r.store.rewindTape(cutoff)
	r.lock()
	r.tape.keep(span{to: cutoff})
	r.mu.Unlock()
	return r.sealNow()
}

func markedAfter(m *series.Mark, cutoff market.Time) bool {
	return m.Through > cutoff || m.Day > cutoff
}

func (s *symbolState) handedOverAfter(cutoff market.Time) bool {
	return s.handover != nil && slices.Max(s.handover.ends[:]) > cutoff
}

// aheadInMemory returns the state of each symbol that reaches past cutoff, and
// whether the tape or any event that is not yet sealed does.
func (r *Recorder) aheadInMemory(cutoff market.Time) (symbols map[market.Symbol]symbolState, events bool) {
	symbols = map[market.Symbol]symbolState{}
	var runs [][]byte
	r.lock()
	for symbol, known := range r.state {
		if known.reach() > cutoff || markedAfter(&known.mark, cutoff) || known.handedOverAfter(cutoff) {
			symbols[symbol] = *known
		}
	}
	for _, t := range r.tails {
		runs = slices.AppendSeq(runs, maps.Values(t.events))
	}
	latest := r.tape.to
	r.mu.Unlock()
	for _, packed := range runs {
		for e := range unpackEvents(stream{}, packed) {
			latest = max(latest, e.Position)
		}
	}
	return symbols, latest.Time() > cutoff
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
	entries := func(path string) (iter.Seq2[series.Entry, error], error) {
		file, err := openSealed(path)
		return interleaveFiles(ctx, []*sealedFile{file}), err
	}
	return r.move(files, "future-bars.parquet",
		func(w io.Writer, paths []string) error {
			return WriteParquet(w, rowsOf(paths, entries, func(e series.Entry) bool { return e.End > cutoff }))
		},
		func(w io.Writer, paths []string) error {
			return writeIndexed(w, rowsOf(paths, entries, func(e series.Entry) bool { return e.End <= cutoff }))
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

// rowsOf yields the wanted rows of each file in turn.
func rowsOf[Row any](paths []string, open func(path string) (iter.Seq2[Row, error], error), wanted func(Row) bool) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for _, path := range paths {
			rows, err := open(path)
			if err != nil {
				yield(*new(Row), err)
				return
			}
			for row, err := range rows {
				if (err != nil || wanted(row)) && !yield(row, err) {
					return
				}
			}
		}
	}
}

func (r *Recorder) moveEventsAfter(ctx context.Context, s shelf, cutoff market.Time) error {
	paths, err := r.folder.filesAfter(cutoff, s)
	if err != nil {
		return err
	}
	var files []mixture
	for _, path := range paths {
		m, err := countEvents(ctx, path, cutoff)
		switch {
		case unlessDamage(err) != nil:
			return err
		case err != nil:
			r.opts.Log.Warn("cannot look for rows that are dated in the future", "err", err)
		case m.impossible > 0:
			files = append(files, m)
		}
	}
	events := func(path string) (iter.Seq2[event, error], error) {
		file, err := openEvents(path)
		return interleaveEvents(ctx, file), err
	}
	schema := tapeSchema
	if s == quoteShelf {
		schema = wideQuoteSchema
	}
	return r.move(files, "future-"+s.name+".parquet",
		func(w io.Writer, paths []string) error {
			return writeEvents(w, schema, rowsOf(paths, events, func(e event) bool { return e.Position.Time() > cutoff }))
		},
		func(w io.Writer, paths []string) error {
			return writeEvents(w, schema, rowsOf(paths, events, func(e event) bool { return e.Position.Time() <= cutoff }))
		})
}

func countEvents(ctx context.Context, path string, cutoff market.Time) (mixture, error) {
	m := mixture{path: path}
	file, err := openEvents(path)
	if err != nil || file.events.Last.Time() <= cutoff {
		return m, err
	}
	for e, err := range interleaveEvents(ctx, file) {
		if err != nil {
			return m, err
		}
		m.count(e.Position.Time() > cutoff)
	}
	return m, nil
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
		r.footers.Remove(m.path)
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
			first, err := firstAfter(ctx, files, id, 0)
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
