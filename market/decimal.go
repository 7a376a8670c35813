package market

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// MaxPlaces is the number of decimal places that a Decimal holds.
const MaxPlaces = 20

// ErrDecimalRange reports a value that a Decimal cannot hold exactly.
var ErrDecimalRange = errors.New("a decimal holds 18 digits before the point and 20 after")

// Decimal is an exact price or size, with up to 18 digits before the point and
// 20 after. The zero value is 0. Each number has one representation, so == and
// map keys compare by value: 0.50 equals 0.5.
type Decimal struct {
	// A two's-complement 128-bit count of units of 10^-20.
	hi int64
	lo uint64
}

// pow10[n] is 10^n units.
var pow10 = func() (p [39]Decimal) {
	p[0] = Decimal{lo: 1}
	for n := 1; n < len(p); n++ {
		p[n] = p[n-1].times(10)
	}
	return p
}()

// inverse5[n] times 5^n is 1, in 64 bits that wrap around.
var inverse5 = func() (p [MaxPlaces + 1]uint64) {
	p[0] = 1
	for n := 1; n < len(p); n++ {
		p[n] = p[n-1] * 0xcccccccccccccccd
	}
	return p
}()

const wholeLimit = 1e18 // no Decimal reaches it

var largest = pow10[38].plus(Decimal{lo: 1}.Neg())

var smallest = largest.Neg()

// NewDecimal returns digits x 10^-places: NewDecimal(81250, 2) is 812.5. It
// panics if places is outside 0 to MaxPlaces. A value past the range is held
// at its edge.
func NewDecimal(digits int64, places int) Decimal {
	if places < 0 || places > MaxPlaces {
		panic("market: decimal places out of range: " + strconv.Itoa(places))
	}
	size := uint64(digits)
	if digits < 0 {
		size = -size
	}
	d := largest
	if places > 0 || size < wholeLimit {
		d = pow10[MaxPlaces-places].times(size)
	}
	if digits < 0 {
		return d.Neg()
	}
	return d
}

// Int returns the whole number n as a Decimal.
func Int(n int64) Decimal { return NewDecimal(n, 0) }

// Scaled returns d x 10^places, if that is a whole number that fits an int64.
// It undoes NewDecimal.
func (d Decimal) Scaled(places int) (digits int64, exact bool) {
	if places < 0 || places > MaxPlaces {
		return 0, false
	}
	// A division is slow. If one by 10^n is exact, its result is that of shifting out
	// the n twos and multiplying by the inverse of 5^n. Multiplying back shows if it was.
	n := MaxPlaces - places
	abs := d.Abs()
	size := (uint64(abs.hi)<<(64-n) | abs.lo>>n) * inverse5[n]
	if int64(size) < 0 || places == 0 && size >= wholeLimit || pow10[n].times(size) != abs {
		return 0, false
	}
	if d.hi < 0 {
		return -int64(size), true
	}
	return int64(size), true
}

// IsZero reports whether d is 0.
func (d Decimal) IsZero() bool { return d == Decimal{} }

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	switch {
	case d.hi < 0:
		return -1
	case d.IsZero():
		return 0
	}
	return 1
}

// Cmp returns -1, 0 or 1 as d is below, equal to or above e.
func (d Decimal) Cmp(e Decimal) int {
	if d.hi != e.hi {
		return cmp.Compare(d.hi, e.hi)
	}
	return cmp.Compare(d.lo, e.lo)
}

// Less reports whether d is below e.
func (d Decimal) Less(e Decimal) bool { return d.hi < e.hi || d.hi == e.hi && d.lo < e.lo }

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	lo, borrow := bits.Sub64(0, d.lo, 0)
	return Decimal{-d.hi - int64(borrow), lo}
}

// Abs returns d without its sign.
func (d Decimal) Abs() Decimal {
	if d.hi < 0 {
		return d.Neg()
	}
	return d
}

// Add returns d + e. A sum past the range is held at its edge.
func (d Decimal) Add(e Decimal) Decimal {
	lo, carry := bits.Add64(d.lo, e.lo, 0)
	return Decimal{d.hi + e.hi + int64(carry), lo}.held(d)
}

// Sub returns d - e. A difference past the range is held at its edge.
func (d Decimal) Sub(e Decimal) Decimal {
	lo, borrow := bits.Sub64(d.lo, e.lo, 0)
	return Decimal{d.hi - e.hi - int64(borrow), lo}.held(d)
}

func (d Decimal) inRange() bool { return !largest.Less(d) && !d.Less(smallest) }

// held returns a sum, or the edge of the range if it has passed that. It can only do
// so on the side of its first term, and one that has overflowed is out of range too.
func (d Decimal) held(first Decimal) Decimal {
	switch {
	case d.inRange():
		return d
	case first.hi < 0:
		return smallest
	}
	return largest
}

// Mul returns d x e, cut toward zero at MaxPlaces, or ErrDecimalRange.
func (d Decimal) Mul(e Decimal) (Decimal, error) {
	// Most values fit an int64 at half the places. The product of two such is a count of
	// units as it stands, and is in range.
	x, xFits := d.Abs().Scaled(MaxPlaces / 2)
	y, yFits := e.Abs().Scaled(MaxPlaces / 2)
	if !xFits || !yFits {
		return mulDiv(d, e, pow10[MaxPlaces])
	}
	product := Decimal{lo: uint64(x)}.times(uint64(y))
	if d.Sign() != e.Sign() {
		return product.Neg(), nil
	}
	return product, nil
}

// Div returns d / e, cut toward zero at MaxPlaces. If the quotient is too
// large, as it is when e is 0, the error is ErrDecimalRange.
func (d Decimal) Div(e Decimal) (Decimal, error) { return mulDiv(d, pow10[MaxPlaces], e) }

// Float64 returns the nearest float, for arithmetic that need not be exact.
func (d Decimal) Float64() float64 {
	// Dividing two floats that are both exact gives the nearest. Most values allow that.
	const exactLimit = 1 << 53
	for _, places := range [...]int{2, 8} {
		if digits, exact := d.Scaled(places); exact && -exactLimit <= digits && digits <= exactLimit {
			return float64(digits) / math.Pow10(places)
		}
	}
	var buf [decimalTextMax]byte
	f, _ := strconv.ParseFloat(string(d.Append(buf[:0])), 64) // our own text always parses
	return f
}

func mulDiv(a, b, divisor Decimal) (Decimal, error) {
	if divisor.IsZero() {
		return Decimal{}, ErrDecimalRange
	}
	n := a.units()
	n.Quo(n.Mul(n, b.units()), divisor.units())
	if n.CmpAbs(largest.units()) > 0 {
		return Decimal{}, ErrDecimalRange
	}
	hi := new(big.Int).Rsh(n, 64)
	return Decimal{hi.Int64(), n.Sub(n, new(big.Int).Lsh(hi, 64)).Uint64()}, nil
}

func (d Decimal) units() *big.Int {
	n := big.NewInt(d.hi)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(d.lo))
}

// plus and times wrap around; their callers keep within range.
func (d Decimal) plus(e Decimal) Decimal {
	lo, carry := bits.Add64(d.lo, e.lo, 0)
	return Decimal{d.hi + e.hi + int64(carry), lo}
}

func (d Decimal) times(n uint64) Decimal {
	hi, lo := bits.Mul64(d.lo, n)
	return Decimal{int64(hi + uint64(d.hi)*n), lo}
}
