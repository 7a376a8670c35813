package tickfile

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/market"
)

// Why a number does not do.
var (
	ErrNumber     = errors.New("not a number")
	ErrAmbiguous  = errors.New("cannot tell a decimal mark from a thousands separator: save the numbers without separators")
	ErrMixedMarks = errors.New("earlier rows use the other decimal mark: use one throughout")
	ErrRounded    = errors.New("a spreadsheet has rounded it: format the column as whole numbers and export it again from the original")
	ErrRange      = errors.New("no venue sends such a number")
	ErrFraction   = errors.New("not a whole number of units")
)

const (
	// tooLarge is the least number that a market.Decimal cannot hold.
	tooLarge = 1e18

	// pricePlaces is the most decimal places in an Indian price, as of a currency.
	pricePlaces = 4
)

// numbers reads a file's numbers, and learns its decimal mark from the first
// that can be read in only one way.
type numbers struct {
	mark           byte // '.' or ','; 0 until known
	commaSeparated bool // so the mark is '.' unless a number shows otherwise
}

// Numbers in each convention. Digits are grouped in threes, or as in India.
var (
	withPoint = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$`)

	ornaments = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "", "’", "", "₹", "", "−", "-")
	fromComma = strings.NewReplacer(".", "", ",", ".")
)

func isDigit(c byte) bool { return c-'0' <= 9 }

// simple reads up to 18 digits with perhaps the file's decimal mark among them,
// as nearly every number is written.
func (n *numbers) simple(text string) (digits int64, places int, ok bool) {
	if text == "" || len(text) > 18 {
		return 0, 0, false
	}
	for i := range len(text) {
		switch c := text[i]; {
		case isDigit(c):
			digits = 10*digits + int64(c-'0')
		case c == n.mark && c != 0 && places == 0 && i < len(text)-1:
			places = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	return digits, places, true
}

// plain rewrites a number with a decimal point and no separators.
func (n *numbers) plain(text string) (string, error) {
	text = ornaments.Replace(text)
	point, comma := withPoint.MatchString(text), withComma.MatchString(text)
	switch {
	case !point && !comma, text == "":
		return "", ErrNumber
	case !strings.ContainsAny(text, ".,"):
		return text, nil
	case !comma && n.mark == ',', !point && n.mark == '.':
		return "", ErrMixedMarks
	case !comma:
		n.mark = '.'
	case !point:
		n.mark = ','
	case n.mark == 0 && !n.commaSeparated:
		return "", ErrAmbiguous
	}
	if n.mark == ',' {
		return fromComma.Replace(text), nil
	}
	return strings.ReplaceAll(text, ",", ""), nil
}

// decimal reads a number in any spelling.
func (n *numbers) decimal(text string) (market.Decimal, error) {
	if digits, places, ok := n.simple(text); ok {
		return market.NewDecimal(digits, places), nil
	}
	text, err := n.plain(text)
	if err != nil {
		return market.Decimal{}, err
	}
	var d market.Decimal
	if err := d.UnmarshalJSON([]byte(strings.TrimPrefix(text, "+"))); err != nil { // which reads exponents
		if size, _ := strconv.ParseFloat(text, 64); math.Abs(size) >= tooLarge {
			return d, ErrRange
		}
		return d, ErrNumber
	}
	return d, nil
}

// exact reads a number of which every digit matters. A spreadsheet drops digits to
// write 1.73E+09. Java writes 1.73E9, with no sign, and drops only zeros.
func (n *numbers) exact(text string) (market.Decimal, error) {
	d, err := n.decimal(text)
	if plus := strings.LastIndexByte(text, '+'); plus > 0 && err == nil {
		units, _, _ := strings.Cut(d.String(), ".")
		if mantissa := strings.Map(onlyDigits, text[:plus]); len(mantissa) < len(units) {
			return d, ErrRounded
		}
	}
	return d, err
}

func onlyDigits(r rune) rune {
	if r < '0' || r > '9' {
		return -1
	}
	return r
}

// price reads a price, and takes off the noise of one that was a 32-bit float.
func (n *numbers) price(text string) (market.Decimal, error) {
	d, err := n.decimal(text)
	if _, short := d.Scaled(pricePlaces); short || err != nil {
		return d, err
	}
	// It was one if the nearest such float prints as it does, in full or cut short.
	written := d.String()
	_, fraction, _ := strings.Cut(written, ".")
	wide := d.Float64()
	narrow := float64(float32(wide))
	meant, err := market.ParseDecimal(strconv.FormatFloat(narrow, 'f', -1, 32))
	if err != nil {
		return d, nil //nolint:nilerr // so it was not one
	}
	_, inPaise := meant.Scaled(2)
	if narrow == wide || inPaise && strconv.FormatFloat(narrow, 'f', len(fraction), 64) == written {
		return meant, nil
	}
	return d, nil
}

// size reads a volume, which is not negative.
func (n *numbers) size(text string) (market.Decimal, error) {
	d, err := n.exact(text)
	if err == nil && d.Sign() < 0 {
		return d, ErrRange
	}
	return d, err
}

// count reads a whole number that the venue sent in 32 bits, which an SDK may
// have taken as signed.
func (n *numbers) count(text string) (market.Decimal, error) {
	d, err := n.exact(text)
	if err != nil {
		return d, err
	}
	switch _, whole := d.Scaled(0); {
	case !whole:
		return d, ErrFraction
	case d.Less(market.Int(-1 << 31)):
		return d, ErrRange
	case d.Sign() < 0:
		return d.Add(market.Int(1 << 32)), nil
	}
	return d, nil
}
