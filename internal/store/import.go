package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

var errImporting = errors.New("another import or download")

// Import changes a provider, wholly or not at all, while a gateway may be
// running. What is stored stays unless Replace or SetAside names it: an entry that
// overlaps a stored one of its series is skipped.
type Import struct {
	opts    Options
	lock    *flock.Flock
	folder  folder
	stored  *Reader
	staging *Draft // holds the new files until Commit
	ticks   tickKeeper
	spooled int64 // bytes

	cuts    map[market.Symbol][]cut
	aside   []series.Entry     // what Commit moves to damaged/
	mended  map[partition]bool // those that were checked, and whether they had damage
	skipped int
	removed int
}

// BeginImport starts an import, unless another is running. The caller must
// Close it.
func BeginImport(dir, provider string, opts Options) (*Import, error) {
	f, err := folderOf(dir, provider, opts.Fault)
	if err != nil {
		return nil, err
	}
	if err := atomicfile.MakeFolder(f.under("journal")); err != nil {
		return nil, err
	}
	m := &Import{opts: opts.withDefaults(), lock: flock.New(f.under("journal", "lock")), folder: f, cuts: map[market.Symbol][]cut{}, mended: map[partition]bool{}}
	m.staging = m.newDraft(f.under("journal", "staging"))
	m.staging.admit = m.admit
	locked, err := m.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("%w into %s is running: wait for it to end", errImporting, dir)
	}
	if err := m.begin(); err != nil {
		return nil, errors.Join(err, m.lock.Unlock())
	}
	return m, nil
}

func (m *Import) begin() error {
	j, err := loadJournal(m.folder)
	if err != nil {
		return err
	}
	for _, damage := range j.damage {
		if filepath.Ext(damage.Path) == ".parquet" {
			continue // it is repaired when an import comes to its day
		}
		if err := m.setFileAside(damage); err != nil {
			return err
		}
	}
	// Without a state file, the files of an unfinished Commit would count.
	if _, missing := os.Stat(m.folder.statePath()); missing != nil {
		kept, err := m.folder.keptFiles()
		if err != nil {
			return err
		}
		for _, file := range kept {
			j.sealed = max(j.sealed, file.number)
		}
		if err := m.folder.saveState(j.state.encode(j.sealed)); err != nil {
			return err
		}
	}
	m.stored = newReader(m.folder, j)
	m.staging.last = j.sealed
	if err := m.rollBack(); err != nil {
		return err
	}
	return m.findKept()
}

// setFileAside moves a damaged file to damaged/. A Parquet file of bars leaves
// behind its readable rows, and gaps for the rest.
func (m *Import) setFileAside(damage *DamageError) error {
	if filepath.Ext(damage.Path) == ".parquet" {
		aside, err := m.stored.repair(damage.Path)
		if aside != "" {
			m.opts.Log.Warn("set a damaged file aside", "file", damage.Path, "cause", damage.Cause, "now", aside)
		}
		return err
	}
	aside := m.folder.asidePath(damage.Path)
	m.opts.Log.Warn("setting a damaged file aside", "file", damage.Path, "cause", damage.Cause, "now", aside)
	return m.folder.rename(damage.Path, aside)
}

// Stored reads the provider as it was when the import began.
func (m *Import) Stored() *Reader { return m.stored }

// NotePath returns the path of a file that the caller keeps with the provider's state.
func (m *Import) NotePath(name string) string { return m.folder.under("journal", name) }

// Append adds entries, in any order. It holds a bounded amount in memory.
func (m *Import) Append(ctx context.Context, entries []series.Entry) error {
	return m.staging.Append(ctx, entries)
}

