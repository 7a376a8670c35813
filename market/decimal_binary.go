package market

import (
	"encoding/binary"
	"errors"
)

const decimalBinaryBytes = 16

var errDecimalBinary = errors.New("a binary decimal has 16 bytes")

// AppendBinary adds d to b as Parquet has a DECIMAL(38,20): a big-endian,
// two's-complement, 128-bit count of units of 10^-20. It never fails.
func (d Decimal) AppendBinary(b []byte) ([]byte, error) {
	b = binary.BigEndian.AppendUint64(b, uint64(d.hi))
	return binary.BigEndian.AppendUint64(b, d.lo), nil
}

// MarshalBinary returns what AppendBinary adds.
func (d Decimal) MarshalBinary() ([]byte, error) { return d.AppendBinary(nil) }

// UnmarshalBinary reads what AppendBinary writes.
func (d *Decimal) UnmarshalBinary(b []byte) error {
	if len(b) != decimalBinaryBytes {
		return errDecimalBinary
	}
	read := Decimal{hi: int64(binary.BigEndian.Uint64(b)), lo: binary.BigEndian.Uint64(b[8:])}
	if !read.inRange() {
		return ErrDecimalRange
	}
	*d = read
	return nil
}
