package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gofrs/flock"

	"github.com/tickmux/tickmux/internal/series"
)

// Import adds entries to a provider, all of them or none, while a gateway may be
// running. What is already stored stays: an entry that overlaps a stored one of
// its series is skipped, so importing twice changes nothing.
type Import struct {
	opts    Options
	lock    *flock.Flock
	folder  folder
	staging folder // holds the new files until Commit
	stored  *Reader

	tail           *tail
	body           []byte
	state          state // as it will be
	last           int64 // the number of the last file staged
	added, skipped int
}

// BeginImport starts an import, unless another is running. The caller must
// Close it.
func BeginImport(dir, provider string, opts Options) (*Import, error) {
	f, err := folderOf(dir, provider, opts.Fault)
	if err != nil {
		return nil, err
	}
	if err := makeDir(f.under("journal")); err != nil {
		return nil, err
	}
	m := &Import{opts: opts.withDefaults(), lock: flock.New(f.under("journal", "lock")), folder: f, staging: f, tail: newTail(), state: state{}}
	m.staging.root = f.under("journal", "staging")
	if locked, err := m.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another import into %s is running: wait for it to end", dir)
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
		if err := m.setAside(damage); err != nil {
			return err
		}
	}
	// Without a state file, the files of an unfinished Commit would count.
	if _, missing := os.Stat(m.folder.statePath()); missing != nil {
		if err := m.folder.saveState(j.state.encode(j.sealed)); err != nil {
			return err
		}
	}
	for symbol, known := range j.state {
		*m.state.of(symbol) = *known
	}
	m.stored, m.last = newReader(m.folder, j), j.sealed
	return m.rollBack()
}

func (m *Import) setAside(damage *DamageError) error {
	aside := m.folder.asidePath(damage.Path)
	m.opts.Log.Warn("setting a damaged file aside", "file", damage.Path, "cause", damage.Cause, "now", aside)
	return m.folder.rename(damage.Path, aside)
}

// Append adds entries, in any order. It holds a bounded amount in memory.
func (m *Import) Append(ctx context.Context, entries []series.Entry) error {
	for i := range entries {
		m.body = appendEntry(m.body[:0], &entries[i])
		if m.tail.addEntry(idOf(&entries[i]), m.body); m.tail.bytes >= m.opts.sealBytes() {
			if err := m.stage(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// stage writes what is new in the tail to the staging folder.
func (m *Import) stage(ctx context.Context) error {
	fresh := newTail()
	for id, bodies := range m.tail.entries {
		run := slices.Collect(unpack(id.Symbol, bodies))
		offered := len(run)
		run, err := m.stored.unseen(ctx, inOrder(run))
		if err != nil {
			return err
		}
		for i := range run {
			m.state.of(id.Symbol).note(&run[i])
			m.body = appendEntry(m.body[:0], &run[i])
			fresh.addEntry(id, m.body)
		}
		m.added, m.skipped = m.added+len(run), m.skipped+offered-len(run)
		delete(m.tail.entries, id)
	}
	m.tail = newTail()
	m.last++
	_, err := m.staging.writeTail(fresh, part{m.last, m.last})
	return err
}

// Commit makes the import visible. It returns the number of entries that were
// added, and of those that were there already.
func (m *Import) Commit(ctx context.Context) (added, skipped int, err error) {
	if err := m.stage(ctx); err != nil || m.added == 0 {
		return 0, m.skipped, err
	}
	partitions, err := m.staging.partitions(shelves...)
	if err != nil {
		return 0, 0, err
	}
	if err := m.merge(ctx, m.staging, partitions); err != nil {
		return 0, 0, err
	}
	for _, p := range partitions {
		parts, _, err := m.staging.parts(p)
		for _, name := range parts {
			if err == nil {
				err = m.folder.rename(m.staging.partPath(p, name), m.folder.partPath(p, name))
			}
		}
		if err != nil {
			return 0, 0, err
		}
	}
	if err := m.folder.saveState(m.state.encode(m.last)); err != nil {
		return 0, 0, err
	}
	if err := m.merge(ctx, m.folder, partitions); err != nil {
		m.opts.Log.Warn("imported, but could not merge the files with earlier ones", "err", err)
	}
	return m.added, m.skipped, nil
}

func (m *Import) merge(ctx context.Context, f folder, partitions []partition) error {
	for _, p := range partitions {
		for more := true; more; {
			var err error
			more, err = f.mergeOnce(ctx, p, true)
			if damage, ok := errors.AsType[*DamageError](err); ok && f.root == m.folder.root {
				more, err = true, m.setAside(damage)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Close ends the import, and discards it unless it was committed.
func (m *Import) Close() error { return errors.Join(m.rollBack(), m.lock.Unlock()) }

// rollBack clears up after an import, this one or one that was killed.
func (m *Import) rollBack() error {
	if _, err := os.Stat(m.staging.root); err != nil {
		return nil // it left nothing
	}
	j, err := loadJournal(m.folder)
	if err != nil {
		return err
	}
	partitions, err := m.folder.partitions(shelves...)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		parts, err := m.folder.sweep(p)
		for _, name := range parts {
			if err == nil && name.first > j.sealed {
				err = m.folder.remove(m.folder.partPath(p, name))
			}
		}
		if err != nil {
			return err
		}
	}
	return m.folder.remove(m.staging.root)
}
