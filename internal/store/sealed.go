package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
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

// sealedFile reads a Parquet file of entries or events. It holds no descriptor, so it
// needs no closing, and fails with fs.ErrNotExist once the file has been removed
// or replaced.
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

	flipsMu sync.Mutex
	flips   []bitFlip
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
	file, err := os.Open(f.path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	if !os.SameFile(info, f.info) || info.Size() != f.info.Size() {
		return 0, &fs.PathError{Op: "read", Path: f.path, Err: errReplaced}
	}
	return file.ReadAt(b, offset)
}

// guard is deferred around the Parquet library, which may panic on a damaged file.
func (f *sealedFile) guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if fault := f.fault.Load(); *err != nil && fault != nil {
		*err = fault
	}
	*err = blame(f.path, *err)
}

// openParquet opens a file of any shelf.
func openParquet(path string, schema *parquet.Schema) (f *sealedFile, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f = &sealedFile{path: path, info: info, schema: schema}
	defer f.guard(&err)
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
	defer f.guard(&err)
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
	defer f.guard(&err)
	rows := f.block(i)
	entries = rows.keys(nil)
	return entries, rows.err
}

// readBlock returns the entries of a block, in buffer if they fit.
func (f *sealedFile) readBlock(i int, buffer []series.Entry) (entries []series.Entry, err error) {
	defer f.guard(&err)
	return f.block(i).entries(buffer)
}

// rowRange is some neighbouring rows of one row group. It keeps its first error.
type rowRange struct {
	file     *sealedFile
	group    int
	first, n int
	err      error
}

func (f *sealedFile) block(i int) *rowRange {
	groups := f.file.RowGroups()
	rows := &rowRange{file: f, first: i * blockRows}
	for rows.first >= int(groups[rows.group].NumRows()) {
		rows.first -= int(groups[rows.group].NumRows())
		rows.group++
	}
	rows.n = min(blockRows, int(groups[rows.group].NumRows())-rows.first)
	return rows
}

// narrow keeps the rows whose value matches, which the order makes neighbours.
func (r *rowRange) narrow(column int, match func(parquet.Value) bool) {
	first, end := r.n, 0
	r.each(column, func(i int, v parquet.Value) {
		if match(v) {
			first = min(first, i)
			end = i + 1
		}
	})
	r.first += first
	r.n = max(0, end-first)
}

func (r *rowRange) keys(buffer []series.Entry) []series.Entry {
	entries := slices.Grow(buffer[:0], r.n)[:r.n]
	eachLabel(r, symbolColumn, toSymbol, func(i int, s market.Symbol) { entries[i].Symbol = s })
	eachLabel(r, timeframeColumn, r.timeframe, func(i int, tf market.Timeframe) { entries[i].Timeframe = tf })
	r.each(startColumn, func(i int, v parquet.Value) { entries[i].Start = market.Time(v.Int64()) })
	r.each(endColumn, func(i int, v parquet.Value) { entries[i].End = market.Time(v.Int64()) })
	return entries
}

func (r *rowRange) entries(buffer []series.Entry) ([]series.Entry, error) {
	entries := r.keys(buffer)
	eachLabel(r, flagsColumn, parseFlags, func(i int, f market.Flags) { entries[i].Flags = f })
	r.each(gapColumn, func(i int, v parquet.Value) { entries[i].Reason = market.GapReason(v.ByteArray()) })
	for d := range entryDecimals {
		r.eachDecimal(decimalsColumn+d, func(i int, v market.Optional) { setEntryValue(&entries[i], d, v) })
	}
	return entries, r.err
}

func toSymbol(text string) market.Symbol { return market.Symbol(text) }

func toDecimal(v parquet.Value) market.Optional {
	if v.IsNull() {
		return market.Optional{}
	}
	return market.Some(parseUnits(v.ByteArray()))
}

func (r *rowRange) eachDecimal(column int, use func(int, market.Optional)) {
	r.each(column, func(i int, v parquet.Value) { use(i, toDecimal(v)) })
}

func (r *rowRange) timeframe(name string) market.Timeframe {
	tf, err := market.ParseTimeframe(name)
	r.err = errors.Join(r.err, err)
	return tf
}

func parseFlags(text string) (flags market.Flags) {
	for name := range strings.SplitSeq(text, "|") {
		flags |= market.FlagNamed(name)
	}
	return flags
}

// eachLabel reads a column of text that seldom changes from row to row.
func eachLabel[T any](r *rowRange, column int, parse func(string) T, use func(int, T)) {
	var text string
	var parsed T
	r.each(column, func(i int, v parquet.Value) {
		if i == 0 || string(v.ByteArray()) != text {
			text = string(v.ByteArray())
			parsed = parse(text)
		}
		use(i, parsed)
	})
}

// each calls use with one column's value in each row. A value lasts for its call.
func (r *rowRange) each(column int, use func(int, parquet.Value)) {
	if r.err != nil || r.n == 0 {
		return
	}
	chunk := r.file.file.RowGroups()[r.group].ColumnChunks()[column]
	err := r.read(chunk, use)
	if err != nil && r.file.correctDictionary(r.group, chunk) {
		err = r.read(chunk, use)
	}
	r.err = cmp.Or(r.err, err)
}

func (r *rowRange) read(chunk parquet.ColumnChunk, use func(int, parquet.Value)) error {
	if err := r.checkPages(chunk); err != nil { // which loads the index that lets the seek skip pages
		return err
	}
	pages := chunk.Pages()
	defer pages.Close()
	if err := pages.SeekToRow(int64(r.first)); err != nil {
		return err
	}
	buffer := make([]parquet.Value, min(r.n, 256))
	for done := 0; done < r.n; {
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		for values := page.Values(); done < r.n && err == nil; {
			var n int
			n, err = values.ReadValues(buffer[:min(len(buffer), r.n-done)])
			for _, v := range buffer[:n] {
				use(done, v)
				done++
			}
		}
		parquet.Release(page)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}
