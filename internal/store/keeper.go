package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

// keepRetry is the wait after a seal or a merge has failed.
const keepRetry = 5 * time.Second

// newRecorder takes over a Reader, which goes on from its journal.
func (s *Store) newRecorder(reader *Reader) *Recorder {
	r := &Recorder{
		Reader: reader, store: s, opts: s.opts,
		active:   &segment{part: part{first: reader.sealed + 1, last: reader.sealed + 1}, tail: reader.tails[0]},
		unmarked: map[market.Symbol]bool{}, heldAbsences: map[absenceID]series.Absence{}, suspects: map[string]suspect{},
		logWake: make(chan struct{}, 1), keepWake: make(chan struct{}, 1),
		filesLock: make(chan struct{}, 1), logLock: make(chan struct{}, 1), writeLock: make(chan struct{}, 1),
		writeAhead: make(chan chan struct{}, 1),
	}
	r.absorb = r.absorbInbox
	r.mend = r.awaitMend
	r.life, r.cancel = context.WithCancel(context.Background())
	return r
}

// recover has what the last run left in its logs sealed, and its damage set aside.
func (r *Recorder) recover(j *journal) {
	for _, damage := range j.damage {
		r.suspect(damage)
	}
	r.damage = nil
	r.powerCut = j.powerCut(r.folder)
	if j.last > j.sealed || len(j.damage) > 0 || j.tail.bytes > 0 {
		r.active.last = max(j.last, r.active.first)
		r.freeze()
	}
}

// start runs the logger, the writer, and the keeper, which does the slow work on
// Parquet files.
func (r *Recorder) start() {
	wake.Up(r.keepWake)
	r.running.Go(func() { r.runLogger(r.life) })
	r.running.Go(func() { r.runWriter(r.life) })
	r.running.Go(func() { r.runKeeper(r.life) })
}

func (r *Recorder) stop() {
	r.cancel()
	r.running.Wait()
	_ = r.flush() // finish makes up for a failure, or reports its own
}

// finish seals whatever there is, once the goroutines have stopped.
func (r *Recorder) finish() error {
	r.filesLock <- struct{}{}
	defer func() { <-r.filesLock }()
	if err := r.seal(); err != nil {
		return err
	}
	r.lock()
	r.closed = true
	r.closeHoles()
	tapeEnds := r.opts.Quotes && r.tape.to != 0 && !r.tape.ended
	if tapeEnds {
		r.tape.ended = true
	}
	if tapeEnds || r.active.logBytes > 0 || r.active.memory() > 0 {
		r.freeze()
	}
	r.mu.Unlock()
	return r.seal()
}

func (r *Recorder) runKeeper(ctx context.Context) {
	for {
		select {
		case <-r.keepWake:
		case <-ctx.Done():
			return
		}
		err := r.keep(ctx)
		if ctx.Err() != nil {
			return
		}
		r.mu.Lock()
		failedBefore := r.sealErr != nil
		r.sealErr = err
		r.mu.Unlock()
		if err == nil {
			continue
		}
		if !failedBefore {
			r.opts.Log.Error("cannot write the recording's Parquet files; trying again", "err", err)
		}
		select {
		case <-time.After(keepRetry):
			wake.Up(r.keepWake)
		case <-ctx.Done():
		}
	}
}