// admit returns those of one series' entries that have a place in the provider.
func (m *Import) admit(ctx context.Context, run []series.Entry) ([]series.Entry, error) {
	if from, to := m.stored.Span(run[0].Symbol); to <= from {
		return run, nil
	}
	isCut := func(e series.Entry) bool { return m.cutOf(&e) != nil }
	uncut := slices.DeleteFunc(slices.Clone(run), isCut)
	if len(uncut) == 0 {
		return run, nil
	}
	fresh, err := m.stored.unseen(ctx, uncut)
	if len(uncut) < len(run) { // what the others overlap makes way for them
		fresh = append(fresh, slices.DeleteFunc(slices.Clone(run), func(e series.Entry) bool { return !isCut(e) })...)
		slices.SortFunc(fresh, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
	}
	m.skipped += len(run) - len(fresh)
	return fresh, err
}

// Commit makes the import visible. It returns the number of entries that were
// added, and of those that were there already.
func (m *Import) Commit(ctx context.Context) (added, skipped int, err error) {
	var writers errgroup.Group
	writers.Go(func() error { return m.staging.settle(ctx) })
	writers.Go(func() error { return m.writeKept(ctx) })
	if err := writers.Wait(); err != nil {
		return 0, 0, err
	}
	offered := m.staging.entries + m.skipped
	partitions, err := m.stageReplacements(ctx)
	if err != nil {
		return 0, 0, err
	}
	if len(partitions) == 0 && len(m.ticks.staged) == 0 {
		return 0, m.skipped, nil
	}
	next, err := m.nextState(ctx)
	if err != nil {
		return 0, 0, err
	}
	if err := m.install(partitions); err != nil {
		return 0, 0, err
	}
	if err := m.folder.saveState(next.encode(m.staging.last)); err != nil {
		return 0, 0, err
	}
	if err := m.tidy(ctx, partitions); err != nil {
		m.opts.Log.Warn("imported, but could not merge the files with earlier ones", "err", err)
	}
	return offered - m.skipped, m.skipped, nil
}

// install moves the staged files into the provider. They are numbered past its
// state, and the files that they replace stay, so rollBack can undo it.
func (m *Import) install(partitions []partition) error {
	if err := m.installAside(); err != nil {
		return err
	}
	if err := m.installKept(); err != nil {
		return err
	}
	for _, p := range partitions {
		parts, _, err := m.staging.folder.parts(p)
		if err != nil {
			return err
		}
		for _, name := range parts {
			if name.first <= m.stored.sealed {
				if err := m.folder.raiseBarrier(p); err != nil {
					return err
				}
			}
			if err := m.folder.rename(m.staging.folder.partPath(p, name), m.folder.partPath(p, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

// tidy merges the files of a committed import with the earlier ones.
func (m *Import) tidy(ctx context.Context, partitions []partition) error {
	for _, p := range partitions {
		err := m.folder.mergeAll(ctx, p)
		if asDamage(err) != nil {
			_, err = m.mend(p)
			err = cmp.Or(err, m.folder.mergeAll(ctx, p))
		}
		if err != nil {
			return err
		}
		if err := m.removeIfEmpty(p); err != nil {
			return err
		}
	}
	return m.findKept()
}

func asDamage(err error) *DamageError {
	damage, _ := errors.AsType[*DamageError](err)
	return damage
}

func (f folder) mergeAll(ctx context.Context, p partition) error {
	for {
		merged, err := f.mergeOnce(ctx, p, true)
		if err != nil || !merged {
			return err
		}
	}
}

// Close ends the import, and discards it unless it was committed.
func (m *Import) Close() error { return errors.Join(m.rollBack(), m.lock.Unlock()) }

// rollBack clears up after an import, this one or one that was killed.
func (m *Import) rollBack() error {
	if _, err := os.Stat(m.staging.folder.root); err != nil {
		return nil // it left nothing
	}
	j, err := loadJournal(m.folder)
	if err != nil {
		return err
	}
	uncommitted, err := m.folder.filesPast(j.sealed)
	if err != nil {
		return err
	}
	for _, path := range uncommitted {
		if err := m.folder.remove(path); err != nil {
			return err
		}
	}
	partitions, err := m.folder.partitions(shelves...)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		if _, err := m.folder.sweep(p); err != nil {
			return err
		}
	}
	return m.folder.remove(m.staging.folder.root)
}

// filesPast lists the Parquet files and kept ticks that are numbered past sealed.
func (f folder) filesPast(sealed int64) (paths []string, err error) {
	partitions, err := f.partitions(shelves...)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		current, replaced, err := f.parts(p)
		if err != nil {
			return nil, err
		}
		for _, name := range append(current, replaced...) {
			if name.last > sealed {
				paths = append(paths, f.partPath(p, name))
			}
		}
	}
	kept, err := f.keptFiles()
	for _, file := range kept {
		if file.number > sealed {
			paths = append(paths, f.keptPath(file))
		}
	}
	return paths, err
}

// committedParts lists the files of p that count. One that an import has installed
// replaces the others only once the state says that the import is committed.
func (f folder) committedParts(p partition) ([]part, error) {
	current, replaced, err := f.parts(p)
	if err != nil || len(replaced) == 0 || f.is(Live) || f.is(Candles) {
		return current, err
	}
	j, err := loadJournal(f)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(current, func(name part) bool { return name.last > j.sealed }) {
		return replaced, nil
	}
	return current, nil
}
