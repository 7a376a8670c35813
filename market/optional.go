package market

import "math"

// Optional is a Decimal that may be unknown, such as the bid of an empty book
// side or the volume of an index. The zero value is unknown.
type Optional struct {
	// The Decimal's two words, with the sign bit flipped. No Decimal is so far below 0
	// that this leaves the high word at 0, which can therefore mean unknown. A flag
	// would make a quote, which is mostly Optionals, half as large again.
	flipped int64
	lo      uint64
}

const signBit = math.MinInt64

// Some returns the known value d.
func Some(d Decimal) Optional { return Optional{flipped: d.hi ^ signBit, lo: d.lo} }

// Get returns the value, or 0 and false if it is unknown.
func (o Optional) Get() (Decimal, bool) {
	if !o.Known() {
		return Decimal{}, false
	}
	return Decimal{hi: o.flipped ^ signBit, lo: o.lo}, true
}

// Known reports whether there is a value.
func (o Optional) Known() bool { return o.flipped != 0 }

// OrZero returns the value, or 0 if it is unknown.
func (o Optional) OrZero() Decimal {
	d := Decimal{hi: o.flipped, lo: o.lo}
	if o.Known() {
		d.hi ^= signBit
	}
	return d
}

// String writes the value, or "" if it is unknown.
func (o Optional) String() string {
	if !o.Known() {
		return ""
	}
	return o.OrZero().String()
}

// MarshalJSON writes a number, or null if the value is unknown.
func (o Optional) MarshalJSON() ([]byte, error) {
	if !o.Known() {
		return []byte("null"), nil
	}
	return o.OrZero().MarshalJSON()
}

// UnmarshalJSON reads what Decimal does, and null or "" as unknown.
func (o *Optional) UnmarshalJSON(text []byte) error {
	*o = Optional{}
	if string(text) == "null" || string(text) == `""` {
		return nil
	}
	var d Decimal
	if err := d.UnmarshalJSON(text); err != nil {
		return err
	}
	*o = Some(d)
	return nil
}
