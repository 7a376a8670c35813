package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// mendWait is how long reads wait, in all, for the gaps that replace a damaged file.
const mendWait = time.Minute

// suspect is a file that waits to be set aside.
type suspect struct {
	*DamageError
	tried   <-chan struct{} // closed after the keeper's first attempt, or mendWait
	release context.CancelFunc
}

func (r *Recorder) suspect(damage *DamageError) (tried <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.suspects[damage.Path]; !known {
		ctx, release := context.WithTimeout(r.life, mendWait)
		r.suspects[damage.Path] = suspect{damage, ctx.Done(), release}
	}
	wake(r.keepWake)
	return r.suspects[damage.Path].tried
}

// awaitMend reports damage to the keeper, and waits for it to try its remedy.
func (r *Recorder) awaitMend(ctx context.Context, damage *DamageError) {
	select {
	case <-r.suspect(damage):
	case <-ctx.Done():
	}
}

// setAside moves damaged files to a folder of their own.
func (r *Recorder) setAside() error {
	r.mu.Lock()
	suspects := maps.Clone(r.suspects)
	r.mu.Unlock()
	for path, s := range suspects {
		aside := r.folder.asidePath(path)
		r.losses.Add(1)
		moved, err := r.replace(path, aside)
		r.footers.forget(path)
		r.mu.Lock()
		if err == nil {
			delete(r.suspects, path)
		}
		if moved {
			r.setAsides = append(r.setAsides, aside)
		}
		r.mu.Unlock()
		if s.release(); err != nil {
			return err
		} else if moved {
			r.opts.Log.Warn("set a damaged file aside", "file", path, "cause", s.Cause, "now", aside)
		}
	}
	return nil
}

// replace moves a file aside, unless it has gone or been replaced already. A
// Parquet file of what the gateway published leaves gaps in its place.
func (r *Recorder) replace(path, aside string) (moved bool, err error) {
	var gaps []series.Entry
	if filepath.Ext(path) == ".parquet" {
		err = scanFile(path, func(*series.Entry) {})
		if _, damaged := errors.AsType[*DamageError](err); !damaged {
			return false, unlessGone(err)
		}
		if gaps, err = r.gapsFor(path); err != nil {
			return false, err
		}
	}
	// A link leaves no moment with neither the file nor its gaps. Not every file system has them.
	linked := len(gaps) > 0 && makeDir(filepath.Dir(aside)) == nil && os.Link(path, aside) == nil && syncDir(filepath.Dir(aside)) == nil
	if !linked {
		if err := r.folder.rename(path, aside); err != nil || len(gaps) == 0 {
			return err == nil, unlessGone(err)
		}
	}
	err = r.folder.create(path, func(w io.Writer) error {
		return writeIndexed(w, func(yield func(series.Entry, error) bool) {
			for _, gap := range gaps {
				if !yield(gap, nil) {
					return
				}
			}
		})
	})
	if err != nil {
		_ = os.Rename(aside, path) // back, for the next attempt; of two links, this moves neither
		if linked {
			_ = os.Remove(aside)
		}
	}
	return err == nil, err
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// gapsFor returns, in the order of their keys, a gap for each series that the
// damaged file may have held part of: from its entry before to its entry after.
func (r *Recorder) gapsFor(damaged string) (gaps []series.Entry, err error) {
	if r.folder.provider != FyersLive && r.folder.provider != GeminiLive {
		return nil, nil // candles are fetched again
	}
	p, before, after, err := r.folder.neighbours(damaged)
	if err != nil {
		return nil, err
	}
	for _, gap := range r.sealedSpans(p) {
		id := idOf(&gap)
		next, err := r.nearest(after, func(f *sealedFile) ([]series.Entry, error) { return f.next(id, 0, Forever) })
		if err != nil {
			return nil, err
		} else if len(next) > 0 {
			gap.End = min(next[0].Start, p.to)
		}
		previous, err := r.nearest(before, func(f *sealedFile) ([]series.Entry, error) { return f.last(id) })
		if err != nil {
			return nil, err
		} else if len(previous) > 0 {
			gap.Start = previous[len(previous)-1].End
		}
		if gap.Start < gap.End && p.holds(gap.End) {
			gaps = append(gaps, gap)
		}
	}
	return gaps, nil
}

// sealedSpans returns, in order, a gap over all that files hold of each series
// that reaches into p, as far as p's end.
func (r *Recorder) sealedSpans(p partition) (spans []series.Entry) {
	r.lock()
	defer r.mu.Unlock()
	for symbol, known := range r.state {
		for tf := range series.Timeframes {
			id, end := seriesID{tf, symbol}, min(known.ends[tf], p.to)
			if hole, open := r.holes[id]; open {
				end = min(end, hole.Start)
			}
			for _, t := range r.tails {
				for e := range unpack(symbol, t.entries[id]) {
					end = min(end, e.Start)
					break
				}
			}
			if shelfOf(tf) == p.shelf && known.first < end && p.from < end {
				spans = append(spans, series.OfGap(market.Gap{Symbol: symbol, Timeframe: tf, Start: known.first, End: end, Reason: market.GapStore}))
			}
		}
	}
	slices.SortFunc(spans, func(a, b series.Entry) int { return idOf(&a).compare(idOf(&b)) })
	return spans
}

// nearest returns what find finds in the first of the files that has anything.
func (r *Reader) nearest(paths []string, find func(*sealedFile) ([]series.Entry, error)) (found []series.Entry, err error) {
	for _, path := range paths {
		file, err := r.footers.open(path)
		if err == nil {
			found, err = find(file)
		}
		if _, damaged := errors.AsType[*DamageError](err); !damaged && (err != nil || len(found) > 0) {
			return found, err
		}
	}
	return nil, nil
}

// neighbours returns a file's partition, and the files of its shelf on either
// side of it, nearest first. A gateway's series run through them in order.
func (f folder) neighbours(path string) (home partition, before, after []string, err error) {
	partitions, err := f.partitions(barShelf, timeframeShelf, dailyShelf)
	i := slices.IndexFunc(partitions, func(p partition) bool { return f.partitionPath(p) == filepath.Dir(path) })
	if i < 0 {
		return home, nil, nil, err
	}
	home = partitions[i]
	for _, p := range slices.DeleteFunc(partitions, func(p partition) bool { return p.shelf != home.shelf }) {
		parts, _, err := f.parts(p)
		if err != nil {
			return home, nil, nil, err
		}
		for _, name := range parts {
			if other := f.partPath(p, name); other < path { // names sort by time
				before = append(before, other)
			} else if other > path {
				after = append(after, other)
			}
		}
	}
	slices.Reverse(before)
	return home, before, after, nil
}
