package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

const dayLength = 24 * time.Hour

// The kinds of file that are kept for a day.
const (
	keptTicks     = "ticks"
	keptInherited = "inherited" // the 1-second entries that the day had before it had ticks
)

// keptFile is a file under ticks/. Of a day's files of one kind, the one with the
// highest number counts.
type keptFile struct {
	keptKey
	number int64
}

type keptKey struct {
	day  market.Time // the start of an Indian day
	kind string
}

func (k keptFile) name() string {
	return fmt.Sprintf("%s.%010d.%s", k.day.UTC().In(calendar.IST()).Format(time.DateOnly), k.number, k.kind)
}

func (f folder) keptPath(k keptFile) string { return f.under("ticks", k.name()) }

// keptFiles lists them by day, and then by number.
func (f folder) keptFiles() ([]keptFile, error) {
	return list(f.under("ticks"), func(name string) (k keptFile, ok bool) {
		var date string
		if _, err := fmt.Sscanf(name, "%10s.%d.%s", &date, &k.number, &k.kind); err != nil {
			return k, false
		}
		day, err := time.ParseInLocation(time.DateOnly, date, calendar.IST())
		k.day = market.TimeOf(day)
		return k, err == nil && name == k.name() && (k.kind == keptTicks || k.kind == keptInherited)
	})
}

// barsOf returns the partition of 1-second bars that has a day's date. Its folder
// exists for as long as the day is imported, even if the day has no bar.
func barsOf(day market.Time) partition { return barShelf.partitionAt(day.Add(dayLength / 2)) }

// tickKeeper is the ticks of an import: those kept before, and those being added.
type tickKeeper struct {
	paths   map[keptKey]string      // the files that count, staged ones included
	batches map[market.Time][]Batch // of each day whose files have been checked
	staged  map[keptKey]bool

	forgotten map[market.Time]map[market.Symbol]bool // by day
}

func (k *tickKeeper) marks(p partition) bool {
	return slices.ContainsFunc(k.days(), func(day market.Time) bool { return barsOf(day) == p })
}

func (k *tickKeeper) days() (days []market.Time) {
	for key := range k.paths {
		if key.kind == keptTicks {
			days = append(days, key.day)
		}
	}
	slices.Sort(days)
	return days
}

// findKept finds the kept files that count and removes the others: those that
// were replaced, and those of a day whose bars the user has deleted.
func (m *Import) findKept() error {
	files, err := m.folder.keptFiles()
	if err != nil {
		return err
	}
	m.ticks = tickKeeper{
		paths: map[keptKey]string{}, batches: map[market.Time][]Batch{}, staged: map[keptKey]bool{},
		forgotten: map[market.Time]map[market.Symbol]bool{},
	}
	for _, file := range slices.Backward(files) {
		_, err := os.Stat(m.folder.partitionPath(barsOf(file.day)))
		if m.ticks.paths[file.keptKey] == "" && !errors.Is(err, fs.ErrNotExist) {
			m.ticks.paths[file.keptKey] = m.folder.keptPath(file)
		} else if err := m.folder.remove(m.folder.keptPath(file)); err != nil {
			return err
		}
	}
	return nil
}

// Forget drops what a symbol's day has inherited, or would. It comes before
// KeepTicks, and leaves the bars to Replace.
func (m *Import) Forget(symbol market.Symbol, day market.Time) {
	if m.ticks.forgotten[day] == nil {
		m.ticks.forgotten[day] = map[market.Symbol]bool{}
	}
	m.ticks.forgotten[day][symbol] = true
}

// KeptTicks returns the batches of the Indian day that starts at day.
func (m *Import) KeptTicks(ctx context.Context, day market.Time) ([]Batch, error) {
	err := m.checkKept(ctx, day)
	return m.ticks.batches[day], err
}

// KeepTicks keeps some batches in place of a day's own, and reports whether they
// differ. None of them is empty.
func (m *Import) KeepTicks(ctx context.Context, day market.Time, batches []Batch) (changed bool, err error) {
	key := keptKey{day: day, kind: keptTicks}
	kept, err := m.KeptTicks(ctx, day)
	if err != nil {
		return false, err
	}
	changed = !slices.Equal(batches, kept)
	switch {
	case m.ticks.paths[key] != "":
		err = m.disinherit(ctx, day)
	case changed:
		err = m.inherit(ctx, day)
	}
	if err != nil || !changed {
		return false, err
	}
	m.ticks.batches[day] = batches
	m.stageKept(key)
	return true, nil
}

// writeKept writes the files of the days whose batches have changed.
func (m *Import) writeKept(ctx context.Context) error {
	for key := range m.ticks.staged {
		if key.kind != keptTicks {
			continue
		}
		fill := func(w io.Writer) error { return writeBatches(ctx, w, m.ticks.batches[key.day]) }
		if err := m.folder.writeAt(m.ticks.paths[key], 0, fill); err != nil {
			return err
		}
	}
	return nil
}

