package store

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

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
	r.eachInt(startColumn, func(i int, n int64) { entries[i].Start = market.Time(n) })
	r.eachInt(endColumn, func(i int, n int64) { entries[i].End = market.Time(n) })
	return entries
}

func (r *rowRange) entries(buffer []series.Entry) ([]series.Entry, error) {
	entries := r.keys(buffer)
	eachLabel(r, flagsColumn, parseFlags, func(i int, f market.Flags) { entries[i].Flags = f })
	eachLabel(r, gapColumn, toReason, func(i int, reason market.GapReason) { entries[i].Reason = reason })
	for d := range entryDecimals {
		r.eachDecimal(decimalsColumn+d, func(i int, v market.Optional) { setEntryValue(&entries[i], d, v) })
	}
	return entries, r.err
}

func toReason(text string) market.GapReason { return market.GapReason(text) }

func toSymbol(text string) market.Symbol { return market.Symbol(text) }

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

func eachLabel[T any](r *rowRange, column int, parse func(string) T, use func(int, T)) {
	eachParsed(r, column, func(b []byte) T { return parse(string(b)) }, use)
}

func (r *rowRange) eachDecimal(column int, use func(int, market.Optional)) {
	eachParsed(r, column, func(b []byte) market.Optional { return market.Some(parseUnits(b)) }, use)
}

// eachParsed reads a column of bytes, with T's zero value for a null. It parses a
// value again only where it differs from that of the row before.
func eachParsed[T any](r *rowRange, column int, parse func([]byte) T, use func(int, T)) {
	var null, parsed T
	r.eachPage(column, func(first, n int, page parquet.Page) error {
		dictionary := page.Dictionary()
		if dictionary == nil {
			var last []byte
			return eachValue(page, n, func(i int, v parquet.Value) {
				if v.IsNull() {
					use(first+i, null)
					return
				}
				if last == nil || !bytes.Equal(v.ByteArray(), last) {
					last = v.ByteArray()
					parsed = parse(last)
				}
				use(first+i, parsed)
			})
		}
		lookUp := lookUpIn(dictionary)
		data := page.Data()
		indexes := data.Int32()
		defined := page.DefinitionLevels() // nil if the column has no nulls
		last := int32(-1)
		for i := range n {
			if defined != nil && defined[i] == 0 {
				use(first+i, null)
				continue
			}
			if indexes[0] != last {
				last = indexes[0]
				parsed = parse(lookUp(last))
			}
			indexes = indexes[1:]
			use(first+i, parsed)
		}
		return nil
	})
}

func lookUpIn(dictionary parquet.Dictionary) func(index int32) []byte {
	if dictionary.Type().Kind() != parquet.FixedLenByteArray {
		return func(index int32) []byte { return dictionary.Index(index).ByteArray() }
	}
	data := dictionary.Page().Data() // Index would take a sixth of a scan's time
	values, size := data.FixedLenByteArray()
	return func(index int32) []byte { return values[int(index)*size:][:size] }
}

func (r *rowRange) eachInt(column int, use func(int, int64)) {
	r.eachPage(column, func(first, n int, page parquet.Page) error {
		data := page.Data()
		for i, value := range data.Int64()[:n] {
			use(first+i, value)
		}
		return nil
	})
}

// each calls use with one column's value in each row. A value lasts for its call.
func (r *rowRange) each(column int, use func(int, parquet.Value)) {
	r.eachPage(column, func(first, n int, page parquet.Page) error {
		return eachValue(page, n, func(i int, v parquet.Value) { use(first+i, v) })
	})
}

// eachValue calls use with the first n values of a page.
func eachValue(page parquet.Page, n int, use func(int, parquet.Value)) error {
	buffer := make([]parquet.Value, min(n, 256))
	values := page.Values()
	for done := 0; done < n; {
		read, err := values.ReadValues(buffer[:min(len(buffer), n-done)])
		for _, v := range buffer[:read] {
			use(done, v)
			done++
		}
		if err != nil && (done < n || !errors.Is(err, io.EOF)) {
			return err
		}
	}
	return nil
}

// pageUser takes a page whose first n rows are those of a rowRange from first on.
type pageUser func(first, n int, page parquet.Page) error

func (r *rowRange) eachPage(column int, use pageUser) {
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

func (r *rowRange) read(chunk parquet.ColumnChunk, use pageUser) error {
	if err := r.checkPages(chunk); err != nil { // which loads the index that lets the seek skip pages
		return err
	}
	pages := chunk.Pages()
	defer pages.Close()
	if err := pages.SeekToRow(int64(r.first)); err != nil {
		return err
	}
	for done := 0; done < r.n; {
		page, err := pages.ReadPage()
		if err != nil {
			return err
		}
		n := min(int(page.NumRows()), r.n-done)
		err = use(done, n, page)
		parquet.Release(page)
		if err != nil {
			return err
		}
		done += n
	}
	return nil
}
