package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// keepRetry is the wait after a seal or a merge has failed.
const keepRetry = 5 * time.Second

// openRecorder recovers a provider and starts its two goroutines: the logger,
// and the keeper, which does the slow work on Parquet files.
func openRecorder(f folder, opts Options) (*Recorder, error) {
	j, err := loadJournal(f)
	if err != nil {
		return nil, err
	}
	r := &Recorder{
		Reader: newReader(f, j), opts: opts,
		unmarked: map[market.Symbol]bool{}, suspects: map[string]suspect{},
		logWake: make(chan struct{}, 1), keepWake: make(chan struct{}, 1),
	}
	r.absorb, r.mend = r.absorbInbox, r.awaitMend
	dir := filepath.Join(f.root, "damaged")
	r.setAsides, err = list(dir, func(name string) (string, bool) {
		return filepath.Join(dir, name), strings.Contains(name, "="+f.provider+"_")
	})
	if err != nil {
		return nil, err
	}
	r.life, r.cancel = context.WithCancel(context.Background())
	for _, damage := range j.damage {
		r.suspect(damage)
	}
	r.active = &segment{part: part{j.sealed + 1, j.sealed + 1}, tail: j.tail}
	if j.last > j.sealed || len(j.damage) > 0 {
		r.active.last = max(j.last, r.active.first)
		r.freeze()
	}
	wake(r.keepWake)
	r.running.Go(func() { r.runLogger(r.life) })
	r.running.Go(func() { r.runKeeper(r.life) })
	return r, nil
}

func (r *Recorder) stop() {
	r.cancel()
	r.running.Wait()
	_ = r.flush() // finish makes up for a failure, or reports its own
}

// finish seals whatever there is, once the goroutines have stopped.
func (r *Recorder) finish() error {
	if err := r.seal(); err != nil {
		return err
	}
	r.lock()
	r.closed = true
	if r.closeHoles(); r.active.logBytes > 0 || r.active.memory() > 0 {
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
			wake(r.keepWake)
		case <-ctx.Done():
		}
	}
}

// keep frees space before it uses any, so that a retention relieves a full disk.
func (r *Recorder) keep(ctx context.Context) error {
	now := market.TimeOf(r.opts.Now())
	if err := r.expire(now); err != nil {
		return err
	}
	if r.untidy == nil {
		partitions, err := r.folder.partitions(barShelf, timeframeShelf, dailyShelf)
		if err != nil {
			return err
		}
		r.untidy, r.unfinished = map[partition]bool{}, map[partition]bool{}
		for _, p := range partitions {
			r.untidy[p] = true
		}
	}
	for {
		// Between merges, as memory fills while a seal waits.
		if done, err := r.sealIfLogged(); !done {
			return err
		}
		if err := r.setAside(); err != nil {
			return err
		}
		if len(r.untidy) == 0 {
			return r.removeSealedLogs()
		}
		if err := r.tidy(ctx, now); err != nil {
			return err
		}
	}
}

// tidy takes one step of merging.
func (r *Recorder) tidy(ctx context.Context, now market.Time) error {
	p := slices.MinFunc(slices.Collect(maps.Keys(r.untidy)), func(a, b partition) int {
		return cmp.Or(cmp.Compare(b.from, a.from), cmp.Compare(a.shelf.name, b.shelf.name))
	})
	merged, err := r.folder.mergeOnce(ctx, p, p.to <= now)
	if damage, ok := errors.AsType[*DamageError](err); ok {
		r.suspect(damage)
		return nil
	}
	if merged {
		r.mu.Lock()
		clear(r.footers)
		r.mu.Unlock()
	} else if err == nil {
		if delete(r.untidy, p); p.to > now {
			r.unfinished[p] = true
		}
	}
	return err
}

// sealIfLogged reports whether nothing is left frozen. It waits for the logger
// to be done with the segment, which would otherwise bring its log back.
func (r *Recorder) sealIfLogged() (bool, error) {
	r.mu.Lock()
	frozen := r.frozen
	logged := frozen != nil && len(frozen.unlogged) == 0
	r.mu.Unlock()
	if !logged {
		return frozen == nil, nil
	}
	err := r.seal()
	return err == nil, err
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
	r.frozen, r.tails, r.sealed = nil, []*tail{r.active.tail}, s.last
	r.mu.Unlock()
	if r.untidy != nil {
		for _, p := range written {
			r.untidy[p] = true
		}
		maps.Copy(r.untidy, r.unfinished)
		clear(r.unfinished)
	}
	wake(r.logWake) // it may have holes to close, or a segment to freeze
	return r.removeSealedLogs()
}

func (r *Recorder) removeSealedLogs() error {
	logs, err := r.folder.logs()
	for _, n := range logs {
		if err == nil && n <= r.sealed { // which only the keeper changes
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
	maps.DeleteFunc(r.state, func(symbol market.Symbol, known *symbolState) bool {
		return known.ends != series.Ends{} && max(slices.Max(known.ends[:]), known.mark.Through) <= oldest && !r.unmarked[symbol]
	})
	return err
}
