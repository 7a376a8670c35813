package store

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// Other programs read every file of a folder, and one file cannot take the place
// of several in a single step. So for as long as a partition holds rows twice, it
// also holds a barrier: an empty file, which fails any query that lists it. Its
// name sorts first, and appears in the query's error.
const barrierName = "0-files-are-merging-so-query-again.parquet"

// barrierHold is how long replaced files stay after the barrier is up. DuckDB and
// pandas read a folder's names, then pass over those that have gone without a
// word. A listing from before the barrier has this long to get past that step.
const barrierHold = 200 * time.Millisecond

func (f folder) barrierPath(p partition) string {
	return filepath.Join(f.partitionPath(p), barrierName)
}

// publish adds a file to a partition, in place of those whose logs it covers.
func (f folder) publish(p partition, name part, fill func(io.Writer) error) error {
	current, _, err := f.parts(p)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(current, name.covers) {
		return f.create(f.partPath(p, name), fill)
	}
	defer os.Remove(f.scratchPath())
	if err := f.writeScratch(fill); err != nil {
		return err
	}
	err = f.raiseBarrier(p)
	if err == nil {
		err = f.rename(f.scratchPath(), f.partPath(p, name))
	}
	_, sweepErr := f.sweep(p) // which lowers the barrier after a failure too
	return errors.Join(err, sweepErr)
}

func (f folder) raiseBarrier(p partition) error {
	return f.writeAt(f.barrierPath(p), 0, writeAll())
}

// sweep removes the files of p that others have replaced, and then the barrier.
// It lists the rest.
func (f folder) sweep(p partition) ([]part, error) {
	current, replaced, err := f.parts(p)
	if err != nil {
		return nil, err
	}
	if len(replaced) > 0 && !f.private() {
		time.Sleep(barrierHold)
	}
	for _, name := range replaced {
		if err := f.remove(f.partPath(p, name)); err != nil {
			return nil, err
		}
	}
	if _, err := os.Lstat(f.barrierPath(p)); errors.Is(err, fs.ErrNotExist) {
		return current, nil
	}
	// A power cut must not bring back a replaced file without the barrier.
	if err := atomicfile.SyncFolder(f.partitionPath(p)); err != nil {
		return nil, err
	}
	return current, f.remove(f.barrierPath(p))
}

// private reports whether f is an import's staging folder, which no query reads.
func (f folder) private() bool {
	return filepath.Base(filepath.Dir(f.root)) == providerPrefix+f.provider
}

// removePart removes a file, and its partition's folder if that leaves it empty.
func (f folder) removePart(path string) error {
	if err := f.remove(path); err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if os.Remove(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return atomicfile.SyncFolder(dir)
}
