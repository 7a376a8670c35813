// Package digits writes decimal digits eight at a time. Numbers are most of what
// the gateway encodes, and strconv takes about twice as long over them.
//
// Its functions may use up to seven bytes of spare capacity past their result.
package digits

import (
	"encoding/binary"
	"math/bits"
)

const zeros = 0x30303030_30303030 // "00000000"

// spread returns the digits of n < 1e8, one to a byte, the first in the lowest.
// Each step halves every group of digits at once, dividing by multiplication.
func spread(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := (fours * 10486 >> 20) & 0x0000007f_0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := (twos * 103 >> 10) & 0x000f000f_000f000f
	return tens | (twos-10*tens)<<8
}

// Append adds n to b.
func Append(b []byte, n uint64) []byte {
	if n >= 1e8 {
		return AppendEight(Append(b, n/1e8), n%1e8)
	}
	d := spread(n)
	leading := min(bits.TrailingZeros64(d)/8, 7)
	b = binary.LittleEndian.AppendUint64(b, (d|zeros)>>(8*leading))
	return b[:len(b)-leading]
}

// AppendEight adds n < 1e8 to b as exactly eight digits.
func AppendEight(b []byte, n uint64) []byte {
	return binary.LittleEndian.AppendUint64(b, spread(n)|zeros)
}

// AppendFraction is AppendEight without the zeros at the end.
func AppendFraction(b []byte, n uint64) []byte {
	d := spread(n)
	b = binary.LittleEndian.AppendUint64(b, d|zeros)
	return b[:len(b)-bits.LeadingZeros64(d)/8]
}
