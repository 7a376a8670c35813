package tickfile

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/tickmux/tickmux/market"
)

var (
	errNumber    = errors.New("not a number")
	errAmbiguous = errors.New("cannot tell a decimal mark from a thousands separator: save the numbers without separators")
	errMixed     = errors.New("earlier rows use the other decimal mark: use one throughout")
	errRounded   = errors.New("a spreadsheet has rounded it: format the column as whole numbers and export it again from the original")
	errRange     = errors.New("no venue sends such a number")
	errQuantity  = errors.New("not a whole number of units")
)

// tooLarge is the least number that a market.Decimal cannot hold.
const tooLarge = 1e18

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

// plain rewrites a number with a decimal point and no separators.
func (n *numbers) plain(text string) (string, error) {
	if digits := strings.TrimLeft(text, "0123456789"); digits == "" || n.mark == '.' && digits[0] == '.' && strings.Trim(digits[1:], "0123456789") == "" {
		return text, nil
	}
	text = ornaments.Replace(text)
	point, comma := withPoint.MatchString(text), withComma.MatchString(text)
	switch {
	case !point && !comma:
		return "", errNumber
	case !strings.ContainsAny(text, ".,"):
		return text, nil
	case !comma && n.mark == ',', !point && n.mark == '.':
		return "", errMixed
	case !comma:
		n.mark = '.'
	case !point:
		n.mark = ','
	case n.mark == 0 && !n.commaSeparated:
		return "", errAmbiguous
	}
	if n.mark == ',' {
		return fromComma.Replace(text), nil
	}
	return strings.ReplaceAll(text, ",", ""), nil
}

// parse reads a price or, if whole, a quantity.
func (n *numbers) parse(text string, whole bool) (market.Optional, error) {
	if text == "" {
		return market.Optional{}, nil
	}
	d, err := n.decimal(text, whole)
	if err != nil {
		return market.Optional{}, err
	}
	if !whole {
		return market.Some(d), nil
	}
	if _, exact := d.Scaled(0); !exact {
		return market.Optional{}, errQuantity
	}
	if d.Less(market.Int(-1 << 31)) {
		return market.Optional{}, errRange
	}
	if d.Sign() < 0 { // the SDK reads the venue's 32 bits as signed
		d = d.Add(market.Int(1 << 32))
	}
	return market.Some(d), nil
}

// decimal refuses 1.73E+09 if every digit down to the units matters.
func (n *numbers) decimal(text string, everyDigit bool) (market.Decimal, error) {
	text, err := n.plain(text)
	if err != nil {
		return market.Decimal{}, err
	}
	var d market.Decimal
	if err := d.UnmarshalJSON([]byte(strings.TrimPrefix(text, "+"))); err != nil { // which reads exponents
		if size, _ := strconv.ParseFloat(text, 64); math.Abs(size) >= tooLarge {
			return d, errRange
		}
		return d, errNumber
	}
	if cut := strings.IndexAny(text, "eE"); cut >= 0 && everyDigit {
		units, _, _ := strings.Cut(d.String(), ".")
		if len(strings.Replace(text[:cut], ".", "", 1)) < len(units) {
			return d, errRounded
		}
	}
	return d, nil
}
