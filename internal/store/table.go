package store

import (
	"cmp"
	"io"
	"iter"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// blockRows is the rows in a page of each column: the least that a read
	// decodes. groupPages make a row group, which a writer holds in memory,
	// compressed.
	blockRows  = 4096
	groupPages = 8
	batchRows  = blockRows / 64 // handed to the library at a time

	// An export may be of any length, and its footer, which lists every page,
	// stays in memory to the end. Nobody seeks in it, so its pages are long.
	exportPageRows = 8 * blockRows

	decimalBytes = 16

	versionKey = "tickmux.version"
	indexKey   = "tickmux.index"
)

// The columns of entries, in order. The last are those of entryDecimals.
const (
	symbolColumn = iota
	timeframeColumn
	startColumn
	endColumn
	decimalsColumn
	flagsColumn = decimalsColumn + len(entryDecimals)
	gapColumn   = flagsColumn + 1
)

var (
	entryDecimals = [...]string{"open", "high", "low", "close", "volume", "oi"}

	symbolNode = parquet.Encoded(parquet.String(), &parquet.DeltaByteArray)
	labelNode  = parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	timeNode   = parquet.Encoded(parquet.Timestamp(parquet.Millisecond), &parquet.DeltaBinaryPacked)

	// Every file has the one type that holds any market.Decimal, because DuckDB
	// and pandas cast all the files of a query to the type of the first.
	decimalType = parquet.Decimal(market.MaxPlaces, 38, parquet.FixedLenByteArrayType(decimalBytes))
	decimalNode = parquet.Optional(parquet.Encoded(decimalType, &parquet.RLEDictionary))

	entrySchema         = newEntrySchema(decimalNode)
	unsignedEntrySchema = newEntrySchema(parquet.Optional(parquet.Encoded(parquet.Leaf(unsignedDecimal{decimalType.Type()}), &parquet.RLEDictionary)))
)

func newEntrySchema(decimal parquet.Node) *parquet.Schema {
	return parquet.NewSchema("entry", new(columns).
		add(labelNode, "symbol", "timeframe").add(timeNode, "start", "end").
		add(decimal, entryDecimals[:]...).add(labelNode, "flags").add(parquet.Optional(labelNode), "gap"))
}

// unsignedDecimal gives the same file as decimalType if no value is below 0. The library
// finds the bounds of its pages as of plain bytes, which is several times quicker.
type unsignedDecimal struct{ parquet.Type }

func (unsignedDecimal) NewDictionary(column, values int, data encoding.Values) parquet.Dictionary {
	return parquet.FixedLenByteArrayType(decimalBytes).NewDictionary(column, values, data)
}

// columns is a parquet.Group that keeps its order.
type columns struct {
	parquet.Group
	fields []parquet.Field
}

func (c *columns) add(node parquet.Node, names ...string) *columns {
	for _, name := range names {
		c.fields = append(c.fields, parquet.Group{name: node}.Fields()...)
	}
	return c
}

func (c *columns) Fields() []parquet.Field { return c.fields }

// rowKey is the order of the rows in a file.
type rowKey struct {
	seriesID
	End market.Time `json:"end"`
}

func keyOf(e *series.Entry) rowKey { return rowKey{seriesID: idOf(e), End: e.End} }

func (a rowKey) compare(b rowKey) int {
	return cmp.Or(a.seriesID.compare(b.seriesID), cmp.Compare(a.End, b.End))
}

// index is kept in a file's footer, to find a series without reading the rest.
type index struct {
	FirstEnd market.Time `json:"first_end"`
	LastEnd  market.Time `json:"last_end"`
	Blocks   []rowKey    `json:"blocks"` // the last key of each
}

// table writes one Parquet file, a row at a time.
type table struct {
	writer   *parquet.Writer //nolint:staticcheck // its generic successor links in a mapping of Go types, which is large and unused
	schema   *parquet.Schema
	out      diverter
	rows     int
	pageRows int

	batch  []columnBatch
	column int    // of the next value
	held   int    // the rows of batch that are complete
	bytes  []byte // backs their texts
}

// columnBatch is one column of the rows that the library has yet to get.
type columnBatch struct {
	values [batchRows]parquet.Value

	// Making a Value takes longer than writing it. So a text's serves until the text
	// changes, and each of decimals is made once, to point at its row of units.
	text     string
	decimals [batchRows]parquet.Value
	units    [batchRows][decimalBytes]byte
}

