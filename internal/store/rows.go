package store

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// block is up to blockRows rows of one row group. Each column is decoded when it
// is first needed. Only one goroutine may use a block at a time.
type block struct {
	file     *sealedFile
	group    *rowGroup
	first, n int // within the group
	columns  []column
}

var spareBlocks = sync.Pool{New: func() any { return new(block) }}

// block returns the i-th block of a file, which the caller releases.
func (f *sealedFile) block(i int) *block {
	b := spareBlocks.Get().(*block)
	b.file = f
	b.first = i * blockRows
	groups := f.groups
	for b.first >= groups[0].rows {
		b.first -= groups[0].rows
		groups = groups[1:]
	}
	b.group = &groups[0]
	b.n = min(blockRows, b.group.rows-b.first)
	b.columns = slices.Grow(b.columns[:0], f.columnCount())[:f.columnCount()]
	for i := range b.columns {
		b.columns[i].decoded = false
	}
	return b
}

func (b *block) release() {
	*b = block{columns: b.columns}
	spareBlocks.Put(b)
}

// read calls use with all the block's rows, and returns the first error that it met.
func (b *block) read(use func(*rowRange)) (err error) {
	defer blameOnReturn(b.file.path, &err)
	rows := &rowRange{block: b, pages: newPageReader(b.file), n: b.n}
	defer rows.pages.close()
	use(rows)
	return rows.err
}

// read is block.read of the i-th block.
func (f *sealedFile) read(i int, use func(*rowRange)) error {
	b := f.block(i)
	defer b.release()
	return b.read(use)
}

// rowRange is some neighbouring rows of a block. It keeps its first error, and then reads no more.
type rowRange struct {
	*block
	pages    *pageReader
	first, n int // within the block
	err      error
}

func (r *rowRange) fail(err error) { r.err = cmp.Or(r.err, err) }

// load reports whether there are rows, and the given columns of them could be decoded.
func (r *rowRange) load(columns ...int) bool {
	for _, number := range columns {
		if c := &r.columns[number]; !c.decoded && r.err == nil && r.n > 0 {
			r.err = r.pages.decode(c, r.group, number, r.block.first, r.block.n)
		}
	}
	return r.err == nil && r.n > 0
}

// narrow keeps the rows for which compare returns 0. It may look at one column, by
// which the rows must be in order, and is given a row's number in the block.
func (r *rowRange) narrow(number int, compare func(c *column, row int) int) {
	if !r.load(number) {
		return
	}
	c := &r.columns[number]
	first := sort.Search(r.n, func(i int) bool { return compare(c, r.first+i) >= 0 })
	end := sort.Search(r.n, func(i int) bool { return compare(c, r.first+i) > 0 })
	r.first += first
	r.n = end - first
}

func (r *rowRange) narrowToSymbol(symbol market.Symbol) {
	r.narrow(symbolColumn, func(c *column, row int) int { return cmp.Compare(market.Symbol(c.at(row)), symbol) })
}

// narrowToSeries keeps the rows of a series with after < End <= until.
func (r *rowRange) narrowToSeries(id seriesID, after, until market.Time) {
	timeframes := labelsOf(r, timeframeColumn, r.timeframe)
	r.narrow(timeframeColumn, func(_ *column, row int) int { return cmp.Compare(timeframes.at(row), id.Timeframe) })
	r.narrowToSymbol(id.Symbol)
	r.narrow(endColumn, func(c *column, row int) int {
		switch end := market.Time(c.ints[row]); {
		case end <= after:
			return -1
		case end > until:
			return 1
		}
		return 0
	})
}

// keys returns the entries with only their series and span, in buffer if they fit.
func (r *rowRange) keys(buffer []series.Entry) []series.Entry {
	if !r.load(symbolColumn, timeframeColumn, startColumn, endColumn) {
		return buffer[:0]
	}
	symbols := labelsOf(r, symbolColumn, toSymbol)
	timeframes := labelsOf(r, timeframeColumn, r.timeframe)
	starts, ends := r.columns[startColumn].ints, r.columns[endColumn].ints
	entries := slices.Grow(buffer[:0], r.n)[:r.n]
	clear(entries)
	for i := range entries {
		e, row := &entries[i], r.first+i
		e.Symbol = symbols.at(row)
		e.Timeframe = timeframes.at(row)
		e.Start = market.Time(starts[row])
		e.End = market.Time(ends[row])
	}
	return entries
}

