package tickfile

import (
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// ErrParquet reports a file that cannot be read as Parquet.
var ErrParquet = errors.New("not a sound Parquet file")

// parquetTable is a table whose columns are a file's leaves, named as in "ohlc.high".
type parquetTable struct {
	reader  parquet.Rows
	rows    int64 // by the file's footer
	columns []string
	spell   []func(parquet.Value) string // for each column
	batch   []parquet.Row
	unread  []parquet.Row
	record  record
}

func openParquet(r io.Reader) (_ table, err error) {
	defer blameParquet(&err)
	source, err := seekable(r)
	if err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(source, source.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, err
	}
	// A parquet.Reader would do too, but it links in the library's mapping of rows to Go types.
	t := &parquetTable{reader: parquet.MultiRowGroup(file.RowGroups()...).Rows(), rows: file.NumRows(), batch: make([]parquet.Row, 256)}
	for _, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		t.columns = append(t.columns, strings.Join(path, "."))
		t.spell = append(t.spell, speller(leaf.Node.Type()))
	}
	t.record.cells = make([]string, len(t.columns))
	return t, nil
}

// blameParquet is deferred. The library panics on some damaged files.
func blameParquet(err *error) {
	if fault := recover(); fault != nil {
		*err = fmt.Errorf("%w: %v", ErrParquet, fault)
	} else if *err != nil && *err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		*err = fmt.Errorf("%w: %s", ErrParquet, (*err).Error())
	}
}

// seekable returns a file as it is. It copies a stream to a file with no name,
// which lasts for as long as it is used.
func seekable(r io.Reader) (*io.SectionReader, error) {
	if file, ok := r.(*os.File); ok {
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		return io.NewSectionReader(file, 0, info.Size()), nil
	}
	file, err := os.CreateTemp("", "tickmux")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	size, err := io.Copy(file, r)
	return io.NewSectionReader(file, 0, size), err
}

func (t *parquetTable) names() []string { return t.columns }

func (t *parquetTable) next() (r *record, err error) {
	r = &t.record
	defer blameParquet(&err)
	r.line++
	if len(t.unread) == 0 {
		n, err := t.reader.ReadRows(t.batch)
		if n == 0 && int64(r.line) > t.rows {
			return r, io.EOF
		}
		if n == 0 || err != nil && !errors.Is(err, io.EOF) {
			return r, errors.Join(err, io.ErrUnexpectedEOF)
		}
		t.unread = t.batch[:n]
	}
	clear(r.cells)
	for _, value := range t.unread[0] {
		if !value.IsNull() {
			r.cells[value.Column()] = t.spell[value.Column()](value)
		}
	}
	t.unread = t.unread[1:]
	return r, nil
}

// speller returns how to write a column's values as a CSV file would have them.
func speller(column parquet.Type) func(parquet.Value) string {
	var logical format.LogicalTypeValue
	if annotation := column.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return timeSpeller(logical.Unit.Value.Duration(), time.RFC3339)
		}
		return timeSpeller(logical.Unit.Value.Duration(), time.DateTime)
	case *format.TimeType:
		return timeSpeller(logical.Unit.Value.Duration(), time.TimeOnly)
	case *format.DateType:
		return timeSpeller(24*time.Hour, time.DateOnly)
	case *format.DecimalType:
		return func(v parquet.Value) string { return fmt.Sprintf("%de%d", unscaled(v), -logical.Scale) }
	}
	return spellPlain
}

func timeSpeller(unit time.Duration, layout string) func(parquet.Value) string {
	return func(v parquet.Value) string {
		return time.Unix(0, v.Int64()*int64(unit)).UTC().Format(layout)
	}
}

// unscaled returns the digits of a decimal.
func unscaled(v parquet.Value) *big.Int {
	if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
		return big.NewInt(v.Int64())
	}
	twosComplement := v.ByteArray()
	digits := new(big.Int).SetBytes(twosComplement)
	if bits := 8 * len(twosComplement); digits.BitLen() == bits {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(bits)))
	}
	return digits
}

func spellPlain(v parquet.Value) string {
	switch v.Kind() {
	case parquet.Float: // widened, so that a whole number keeps its digits
		return strconv.FormatFloat(float64(v.Float()), 'f', -1, 64)
	case parquet.Double:
		return strconv.FormatFloat(v.Double(), 'f', -1, 64)
	case parquet.Int96: // Spark's timestamp: nanoseconds of the day, and a Julian day
		const julianEpoch = 2_440_588
		stamp := v.Int96()
		return time.Date(1970, 1, 1+int(stamp[2])-julianEpoch, 0, 0, 0, 0, time.UTC).Add(time.Duration(stamp.Int64())).Format(time.DateTime)
	}
	return v.String()
}
