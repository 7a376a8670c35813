package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

var errReplaced = fmt.Errorf("another file has its name: %w", fs.ErrNotExist)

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
	return &DamageError{path, err}
}

// sealedFile reads a Parquet file of entries. It holds no descriptor, so it
// needs no closing, and fails with fs.ErrNotExist once the file has been removed
// or replaced.
type sealedFile struct {
	path string
	info fs.FileInfo
	file *parquet.File
	index

	// fault is the last failure of the system, such as too many open files. The
	// library may report one as bad data, which would have a good file set aside.
	fault atomic.Pointer[fs.PathError]
}

// ReadAt implements io.ReaderAt.
func (f *sealedFile) ReadAt(b []byte, offset int64) (n int, err error) {
	n, err = f.readAt(b, offset)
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

// openParquet opens a file of entries or of quotes.
func openParquet(path string) (f *sealedFile, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	f = &sealedFile{path: path, info: info}
	defer f.guard(&err)
	if err := checkTrailer(f, info.Size()); err != nil {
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
	f, err := openParquet(path)
	if err != nil {
		return nil, err
	}
	text, _ := f.file.Lookup(indexKey)
	err = json.Unmarshal([]byte(text), &f.index)
	if err != nil || int64(len(f.Blocks)) != (f.file.NumRows()+blockRows-1)/blockRows {
		return nil, &DamageError{Path: path, Cause: errors.New("it has no tickmux index")}
	}
	return f, nil
}

// next returns the first few entries of a series with after < End <= until.
func (f *sealedFile) next(id seriesID, after, until market.Time) (entries []series.Entry, err error) {
	defer f.guard(&err)
	block := sort.Search(len(f.Blocks), func(i int) bool { return f.Blocks[i].compare(rowKey{id, after}) > 0 })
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

// scanFile calls use with every entry of a file.
func scanFile(path string, use func(*series.Entry)) error {
	file, err := openSealed(path)
	var entries []series.Entry
	for block := 0; err == nil && block < len(file.Blocks); block++ {
		entries, err = file.readBlock(block, entries)
		for i := 0; err == nil && i < len(entries); i++ {
			use(&entries[i])
		}
	}
	return err
}

// readBlock returns the entries of a block, in buffer if they fit.
func (f *sealedFile) readBlock(i int, buffer []series.Entry) (entries []series.Entry, err error) {
	defer f.guard(&err)
	return f.block(i).entries(buffer)
}

// rowRange is some neighbouring rows of one row group. It keeps its first error.
type rowRange struct {
	columns  []parquet.ColumnChunk
	first, n int
	err      error
}

func (f *sealedFile) block(i int) *rowRange {
	first, groups := i*blockRows, f.file.RowGroups()
	for first >= int(groups[0].NumRows()) {
		first, groups = first-int(groups[0].NumRows()), groups[1:]
	}
	return &rowRange{columns: groups[0].ColumnChunks(), first: first, n: min(blockRows, int(groups[0].NumRows())-first)}
}

// narrow keeps the rows whose value matches, which the order makes neighbours.
func (r *rowRange) narrow(column int, match func(parquet.Value) bool) {
	last, n := 0, 0
	r.each(column, func(i int, v parquet.Value) {
		if match(v) {
			last, n = i, n+1
		}
	})
	r.first, r.n = r.first+last+1-n, n
}

func (r *rowRange) entries(buffer []series.Entry) ([]series.Entry, error) {
	entries := slices.Grow(buffer[:0], r.n)[:r.n]
	eachLabel(r, symbolColumn, toSymbol, func(i int, s market.Symbol) { entries[i].Symbol = s })
	eachLabel(r, timeframeColumn, r.timeframe, func(i int, tf market.Timeframe) { entries[i].Timeframe = tf })
	eachLabel(r, flagsColumn, parseFlags, func(i int, f market.Flags) { entries[i].Flags = f })
	r.each(gapColumn, func(i int, v parquet.Value) { entries[i].Reason = market.GapReason(v.ByteArray()) })
	r.each(startColumn, func(i int, v parquet.Value) { entries[i].Start = market.Time(v.Int64()) })
	r.each(endColumn, func(i int, v parquet.Value) { entries[i].End = market.Time(v.Int64()) })
	for d := range entryDecimals {
		r.each(decimalsColumn+d, func(i int, v parquet.Value) { setEntryValue(&entries[i], d, toDecimal(v)) })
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
	chunk := r.columns[column]
	if _, r.err = chunk.OffsetIndex(); r.err != nil { // which lets the seek skip pages
		return
	}
	pages := chunk.Pages()
	defer pages.Close()
	r.err = pages.SeekToRow(int64(r.first))
	buffer := make([]parquet.Value, min(r.n, 256))
	for done := 0; done < r.n && r.err == nil; {
		var page parquet.Page
		if page, r.err = pages.ReadPage(); r.err != nil {
			return
		}
		for values := page.Values(); done < r.n && r.err == nil; {
			var n int
			n, r.err = values.ReadValues(buffer[:min(len(buffer), r.n-done)])
			for _, v := range buffer[:n] {
				use(done, v)
				done++
			}
		}
		if parquet.Release(page); errors.Is(r.err, io.EOF) {
			r.err = nil
		}
	}
}
