package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sort"
	"strconv"
	"sync/atomic"
	"syscall"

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
	switch {
	case err == nil || isSystemFailure(err):
		return err
	case errors.Is(err, errVersion):
		return fmt.Errorf("%s has %w", path, err)
	}
	return &DamageError{Path: path, Cause: err}
}

func isSystemFailure(err error) bool {
	_, is := errors.AsType[*fs.PathError](err)
	return is
}

// blameOnReturn is deferred by what decodes a file, which may panic if that is damaged.
func blameOnReturn(path string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	*err = blame(path, *err)
}

// sealedFile reads a Parquet file of entries or events. It holds a descriptor only
// during a call, so it needs no closing, and fails with fs.ErrNotExist once the
// file has been removed or replaced. It is safe for concurrent use.
type sealedFile struct {
	path string
	info fs.FileInfo
	layout
	schema *parquet.Schema // that it was written with
	index                  // of a file of entries
	events eventIndex      // of a file of events

	flipped  atomic.Bool // a bit had to be put right
	replaced atomic.Bool // another file has been found at its path
}

// readFlags save the four system calls with which os.Open finds that a file cannot be polled.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

func openToRead(path string) (*os.File, fs.FileInfo, error) {
	file, err := os.OpenFile(path, readFlags, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close() // it was only read
		return nil, nil, err
	}
	return file, info, nil
}

func (f *sealedFile) reopen() (*os.File, error) {
	file, info, err := openToRead(f.path)
	if err != nil {
		return nil, err
	}
	if !os.SameFile(info, f.info) || info.Size() != f.info.Size() {
		_ = file.Close() // it was only read
		f.replaced.Store(true)
		return nil, &fs.PathError{Op: "read", Path: f.path, Err: errReplaced}
	}
	return file, nil
}

// openParquet opens a file of any shelf.
func openParquet(path string, schema *parquet.Schema) (f *sealedFile, err error) {
	defer blameOnReturn(path, &err)
	file, info, err := openToRead(path)
	if err != nil {
		return nil, err
	}
	f = &sealedFile{path: path, info: info, schema: schema}
	pages := newPageReader(f)
	defer pages.release()
	pages.descriptor = file
	if err := pages.fillIfSmall(); err != nil {
		return nil, err
	}
	var content io.ReaderAt = file
	if pages.whole == f {
		content = bytes.NewReader(pages.raw)
	}
	trailer, err := f.soundTrailer(content)
	if err != nil {
		return nil, err
	}
	f.layout, err = parseLayout(trailer, info.Size())
	if err != nil {
		return nil, err
	}
	if version, _ := strconv.Atoi(f.keys[versionKey]); version > Version {
		return nil, fmt.Errorf("format %d, %w", version, errVersion)
	}
	return f, f.checkMagic(content)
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
	if err := json.Unmarshal([]byte(f.keys[indexKey]), index); err != nil || listed() != f.blocks() {
		return &DamageError{Path: f.path, Cause: errors.New("it has no tickmux index")}
	}
	return nil
}

func (f *sealedFile) blocks() int { return int((f.rows + blockRows - 1) / blockRows) }

// blockAfter returns the block that has a series' first entry after a time, if any does.
func (f *sealedFile) blockAfter(id seriesID, after market.Time) int {
	key := rowKey{seriesID: id, End: after}
	return sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].compare(key) > 0 })
}

// goesOn reports whether a series may have entries in a later block than blockAfter's.
func (f *sealedFile) goesOn(id seriesID, after market.Time) bool {
	i := f.blockAfter(id, after)
	return i+1 < len(f.Blocks) && f.Blocks[i].seriesID == id
}

// next returns the first few entries of a series with after < End <= until.
func (f *sealedFile) next(id seriesID, after, until market.Time) ([]series.Entry, error) {
	return f.nextInto(nil, id, after, until)
}

// nextInto is next, and uses buffer if they fit.
func (f *sealedFile) nextInto(buffer []series.Entry, id seriesID, after, until market.Time) ([]series.Entry, error) {
	i := f.blockAfter(id, after)
	if i == len(f.Blocks) {
		return nil, nil
	}
	b := f.block(i)
	defer b.release()
	return b.entriesOf(buffer, id, after, until)
}

// entriesOf returns those of a series with after < End <= until, in buffer if they fit.
func (b *block) entriesOf(buffer []series.Entry, id seriesID, after, until market.Time) (entries []series.Entry, err error) {
	err = b.read(func(rows *rowRange) {
		rows.narrowToSeries(id, after, until)
		entries = rows.entries(buffer)
	})
	return entries, err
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
	err = f.read(i, func(rows *rowRange) { entries = rows.keys(nil) })
	return entries, err
}

// readBlock returns the entries of a block, in buffer if they fit.
func (f *sealedFile) readBlock(i int, buffer []series.Entry) (entries []series.Entry, err error) {
	err = f.read(i, func(rows *rowRange) { entries = rows.entries(buffer) })
	return entries, err
}
