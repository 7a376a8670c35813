package store

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

// shelf is a top-level folder of Parquet files, split by provider and then by
// UTC date or month.
type shelf struct {
	name         string
	layout       string // of a partition's name, for package time
	months, days int    // in a partition
	hasEvents    bool   // rather than entries
}

var (
	barShelf       = shelf{name: "bars", layout: "date=2006-01-02", days: 1}
	timeframeShelf = shelf{name: "timeframes", layout: "date=2006-01-02", days: 1}
	dailyShelf     = shelf{name: "daily", layout: "month=2006-01", months: 1}
	quoteShelf     = shelf{name: "quotes", layout: "date=2006-01-02", days: 1, hasEvents: true}
	tapeShelf      = shelf{name: "tape", layout: "date=2006-01-02", days: 1, hasEvents: true}

	shelves = []shelf{barShelf, timeframeShelf, dailyShelf, quoteShelf, tapeShelf}
)

func shelfOf(tf market.Timeframe) shelf {
	switch tf {
	case market.Second1:
		return barShelf
	case market.Day1:
		return dailyShelf
	}
	return timeframeShelf
}

// partition is the part of a shelf for the entries with from < End <= to.
type partition struct {
	shelf    shelf
	from, to market.Time
}

// partitionAt returns the partition that holds the given millisecond.
func (s shelf) partitionAt(t market.Time) partition {
	year, month, day := t.UTC().Date()
	if s.months > 0 {
		day = 1
	}
	from := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	return partition{shelf: s, from: market.TimeOf(from), to: market.TimeOf(from.AddDate(0, s.months, s.days))}
}

// part is a Parquet file, named for the first and last log that it holds.
type part struct{ first, last int64 }

const (
	partName = "%010d-%010d.parquet"
	logName  = "%010d.log"
)

func (p part) name() string { return fmt.Sprintf(partName, p.first, p.last) }

func parsePart(name string) (p part, ok bool) {
	first, last, _ := strings.Cut(strings.TrimSuffix(name, ".parquet"), "-")
	p.first, _ = strconv.ParseInt(first, 10, 64) // a name that fails is not that of the part
	p.last, _ = strconv.ParseInt(last, 10, 64)
	return p, name == p.name()
}

func (p part) covers(q part) bool { return p != q && p.first <= q.first && q.last <= p.last }

// folder is one provider's files under a data folder. Every change to them goes
// through its methods, and so past the fault hook.
type folder struct {
	root, provider string
	fault          func(op, path string) error
}

func (f folder) under(top string, names ...string) string {
	return filepath.Join(f.root, top, providerPrefix+f.provider, filepath.Join(names...))
}

func (f folder) statePath() string      { return f.under("journal", "state") }
func (f folder) logPath(n int64) string { return f.under("journal", fmt.Sprintf(logName, n)) }

// scratchPath is where files are written before they get their names, out of
// the sight of programs that read a whole shelf.
func (f folder) scratchPath() string { return f.under("journal", "scratch") }

func (f folder) partitionPath(p partition) string {
	return f.under(p.shelf.name, p.from.UTC().Format(p.shelf.layout))
}

func (f folder) partPath(p partition, file part) string {
	return filepath.Join(f.partitionPath(p), file.name())
}

func (f folder) logs() ([]int64, error) {
	return list(f.under("journal"), func(name string) (n int64, ok bool) {
		_, err := fmt.Sscanf(name, logName, &n)
		return n, err == nil && name == fmt.Sprintf(logName, n)
	})
}

