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
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

const (
	// tickMemory is the most that a tick takes while it waits to be sorted.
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

	forgotten map[market.Time]map[market.Symbol]bool // by day

	waiting map[market.Time]*waitingTicks
	held    int
	runs    map[market.Time][]tickFile // of new ticks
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
		forgotten: map[market.Time]map[market.Symbol]bool{},
		waiting:   map[market.Time]*waitingTicks{}, runs: map[market.Time][]tickFile{},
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

// Forget drops the ticks that are kept of a symbol's day, and what it inherited.
// It comes before MergeTicks, and leaves the bars to Replace.
func (m *Import) Forget(symbol market.Symbol, day market.Time) {
	if m.ticks.forgotten[day] == nil {
		m.ticks.forgotten[day] = map[market.Symbol]bool{}
	}
	m.ticks.forgotten[day][symbol] = true
}

// AddTick adds a tick to those of the Indian day that starts at day. Ticks may
// come in any order, and a bounded number are held in memory.
func (m *Import) AddTick(day market.Time, t *Tick) error {
	k := &m.ticks
	waiting := k.waiting[day]
	if waiting == nil {
		waiting = &waitingTicks{symbols: map[market.Symbol]int32{}}
		k.waiting[day] = waiting
	}
	waiting.add(day, t)
	k.held++
	if k.held < min(m.opts.MemoryMax/tickMemory, waitingMax) {
		return nil
	}
	return m.spillTicks()
}

// spillTicks writes the waiting ticks of each day to a sorted run.
func (m *Import) spillTicks() error {
	k := &m.ticks
	for day, waiting := range k.waiting {
		run := tickFile{path: m.newTickPath(), run: true}
		if _, err := m.writeTicks(run, waiting.writeTo); err != nil {
			return err
		}
		k.runs[day] = append(k.runs[day], run)
	}
	clear(k.waiting)
	k.held = 0
	return nil
}

func (m *Import) newTickPath() string {
	m.ticks.lastRun++
	return filepath.Join(m.staging.folder.root, fmt.Sprintf("run%d", m.ticks.lastRun))
}

func (m *Import) writeTicks(file tickFile, fill func(*tickWriter) error) (written int, err error) {
	write := m.folder.writeAt
	if file.run {
		write = m.folder.write // a power cut ends the import, so it need not be synced
	}
	err = write(file.path, 0, func(w io.Writer) error {
		out := newTickWriter(w, file)
		if err := fill(out); err != nil {
			return err
		}
		written = out.written
		return out.close()
	})
	return written, err
}

// mergeInto merges files of ticks into one, and removes the runs among them.
func (m *Import) mergeInto(ctx context.Context, merged tickFile, files []tickFile) (written int, err error) {
	written, err = m.writeTicks(merged, func(out *tickWriter) error { return mergeTicks(ctx, out, files) })
	for _, file := range files {
		if err == nil && file.run {
			err = m.folder.remove(file.path)
		}
	}
	return written, err
}

// MergeTicks merges the added ticks with the kept ones. It returns, in order, the
// days to build: those that were given ticks or lose some, and those that have
// lost entries to a damaged file that they share with one of them.
func (m *Import) MergeTicks(ctx context.Context) ([]market.Time, error) {
	if err := m.spillTicks(); err != nil {
		return nil, err
	}
	touched := slices.Collect(maps.Keys(m.ticks.runs))
	for _, day := range m.ticks.days() {
		if m.ticks.forgotten[day] != nil && m.ticks.runs[day] == nil {
			touched = append(touched, day)
		}
	}
	slices.Sort(touched)
	var days []market.Time
	for _, day := range touched {
		if err := m.mergeDay(ctx, day); err != nil {
			return nil, err
		}
		if m.ticks.runs[day] == nil && !m.ticks.staged[keptKey{day: day, kind: keptTicks}] {
			continue // it had no tick to forget
		}
		days = append(days, day)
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
	k := &m.ticks
	key := keptKey{day: day, kind: keptTicks}
	if err := m.checkKept(ctx, day); err != nil {
		return err
	}
	files := k.runs[day]
	for len(files) > runsMax {
		run := tickFile{path: m.newTickPath(), run: true}
		if _, err := m.mergeInto(ctx, run, files[:runsMax]); err != nil {
			return err
		}
		files = append(files[runsMax:], run)
	}
	inherit := m.inherit
	if k.paths[key] != "" {
		files = append(files, tickFile{path: k.paths[key], without: k.forgotten[day]})
		inherit = m.disinherit
	}
	if err := inherit(ctx, day); err != nil {
		return err
	}
	merged := tickFile{path: m.newTickPath()}
	written, err := m.mergeInto(ctx, merged, files)
	if err != nil {
		return err
	}
	if written != k.counts[day] || k.forgotten[day] != nil && k.runs[day] != nil {
		m.stageKept(key, merged.path)
	}
	k.counts[day] = written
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
	ticks, inherited := keptKey{day: day, kind: keptTicks}, keptKey{day: day, kind: keptInherited}
	if path := k.paths[ticks]; path != "" {
		count := 0
		for _, err := range (tickFile{path: path}).ticks(ctx) {
			if damage := asDamage(err); damage != nil {
				delete(k.paths, ticks)
				return m.setFileAside(damage)
			}
			if err != nil {
				return err
			}
			count++
		}
		k.counts[day] = count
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
	key := keptKey{day: day, kind: keptInherited}
	path := filepath.Join(m.staging.folder.root, keptFile{keptKey: key}.name())
	m.stageKept(key, path)
	return m.folder.writeAt(path, 0, func(w io.Writer) error {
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

// Ticks yields a day's ticks, as MergeTicks left them, in order of time and then
// of symbol. Each lasts until the next. Another goroutine may run the loop.
func (m *Import) Ticks(ctx context.Context, day market.Time) iter.Seq2[*Tick, error] {
	err := m.checkKept(ctx, day)
	file := tickFile{path: m.ticks.paths[keptKey{day: day, kind: keptTicks}]}
	return func(yield func(*Tick, error) bool) {
		if err != nil {
			yield(nil, err)
		} else if file.path != "" {
			file.ticks(ctx)(yield)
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