// Mend repairs the damaged files of a day's bars. It returns the days with ticks
// that have lost entries to those.
func (m *Import) Mend(day market.Time) (days []market.Time, err error) {
	for _, s := range []shelf{barShelf, timeframeShelf, dailyShelf} {
		p := s.partitionAt(day.Add(dayLength / 2))
		damaged, err := m.mend(p)
		if err != nil {
			return nil, err
		}
		for _, other := range m.ticks.days() {
			if damaged && other < p.to && p.from < other.Add(dayLength) {
				days = append(days, other)
			}
		}
	}
	return days, nil
}

// stageKept returns where to write a file that Commit is to keep.
func (m *Import) stageKept(key keptKey) (path string) {
	m.ticks.paths[key] = filepath.Join(m.staging.folder.root, keptFile{keptKey: key}.name())
	m.ticks.staged[key] = true
	return m.ticks.paths[key]
}

// checkKept sets aside a day's damaged files. The day's bars then stand in for
// what those held.
func (m *Import) checkKept(ctx context.Context, day market.Time) error {
	k := &m.ticks
	if _, checked := k.batches[day]; checked {
		return nil
	}
	k.batches[day] = nil
	ticks, inherited := keptKey{day: day, kind: keptTicks}, keptKey{day: day, kind: keptInherited}
	if path := k.paths[ticks]; path != "" {
		batches, err := checkBatches(path)
		if damage := asDamage(err); damage != nil {
			delete(k.paths, ticks)
			return m.setFileAside(damage)
		}
		if err != nil {
			return err
		}
		k.batches[day] = batches
	}
	if k.paths[inherited] == "" {
		return nil
	}
	err := scanFile(k.paths[inherited], func(*series.Entry) {})
	damage := asDamage(err)
	if damage == nil {
		return err
	}
	delete(k.paths, inherited)
	if err := m.setFileAside(damage); err != nil {
		return err
	}
	return m.inherit(ctx, day)
}

// inherit keeps a copy of the 1-second entries that are stored for a day.
func (m *Import) inherit(ctx context.Context, day market.Time) error {
	var files []*sealedFile
	for _, p := range []partition{barShelf.partitionAt(day), barsOf(day)} {
		found, err := m.folder.openAll(p)
		if asDamage(err) != nil || slices.ContainsFunc(found, func(f *sealedFile) bool { return f.LastEnd > day }) {
			found, err = m.soundFiles(p)
			files = append(files, found...)
		}
		if err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return nil
	}
	return m.stageInherited(ctx, day, files)
}

// disinherit takes the forgotten symbols out of what a day has inherited.
func (m *Import) disinherit(ctx context.Context, day market.Time) error {
	key := keptKey{day: day, kind: keptInherited}
	if m.ticks.forgotten[day] == nil || m.ticks.paths[key] == "" || m.ticks.staged[key] {
		return nil
	}
	file, err := openSealed(m.ticks.paths[key])
	if err != nil {
		return err
	}
	return m.stageInherited(ctx, day, []*sealedFile{file})
}

func (m *Import) stageInherited(ctx context.Context, day market.Time, files []*sealedFile) error {
	return m.folder.writeAt(m.stageKept(keptKey{day: day, kind: keptInherited}), 0, func(w io.Writer) error {
		return writeIndexed(w, func(yield func(series.Entry, error) bool) {
			for e, err := range interleaveFiles(ctx, files) {
				wanted := day < e.End && e.End <= day.Add(dayLength) && !m.isSetAside(&e) && !m.ticks.forgotten[day][e.Symbol]
				if (wanted || err != nil) && !yield(e, err) {
					return
				}
			}
		})
	})
}

func (m *Import) installKept() error {
	for key := range m.ticks.staged {
		file := keptFile{keptKey: key, number: m.staging.last}
		if err := atomicfile.MakeFolder(m.folder.partitionPath(barsOf(file.day))); err != nil {
			return err
		}
		if err := m.folder.rename(m.ticks.paths[file.keptKey], m.folder.keptPath(file)); err != nil {
			return err
		}
	}
	return nil
}

// TickDays returns, in order, the days that have ticks.
func (m *Import) TickDays() []market.Time { return m.ticks.days() }

// Inheritance is the 1-second entries of a day whose ticks were not kept.
type Inheritance struct {
	from *Import
	file *sealedFile
}

// Inherited returns what a day held before it had ticks, or nil if nothing.
func (m *Import) Inherited(ctx context.Context, day market.Time) (*Inheritance, error) {
	err := m.checkKept(ctx, day)
	path := m.ticks.paths[keptKey{day: day, kind: keptInherited}]
	if err != nil || path == "" {
		return nil, err
	}
	file, err := openSealed(path)
	return &Inheritance{from: m, file: file}, err
}

// Of returns a symbol's entries, oldest first.
func (h *Inheritance) Of(symbol market.Symbol) (entries []series.Entry, err error) {
	var after market.Time
	for {
		found, err := h.file.next(seriesID{Timeframe: market.Second1, Symbol: symbol}, after, Forever)
		if err != nil || len(found) == 0 {
			return slices.DeleteFunc(entries, func(e series.Entry) bool { return h.from.isSetAside(&e) }), err
		}
		entries = append(entries, found...)
		after = found[len(found)-1].End
	}
}