// partitions lists those of the given shelves, each shelf's oldest first.
func (f folder) partitions(shelves ...shelf) (all []partition, err error) {
	for _, s := range shelves {
		found, err := list(f.under(s.name), func(name string) (partition, bool) {
			t, err := time.Parse(s.layout, name)
			return s.partitionAt(market.TimeOf(t)), err == nil
		})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// nextStored returns where the first partition from p on that has a folder begins, or Forever.
func (f folder) nextStored(p partition) (market.Time, error) {
	all, err := f.partitions(p.shelf)
	for _, stored := range all {
		if stored.from >= p.from {
			return stored.from, nil
		}
	}
	return Forever, err
}

// parts lists the files of a partition, oldest first, and apart from them those
// that a merge has replaced but not yet removed.
func (f folder) parts(p partition) (current, replaced []part, err error) {
	all, err := list(f.partitionPath(p), parsePart)
	for _, file := range all {
		if slices.ContainsFunc(all, func(other part) bool { return other.covers(file) }) {
			replaced = append(replaced, file)
		} else {
			current = append(current, file)
		}
	}
	return current, replaced, err
}

// withFiles calls read with the files of p that hold logs up to sealed, oldest
// first. If a merge takes one away meanwhile, it starts again.
func (f folder) withFiles(p partition, sealed int64, read func(paths []string) error) error {
	var before []part
	var readErr error
	for {
		parts, err := f.committedParts(p)
		if err != nil {
			return err
		}
		if readErr != nil && !errors.Is(readErr, errReplaced) && slices.Equal(parts, before) {
			return readErr
		}
		var paths []string
		for _, name := range parts {
			if name.first <= sealed {
				paths = append(paths, f.partPath(p, name))
			}
		}
		readErr = read(paths)
		if !errors.Is(readErr, fs.ErrNotExist) {
			return readErr
		}
		before = parts
	}
}

// list parses the names in a folder, in order. One that is not there has none.
func list[T any](dir string, parse func(name string) (T, bool)) (found []T, err error) {
	names, err := steadyNames(dir)
	for _, name := range names {
		if value, ok := parse(name); ok {
			found = append(found, value)
		}
	}
	return found, unlessGone(err)
}

// namesAtOnce is how many names the system gives in one call, with the folder locked.
const namesAtOnce = 32

// steadyNames returns the sorted names in a folder. A reading that takes several calls could
// miss both a merged file and its sources, so it is repeated until two agree.
func steadyNames(path string) ([]string, error) {
	dir, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	var before []string
	for {
		now, err := dir.Readdirnames(0)
		if err != nil {
			return nil, err
		}
		slices.Sort(now)
		if len(now) <= namesAtOnce || slices.Equal(now, before) {
			return now, nil
		}
		before = now
		if _, err := dir.Seek(0, io.SeekStart); err != nil {
			return nil, err
		}
	}
}

func (f folder) check(op, path string) error {
	if f.fault == nil {
		return nil
	}
	if err := f.fault(op, path); err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// writeAt puts what fill writes into the file from the given offset, durably.
func (f folder) writeAt(path string, offset int64, fill func(io.Writer) error) error {
	if err := f.write(path, offset, fill); err != nil {
		return err
	}
	return f.sync(path, offset == 0)
}

// write leaves the bytes with the system, where they outlive the process but not a power cut.
func (f folder) write(path string, offset int64, fill func(io.Writer) error) error {
	if err := cmp.Or(f.check("write", path), atomicfile.MakeFolder(filepath.Dir(path))); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(io.NewOffsetWriter(file, offset))
	return cmp.Or(fill(out), out.Flush(), file.Close())
}

// sync makes a file safe, and its name too if it is new.
func (f folder) sync(path string, isNew bool) error {
	if err := f.check("sync", path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	err = cmp.Or(file.Sync(), file.Close())
	if err == nil && isNew {
		return atomicfile.SyncFolder(filepath.Dir(path))
	}
	return err
}

// create makes or replaces a file in one step.
func (f folder) create(path string, fill func(io.Writer) error) error {
	defer os.Remove(f.scratchPath())
	if err := f.writeScratch(fill); err != nil {
		return err
	}
	return f.rename(f.scratchPath(), path)
}

func (f folder) writeScratch(fill func(io.Writer) error) error {
	if err := os.RemoveAll(f.scratchPath()); err != nil {
		return err
	}
	return f.writeAt(f.scratchPath(), 0, fill)
}

func (f folder) copy(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	return f.create(to, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (f folder) rename(from, to string) error {
	if err := f.check("rename", to); err != nil {
		return err
	}
	if err := atomicfile.MakeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return atomicfile.SyncFolder(filepath.Dir(to))
}

func (f folder) remove(path string) error {
	if err := f.check("remove", path); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

// asidePath returns an unused name for a damaged file. Its ending keeps the
// file out of a search for *.parquet.
func (f folder) asidePath(path string) string {
	name := strings.ReplaceAll(strings.TrimPrefix(path, f.root+"/"), "/", "_")
	for n := 1; ; n++ {
		aside := filepath.Join(f.root, "damaged", fmt.Sprintf("%s.%d", name, n))
		if _, err := os.Lstat(aside); err != nil {
			return aside
		}
	}
}

// setAsides lists the provider's files under damaged/.
func (f folder) setAsides() ([]string, error) {
	dir := filepath.Join(f.root, "damaged")
	return list(dir, func(name string) (string, bool) {
		return filepath.Join(dir, name), strings.Contains(name, "="+f.provider+"_")
	})
}