// entries returns them whole, in buffer if they fit.
func (r *rowRange) entries(buffer []series.Entry) []series.Entry {
	entries := r.keys(buffer)
	if !r.load(openColumn, highColumn, lowColumn, closeColumn, volumeColumn, oiColumn, flagsColumn, gapColumn) {
		return buffer[:0]
	}
	flags := labelsOf(r, flagsColumn, parseFlags)
	reasons := labelsOf(r, gapColumn, toReason)
	for i := range entries {
		e, row := &entries[i], r.first+i
		e.Flags = flags.at(row)
		e.Reason = reasons.at(row)
		r.decimal(openColumn, row, &e.Open)
		r.decimal(highColumn, row, &e.High)
		r.decimal(lowColumn, row, &e.Low)
		r.decimal(closeColumn, row, &e.Close)
		e.VolumeUnknown = !r.decimal(volumeColumn, row, &e.Volume)
		e.OpenInterest = r.optional(oiColumn, row)
	}
	return entries
}

// The columns of the entryDecimals.
const (
	openColumn = decimalsColumn + iota
	highColumn
	lowColumn
	closeColumn
	volumeColumn
	oiColumn
)

// decimal sets d to a row's value, and reports whether it has one.
func (r *rowRange) decimal(number, row int, d *market.Decimal) bool {
	value := r.columns[number].at(row)
	if value == nil {
		return false
	}
	if err := d.UnmarshalBinary(value); err != nil {
		r.fail(err)
	}
	return true
}

func (r *rowRange) optional(number, row int) market.Optional {
	var d market.Decimal
	if !r.decimal(number, row, &d) {
		return market.Optional{}
	}
	return market.Some(d)
}

func toReason(text string) market.GapReason { return market.GapReason(text) }

func toSymbol(text string) market.Symbol { return market.Symbol(text) }

func (r *rowRange) timeframe(name string) market.Timeframe {
	tf, err := market.ParseTimeframe(name)
	r.fail(err)
	return tf
}

func parseFlags(text string) (flags market.Flags) {
	for name := range strings.SplitSeq(text, "|") {
		flags |= market.FlagNamed(name)
	}
	return flags
}

// labels reads a column of text. It parses a value again only if it differs from the last.
type labels[T any] struct {
	column *column
	parse  func(string) T
	index  int32 // of the last value
	parsed T
}

func labelsOf[T any](r *rowRange, number int, parse func(string) T) labels[T] {
	return labels[T]{column: &r.columns[number], parse: parse, index: null}
}

// at returns a row's value, or T's zero for a null.
func (l *labels[T]) at(row int) T {
	if l.column.indexes[row] != l.index {
		l.moveTo(row)
	}
	return l.parsed
}

func (l *labels[T]) moveTo(row int) {
	l.index = l.column.indexes[row]
	l.parsed = *new(T)
	if l.index != null {
		l.parsed = l.parse(string(l.column.at(row)))
	}
}

// each calls use with each row's place in the range and in the block, once a column is decoded.
func (r *rowRange) each(number int, use func(i, row int)) {
	if !r.load(number) {
		return
	}
	for i := range r.n {
		use(i, r.first+i)
	}
}

func eachLabel[T any](r *rowRange, number int, parse func(string) T, use func(int, T)) {
	values := labelsOf(r, number, parse)
	r.each(number, func(i, row int) { use(i, values.at(row)) })
}

func (r *rowRange) eachDecimal(number int, use func(int, market.Optional)) {
	r.each(number, func(i, row int) { use(i, r.optional(number, row)) })
}

func (r *rowRange) eachInt(number int, use func(int, int64)) {
	r.each(number, func(i, row int) { use(i, r.columns[number].ints[row]) })
}

// eachBytes gives values that last only for the call.
func (r *rowRange) eachBytes(number int, use func(int, []byte)) {
	r.each(number, func(i, row int) { use(i, r.columns[number].at(row)) })
}
