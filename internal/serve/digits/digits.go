// Package digits writes decimal digits eight at a time. Numbers are most of what
// the gateway encodes, and strconv is slower at them.
//
// Its functions may use up to seven bytes of spare capacity past their result.
package digits

import (
	"encoding/binary"
	"math/bits"
)

const zeros = 0x30303030_30303030 // "00000000"

// fours has the digits of each number below 1e4, one to a byte, the first in the lowest.
var fours = func() (table [1e4]uint32) {
	for n := range uint32(len(table)) {
		table[n] = n/1000 | n/100%10<<8 | n/10%10<<16 | n%10<<24
	}
	return table
}()

// spread is fours for a number below 1e8.
func spread(n uint64) uint64 { return uint64(fours[uint32(n)/1e4]) | uint64(fours[uint32(n)%1e4])<<32 }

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
