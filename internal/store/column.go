package store

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// null is the index of a row that has no value.
const null = -1

// column is the decoded values of some neighbouring rows.
type column struct {
	decoded bool
	ints    []int64 // one a row, if that is the column's type

	// In any other column, or if those are optional, each row has the index of its value, or null.
	// Equal neighbours have the same one.
	indexes []int32
	values
}

// at returns a row's value, which is nil for a null.
func (c *column) at(row int) []byte {
	if i := c.indexes[row]; i != null {
		return c.value(int(i))
	}
	return nil
}

// values is a list of strings of bytes.
type values struct {
	data    []byte
	width   int      // of each, or 0 if they vary
	offsets []uint32 // if they vary, where each begins, and then where the last ends
}

func (v *values) reset(width int) {
	*v = values{data: v.data[:0], width: width, offsets: append(v.offsets[:0], 0)}
}

func (v *values) len() int {
	if v.width > 0 {
		return len(v.data) / v.width
	}
	return len(v.offsets) - 1
}

func (v *values) value(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width : (i+1)*v.width]
	}
	return v.data[v.offsets[i]:v.offsets[i+1]]
}

func (v *values) add(value []byte) {
	v.data = append(v.data, value...)
	if v.width == 0 {
		v.offsets = append(v.offsets, uint32(len(v.data)))
	}
}

// decode replaces the list by the n values that a page has.
func (v *values) decode(encoded []byte, encoding format.Encoding, n int) (err error) {
	decoder := parquet.LookupEncoding(encoding)
	if v.width > 0 {
		v.data, err = decoder.DecodeFixedLenByteArray(v.data, encoded, v.width)
	} else {
		v.data, v.offsets, err = decoder.DecodeByteArray(v.data, encoded, v.offsets)
	}
	if err == nil && v.len() != n {
		return errPageValues
	}
	return err
}