func newTable(w io.Writer, schema *parquet.Schema, pageRows int, level compression) *table {
	t := &table{schema: schema, out: diverter{w}, pageRows: pageRows, batch: make([]columnBatch, len(schema.Fields()))}
	t.writer = parquet.NewWriter(&t.out, schema, parquet.Compression(newCodec(level)), parquet.KeyValueMetadata(versionKey, strconv.Itoa(Version)),
		parquet.PageBufferSize(20*pageRows), parquet.DataPageStatistics(false), parquet.WriteBufferSize(0))
	for i := range t.batch {
		c := &t.batch[i]
		for row := range batchRows {
			c.decimals[row] = present(parquet.FixedLenByteArrayValue(c.units[row][:]))
		}
	}
	return t
}

// present marks a value of an optional column as no null.
func present(v parquet.Value) parquet.Value { return v.Level(0, 1, 0) }

func (t *table) nextColumn() *columnBatch {
	t.column++
	return &t.batch[t.column-1]
}

func (t *table) put(v parquet.Value) { t.nextColumn().values[t.held] = v }

func (t *table) int(v int64) { t.put(parquet.Int64Value(v)) }

func (t *table) text(s string) {
	c := t.nextColumn()
	if t.held > 0 && s == c.text {
		c.values[t.held] = c.values[t.held-1]
		return
	}
	c.text = s
	t.bytes = append(t.bytes, s...)
	c.values[t.held] = parquet.ByteArrayValue(t.bytes[len(t.bytes)-len(s):])
}

func (t *table) decimal(v market.Optional) {
	if v.Known() {
		t.knownDecimal(v.OrZero())
	} else {
		t.put(parquet.NullValue())
	}
}

func (t *table) knownDecimal(d market.Decimal) {
	c := t.nextColumn()
	_, _ = d.AppendBinary(c.units[t.held][:0]) // it never fails
	c.values[t.held] = c.decimals[t.held]
}

func (t *table) endRow() error {
	t.rows++
	t.held++
	t.column = 0
	if t.held < batchRows {
		return nil
	}
	err := t.writeRows()
	if t.rows%t.pageRows != 0 {
		return err
	}
	for _, column := range t.writer.ColumnWriters() {
		err = cmp.Or(err, column.Flush())
	}
	if t.rows%(groupPages*t.pageRows) == 0 {
		err = cmp.Or(err, t.writer.Flush())
	}
	return err
}

func (t *table) writeRows() error {
	for i, column := range t.writer.ColumnWriters() {
		if _, err := column.WriteRowValues(t.batch[i].values[:t.held]); err != nil {
			return err
		}
	}
	t.held = 0
	t.bytes = t.bytes[:0]
	return nil
}

func (t *table) entry(e *series.Entry) error {
	t.text(string(e.Symbol))
	t.text(e.Timeframe.String())
	t.int(int64(e.Start))
	t.int(int64(e.End))
	if e.IsGap() {
		for _, v := range entryValues(e) {
			t.decimal(v)
		}
		t.text(e.Flags.String())
		t.put(present(parquet.ByteArrayValue([]byte(e.Reason))))
		return t.endRow()
	}
	t.knownDecimal(e.Open)
	t.knownDecimal(e.High)
	t.knownDecimal(e.Low)
	t.knownDecimal(e.Close)
	t.knownDecimal(e.Volume)
	t.decimal(e.OpenInterest)
	t.text(e.Flags.String())
	t.put(parquet.NullValue())
	return t.endRow()
}

// WriteParquet writes entries, in any order, with the columns of the store's
// own files.
func WriteParquet(w io.Writer, entries iter.Seq2[series.Entry, error]) error {
	t := newTable(w, entrySchema, exportPageRows, tight)
	for e, err := range entries {
		if err != nil {
			return err
		}
		if err := t.entry(&e); err != nil {
			return err
		}
	}
	return t.close()
}

// writeIndexed writes entries that are in the order of their keys.
func writeIndexed(w io.Writer, entries iter.Seq2[series.Entry, error]) error {
	return writeIndexedTo(newTable(w, entrySchema, blockRows, tight), entries)
}

func writeIndexedTo(t *table, entries iter.Seq2[series.Entry, error]) error {
	x := index{FirstEnd: Forever}
	for e, err := range entries {
		if err != nil {
			return err
		}
		x.FirstEnd = min(x.FirstEnd, e.End)
		x.LastEnd = max(x.LastEnd, e.End)
		x.Blocks = append(x.Blocks[:t.rows/blockRows], keyOf(&e))
		err = t.entry(&e)
		// Reading a block decodes the dictionaries of its whole row group. Long
		// bars are few, share few values and are what a warm-up reads, so each
		// block of them is a row group.
		if t.rows%blockRows == 0 && e.Timeframe >= market.Minute1 {
			err = cmp.Or(err, t.writer.Flush())
		}
		if err != nil {
			return err
		}
	}
	return t.closeWithIndex(x)
}

func (t *table) closeWithIndex(index any) error {
	text, err := json.Marshal(index)
	if err != nil {
		return err
	}
	t.writer.SetKeyValueMetadata(indexKey, string(text))
	return t.close()
}
