package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// tickMemory is about what a tick takes while it waits to be sorted.
	tickMemory = 256

	// runsMax is how many sorted files of ticks are merged at a time.
	runsMax = 32

	dayLength = 24 * time.Hour
)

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
	paths  map[keptKey]string  // the files that count, staged ones included
	counts map[market.Time]int // the ticks of each day whose files have been checked
	staged map[keptKey]bool

	waiting map[market.Time][]tickRecord // by day
	held    int
	runs    map[market.Time][]string // sorted files of new ticks
	lastRun int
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
		paths: map[keptKey]string{}, counts: map[market.Time]int{}, staged: map[keptKey]bool{},
		waiting: map[market.Time][]tickRecord{}, runs: map[market.Time][]string{},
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

// AddTick adds a tick to those of the Indian day that starts at day. Ticks may
// come in any order, and a bounded number are held in memory.
func (m *Import) AddTick(day market.Time, t *Tick) error {
	k := &m.ticks
	k.waiting[day] = append(k.waiting[day], recordOf(t, appendTick(make([]byte, 0, 80), t)))
	k.held++
	if k.held*tickMemory < m.opts.MemoryMax {
		return nil
	}
	return m.spillTicks()
}

// spillTicks writes the waiting ticks of each day to a sorted run.
func (m *Import) spillTicks() error {
	k := &m.ticks
	for day, records := range k.waiting {
		sorted := make([]*tickRecord, len(records))
		for i := range records {
			sorted[i] = &records[i]
		}
		slices.SortFunc(sorted, (*tickRecord).compare)
		_, err := m.writeRun(day, func(yield func(*tickRecord, error) bool) {
			for _, r := range sorted {
				if !yield(r, nil) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
	}
	clear(k.waiting)
	k.held = 0
	return nil
}

func (m *Import) writeRun(day market.Time, records iter.Seq2[*tickRecord, error]) (written int, err error) {
	m.ticks.lastRun++
	path := filepath.Join(m.staging.folder.root, fmt.Sprintf("run%d", m.ticks.lastRun))
	m.ticks.runs[day] = append(m.ticks.runs[day], path)
	err = m.folder.writeAt(path, 0, func(w io.Writer) error {
		written, err = writeTicks(w, records)
		return err
	})
	return written, err
}

// MergeTicks merges the added ticks with the kept ones. It returns, in order, the
// days to build: those that were given ticks, and those that have lost entries
// to a damaged file that they share with one of them.
func (m *Import) MergeTicks(ctx context.Context) ([]market.Time, error) {
	if err := m.spillTicks(); err != nil {
		return nil, err
	}
	given := slices.Sorted(maps.Keys(m.ticks.runs))
	days := slices.Clone(given)
	for _, day := range given {
		if err := m.mergeDay(ctx, day); err != nil {
			return nil, err
		}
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
	}
	slices.Sort(days)
	return slices.Compact(days), nil
}

func (m *Import) mergeDay(ctx context.Context, day market.Time) error {
	k, key := &m.ticks, keptKey{day: day, kind: keptTicks}
	if err := m.checkKept(ctx, day); err != nil {
		return err
	}
	before := k.counts[day]
	var kept []string
	if k.paths[key] != "" {
		kept = append(kept, k.paths[key])
	} else if err := m.inherit(ctx, day); err != nil {
		return err
	}
	for len(k.runs[day]) > 1 || len(kept) > 0 {
		runs := k.runs[day][:min(len(k.runs[day]), runsMax)]
		k.runs[day] = k.runs[day][len(runs):]
		written, err := m.writeRun(day, mergeTicks(ctx, slices.Concat(runs, kept)))
		if err != nil {
			return err
		}
		for _, path := range runs {
			if err := m.folder.remove(path); err != nil {
				return err
			}
		}
		k.counts[day] = written
		kept = nil
	}
	if before == 0 || k.counts[day] > before {
		m.stageKept(key, k.runs[day][0])
	}
	return nil
}

func (m *Import) stageKept(key keptKey, path string) {
	m.ticks.paths[key] = path
	m.ticks.staged[key] = true
}

// checkKept sets aside a day's damaged files. The day's bars then stand in for
// what those held.
func (m *Import) checkKept(ctx context.Context, day market.Time) error {
	k := &m.ticks
	if _, checked := k.counts[day]; checked {
		return nil
	}
	k.counts[day] = 0
	count := 0
	ticks, inherited := keptKey{day: day, kind: keptTicks}, keptKey{day: day, kind: keptInherited}
	if path := k.paths[ticks]; path != "" {
		err := readTicks(ctx, path, func(*Tick, []byte) bool {
			count++
			return true
		})
		if damage := asDamage(err); damage != nil {
			delete(k.paths, ticks)
			return m.setFileAside(damage)
		}
		if err != nil {
			return err
		}
	}
	k.counts[day] = count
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
	end := day.Add(dayLength)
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
	key := keptKey{day: day, kind: keptInherited}
	path := filepath.Join(m.staging.folder.root, keptFile{keptKey: key}.name())
	m.stageKept(key, path)
	return m.folder.writeAt(path, 0, func(w io.Writer) error {
		return writeIndexed(w, func(yield func(series.Entry, error) bool) {
			for e, err := range interleaveFiles(ctx, files) {
				wanted := day < e.End && e.End <= end && !m.isSetAside(&e)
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
		if err := makeDir(m.folder.partitionPath(barsOf(file.day))); err != nil {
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

// Ticks yields a day's ticks, as MergeTicks left them, in order of time and then
// of symbol. Each lasts until the next.
func (m *Import) Ticks(ctx context.Context, day market.Time) iter.Seq2[*Tick, error] {
	return func(yield func(*Tick, error) bool) {
		err := m.checkKept(ctx, day)
		wanted := true
		if path := m.ticks.paths[keptKey{day: day, kind: keptTicks}]; err == nil && path != "" {
			err = readTicks(ctx, path, func(t *Tick, _ []byte) bool {
				wanted = yield(t, nil)
				return wanted
			})
		}
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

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