// withFiles runs work while nothing else changes Parquet files or the state file.
func (r *Recorder) withFiles(ctx context.Context, work func() error) error {
	select {
	case r.filesLock <- struct{}{}:
		defer func() { <-r.filesLock }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keep frees space before it uses any, so that a retention relieves a full disk.
func (r *Recorder) keep(ctx context.Context) error {
	now := market.TimeOf(r.opts.Now())
	err := r.withFiles(ctx, func() error { return r.expire(now) })
	for more := true; more && err == nil; {
		err = r.withFiles(ctx, func() (err error) {
			more, err = r.keepStep(ctx, now)
			return err
		})
	}
	r.dayBytes.Store(r.folder.largestDay(now))
	r.measureFree()
	return err
}

// keepStep merges once at most, as memory fills while a seal waits.
func (r *Recorder) keepStep(ctx context.Context, now market.Time) (more bool, err error) {
	if r.untidy == nil {
		partitions, err := r.folder.partitions(shelves...)
		if err != nil {
			return false, err
		}
		r.untidy = map[partition]bool{}
		r.unfinished = map[partition]bool{}
		for _, p := range partitions {
			r.untidy[p] = true
		}
	}
	if done, err := r.sealIfLogged(); !done {
		return false, err
	}
	if err := r.setAside(); err != nil {
		return false, err
	}
	if len(r.untidy) == 0 {
		return false, r.removeSealedLogs()
	}
	return true, r.tidy(ctx, now)
}

// tidy takes one step of merging.
func (r *Recorder) tidy(ctx context.Context, now market.Time) error {
	p := slices.MinFunc(slices.Collect(maps.Keys(r.untidy)), func(a, b partition) int {
		return cmp.Or(cmp.Compare(b.from, a.from), cmp.Compare(a.shelf.name, b.shelf.name))
	})
	merged, err := r.folder.mergeOnce(ctx, p, p.to <= now)
	if damage, ok := errors.AsType[*DamageError](err); ok {
		if p.shelf.hasEvents {
			r.leaveDamaged(p, damage)
		} else {
			r.suspect(damage)
		}
		return nil
	}
	if merged {
		r.footers.Purge()
	} else if err == nil {
		delete(r.untidy, p)
		if p.to > now {
			r.unfinished[p] = true
		}
	}
	return err
}

// leaveDamaged stops the merging of a partition of events. The damaged file stays
// where it is, since that is how a replay knows of the loss.
func (r *Recorder) leaveDamaged(p partition, damage *DamageError) {
	delete(r.untidy, p)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.setAsides, damage.Path) {
		r.setAsides = append(r.setAsides, damage.Path)
		r.opts.Log.Warn("a file of the tape is damaged", "file", damage.Path, "cause", damage.Cause)
	}
}

// sealIfLogged reports whether nothing is left frozen. It waits for the logger
// to be done with the segment, which would otherwise bring its log back.
func (r *Recorder) sealIfLogged() (bool, error) {
	r.mu.Lock()
	frozen := r.frozen
	logged := frozen != nil && frozen.logged()
	r.mu.Unlock()
	if !logged {
		return frozen == nil, nil
	}
	err := r.seal()
	return err == nil, err
}

// sealNow seals all that has been appended, and saves the state as it is.
func (r *Recorder) sealNow() error {
	for frozeActive := false; !frozeActive; {
		r.lock()
		if r.frozen == nil {
			r.freeze()
			frozeActive = true
		}
		r.mu.Unlock()
		if err := r.flush(); err != nil {
			return err
		}
		if err := r.seal(); err != nil {
			return err
		}
	}
	return nil
}

// seal turns the frozen segment, if any, into Parquet files. Until the state
// file says so they do not count, and a crash has them written again.
func (r *Recorder) seal() error {
	r.mu.Lock()
	s := r.frozen
	r.mu.Unlock()
	if s == nil {
		return nil
	}
	written, err := r.folder.writeTail(s.tail, s.part)
	if err != nil {
		return err
	}
	if err := r.setAside(); err != nil {
		return err
	}
	if err := r.folder.saveState(s.state); err != nil {
		return err
	}
	r.mu.Lock()
	r.frozen = nil
	r.tails = []*tail{r.active.tail}
	r.sealed = s.last
	r.mu.Unlock()
	if r.untidy != nil {
		for _, p := range written {
			r.untidy[p] = true
		}
		maps.Copy(r.untidy, r.unfinished)
		clear(r.unfinished)
	}
	wake.Up(r.logWake) // it may have holes to close, or a segment to freeze
	return r.removeSealedLogs()
}

func (r *Recorder) removeSealedLogs() error {
	logs, err := r.folder.logs()
	for _, n := range logs {
		if err == nil && n <= r.sealed { // which only changes under filesLock
			err = r.folder.remove(r.folder.logPath(n))
		}
	}
	return err
}

// expire deletes the partitions that are wholly older than the retention, and
// forgets the symbols that have nothing newer.
func (r *Recorder) expire(now market.Time) error {
	if r.opts.Retention == 0 {
		return nil
	}
	cutoff := now.Add(-r.opts.Retention)
	partitions, err := r.folder.partitions(shelves...)
	for _, p := range partitions {
		if err == nil && p.to <= cutoff {
			r.losses.Add(1)
			err = r.folder.remove(r.folder.partitionPath(p))
		}
	}
	oldest := dailyShelf.partitionAt(cutoff).from
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tape.keep(span{from: tapeShelf.partitionAt(cutoff).from, to: Forever})
	maps.DeleteFunc(r.state, func(symbol market.Symbol, known *symbolState) bool {
		return known.ends != series.Ends{} && known.reach() <= oldest && !r.unmarked[symbol]
	})
	return err
}
