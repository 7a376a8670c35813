package market

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/internal/serve/digits"
)

// decimalTextMax is room to write any Decimal: a sign, 18 digits, a point and three groups of eight.
const decimalTextMax = 44

// ErrDecimalSyntax reports text that is not a plain decimal number.
var ErrDecimalSyntax = errors.New("not a plain decimal number")

// ParseDecimal reads digits with an optional minus sign and fraction, such as
// "-812.50". It refuses exponents and anything that it cannot hold exactly.
func ParseDecimal[T string | []byte](text T) (Decimal, error) {
	d, err := parseDecimal(text)
	if err != nil {
		return Decimal{}, fmt.Errorf("%.60q: %w", strings.Clone(string(text)), err)
	}
	return d, nil
}

// MustDecimal is ParseDecimal for constants. It panics on bad text.
func MustDecimal(text string) Decimal {
	d, err := ParseDecimal(text)
	if err != nil {
		panic("market: " + err.Error())
	}
	return d
}

func parseDecimal[T string | []byte](text T) (Decimal, error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var whole uint64
	i := 0
	for ; i < len(text) && text[i]-'0' <= 9; i++ {
		if whole >= 1e17 {
			return Decimal{}, ErrDecimalRange
		}
		whole = whole*10 + uint64(text[i]-'0')
	}
	if i == 0 || i < len(text) && (text[i] != '.' || i+1 == len(text)) {
		return Decimal{}, ErrDecimalSyntax
	}
	d := pow10[MaxPlaces].times(whole)
	var fraction uint64 // the first 19 places, which is all that fit
	places := 0
	for i++; i < len(text); i++ {
		switch digit := uint64(text[i] - '0'); {
		case digit > 9:
			return Decimal{}, ErrDecimalSyntax
		case places < MaxPlaces-1:
			fraction = fraction*10 + digit
			places++
		case text[i-MaxPlaces] == '.':
			d = d.plus(Decimal{lo: digit})
		case digit != 0:
			return Decimal{}, ErrDecimalRange
		}
	}
	d = d.plus(pow10[MaxPlaces-places].times(fraction))
	if negative {
		d = d.Neg()
	}
	return d, nil
}

// Append adds d to b as String writes it.
func (d Decimal) Append(b []byte) []byte {
	if d.hi < 0 {
		b = append(b, '-')
		d = d.Neg()
	}
	// 10^20 is 2^20 x 5^20: shifting out the twos leaves a divisor that fits 64 bits.
	const five12, five20 = 244140625, 95367431640625
	whole, rest := bits.Div64(uint64(d.hi)>>20, uint64(d.hi)<<44|d.lo>>20, five20)
	b = digits.Append(b, whole)
	low := d.lo & (1<<20 - 1)
	if rest|low == 0 {
		return b
	}
	b = append(b, '.')
	first := (rest<<8 | low>>12) / five12 // places 1 to 8
	others := (rest<<20 | low) - first*1e12
	switch second, third := others/1e4, others%1e4*1e4; {
	case others == 0:
		return digits.AppendFraction(b, first)
	case third == 0:
		return digits.AppendFraction(digits.AppendEight(b, first), second)
	default:
		return digits.AppendFraction(digits.AppendEight(digits.AppendEight(b, first), second), third)
	}
}

// String writes d exactly, with no exponent and no trailing zeros.
func (d Decimal) String() string {
	var buf [decimalTextMax]byte
	return string(d.Append(buf[:0]))
}

// MarshalText implements [encoding.TextMarshaler].
func (d Decimal) MarshalText() ([]byte, error) { return d.Append(nil), nil }

// UnmarshalText implements [encoding.TextUnmarshaler] with ParseDecimal.
func (d *Decimal) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDecimal(text)
	return err
}

// MarshalJSON writes d as a JSON number.
func (d Decimal) MarshalJSON() ([]byte, error) { return d.Append(nil), nil }

// UnmarshalJSON reads a JSON number, with or without an exponent, or a string
// that ParseDecimal accepts. A null leaves d as it is.
func (d *Decimal) UnmarshalJSON(text []byte) error {
	switch e := bytes.IndexAny(text, "eE"); {
	case string(text) == "null":
		return nil
	case len(text) >= 2 && text[0] == '"':
		return d.UnmarshalText(text[1 : len(text)-1])
	case e < 0:
		return d.UnmarshalText(text)
	default:
		plain, err := movePoint(string(text[:e]), string(text[e+1:]))
		if err != nil {
			return fmt.Errorf("%.60q: %w", text, err)
		}
		return d.UnmarshalText([]byte(plain))
	}
}

// movePoint spells out mantissa x 10^exponent.
func movePoint(mantissa, exponent string) (string, error) {
	const reach = 64
	shift, err := strconv.Atoi(exponent)
	if err != nil {
		return "", ErrDecimalSyntax
	}
	if shift <= -reach || shift >= reach {
		return "", ErrDecimalRange
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	whole, fraction, _ := strings.Cut(unsigned, ".")
	zeros := strings.Repeat("0", reach)
	padded, point := zeros+whole+fraction+zeros, reach+len(whole)+shift
	return mantissa[:len(mantissa)-len(unsigned)] + padded[:point] + "." + padded[point:], nil
}
