package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sort"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

var (
	errReplaced = fmt.Errorf("another file has its name: %w", fs.ErrNotExist)
	errFlipped  = errors.New("it has a flipped bit, which cost no row")
)

// DamageError names a file whose contents cannot be read.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string { return e.Path + " is damaged: " + e.Cause.Error() }

// blame returns an error from reading a file as a DamageError, unless it is the
// system that failed or the file is merely newer than this program.
func blame(path string, err error) error {
	_, system := errors.AsType[*fs.PathError](err)
	switch {
	case err == nil || system:
		return err
	case errors.Is(err, errVersion):
		return fmt.Errorf("%s has %w", path, err)
	}
	return &DamageError{Path: path, Cause: err}
}

// sealedFile reads a Parquet file of entries or events. It holds a descriptor only
// during a call, so it needs no closing, and fails with fs.ErrNotExist once the
// file has been removed or replaced.
type sealedFile struct {
	path   string
	info   fs.FileInfo
	file   *parquet.File
	schema *parquet.Schema // that it was written with
	index                  // of a file of entries
	events eventIndex      // of a file of events

	// fault is the last failure of the system, such as too many open files. The
	// library may report one as bad data, which would have a good file set aside.
	fault atomic.Pointer[fs.PathError]

	mu         sync.Mutex
	flips      []bitFlip
	calls      int      // that are under way
	descriptor *os.File // which they share; nil until one reads
}

// ReadAt implements io.ReaderAt.
func (f *sealedFile) ReadAt(b []byte, offset int64) (int, error) {
	return flipped{ReaderAt: rawFile{f}, flips: f.corrections()}.ReadAt(b, offset)
}

// rawFile reads a file as it is on disk.
type rawFile struct{ *sealedFile }

func (f rawFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.readAt(b, offset)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		f.fault.Store(fault)
	}
	return n, err
}

func (f *sealedFile) readAt(b []byte, offset int64) (int, error) {
	defer f.hold()()
	file, err := f.openDescriptor()
	if err != nil {
		return 0, err
	}
	return file.ReadAt(b, offset)
}

func (f *sealedFile) openDescriptor() (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.descriptor != nil {
		return f.descriptor, nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && (!os.SameFile(info, f.info) || info.Size() != f.info.Size()) {
		err = &fs.PathError{Op: "read", Path: f.path, Err: errReplaced}
	}
	if err != nil {
		_ = file.Close() // it was only read
		return nil, err
	}
	f.descriptor = file
	return file, nil
}

// hold keeps the file open between reads.
func (f *sealedFile) hold() (release func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls++
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.calls--
		if f.calls == 0 && f.descriptor != nil {
			_ = f.descriptor.Close() // it was only read
			f.descriptor = nil
		}
	}
}

// guard begins a call of the Parquet library, which may panic on a damaged file.
// The caller defers what it returns.
func (f *sealedFile) guard() (end func(*error)) {
	release := f.hold()
	return func(err *error) {
		release()
		if cause := recover(); cause != nil {
			*err = fmt.Errorf("%v", cause)
		}
		if fault := f.fault.Load(); *err != nil && fault != nil {
			*err = fault
		}
		*err = blame(f.path, *err)
	}
}

// openParquet opens a file of any shelf.
func openParquet(path string, schema *parquet.Schema) (f *sealedFile, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f = &sealedFile{path: path, info: info, schema: schema}
	defer f.guard()(&err)
	if err := checkTrailer(f, info.Size()); err != nil {
		flip, found := trailerFlip(f, info.Size())
		if !found {
			return f, err
		}
		f.correct(flip)
	}
	if err := f.correctMagic(); err != nil {
		return f, err
	}
	f.file, err = parquet.OpenFile(f, info.Size(), parquet.SkipPageIndex(true), parquet.FileCompressionCodecs(codec{}))
	if err != nil {
		return f, err
	}
	text, _ := f.file.Lookup(versionKey)
	if version, _ := strconv.Atoi(text); version > Version {
		return f, fmt.Errorf("format %d, %w", version, errVersion)
	}
	return f, nil
}

// openSealed opens a file of entries.
func openSealed(path string) (*sealedFile, error) {
	f, err := openParquet(path, entrySchema)
	if err != nil {
		return nil, err
	}
	if err := f.readIndex(&f.index, func() int { return len(f.Blocks) }); err != nil {
		return nil, err
	}
	return f, nil
}

// readIndex fills in an index, which must then list every block.
func (f *sealedFile) readIndex(index any, listed func() int) error {
	text, _ := f.file.Lookup(indexKey)
	if err := json.Unmarshal([]byte(text), index); err != nil || listed() != f.blocks() {
		return &DamageError{Path: f.path, Cause: errors.New("it has no tickmux index")}
	}
	return nil
}

func (f *sealedFile) blocks() int { return int((f.file.NumRows() + blockRows - 1) / blockRows) }

// blockAfter returns the block that has a series' first entry after a time, if any does.
func (f *sealedFile) blockAfter(id seriesID, after market.Time) int {
	key := rowKey{seriesID: id, End: after}
	return sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].compare(key) > 0 })
}

// next returns the first few entries of a series with after < End <= until.
func (f *sealedFile) next(id seriesID, after, until market.Time) (entries []series.Entry, err error) {
	defer f.guard()(&err)
	block := f.blockAfter(id, after)
	if block == len(f.Blocks) {
		return nil, nil
	}
	rows := f.block(block)
	timeframe := id.Timeframe.String()
	rows.narrow(timeframeColumn, func(v parquet.Value) bool { return string(v.ByteArray()) == timeframe })
	rows.narrow(symbolColumn, func(v parquet.Value) bool { return string(v.ByteArray()) == string(id.Symbol) })
	rows.narrow(endColumn, func(v parquet.Value) bool { return int64(after) < v.Int64() && v.Int64() <= int64(until) })
	return rows.entries(nil)
}

// last returns the last few entries of a series.
func (f *sealedFile) last(id seriesID) ([]series.Entry, error) {
	var after market.Time
	for _, key := range f.Blocks {
		if key.seriesID == id {
			after = key.End
		}
	}
	entries, err := f.next(id, after, Forever)
	if err != nil || len(entries) > 0 || after == 0 {
		return entries, err
	}
	return f.next(id, after-1, Forever) // the series ends with a block
}

// scanFile calls use with every entry of a file that can be read, and then
// returns a DamageError if the file has any damage.
func scanFile(path string, use func(*series.Entry)) error {
	file, err := openSealed(path)
	if err != nil {
		return err
	}
	var entries []series.Entry
	var damage error
	for block := range file.Blocks {
		entries, err = file.readBlock(block, entries)
		if unlessDamage(err) != nil {
			return err
		}
		if err != nil {
			damage = err
			continue
		}
		for i := range entries {
			use(&entries[i])
		}
	}
	return cmp.Or(damage, file.flaw())
}

// readKeys returns a block's entries with only their series and span.
func (f *sealedFile) readKeys(i int) (entries []series.Entry, err error) {
	defer f.guard()(&err)
	rows := f.block(i)
	entries = rows.keys(nil)
	return entries, rows.err
}

// readBlock returns the entries of a block, in buffer if they fit.
func (f *sealedFile) readBlock(i int, buffer []series.Entry) (entries []series.Entry, err error) {
	defer f.guard()(&err)
	return f.block(i).entries(buffer)
}
