package market

// Optional is a Decimal that may be unknown, such as the bid of an empty book
// side or the volume of an index. The zero value is unknown.
type Optional struct {
	value Decimal
	known bool
}

// Some returns the known value d.
func Some(d Decimal) Optional { return Optional{d, true} }

// Get returns the value, or 0 and false if it is unknown.
func (o Optional) Get() (Decimal, bool) { return o.value, o.known }

// Known reports whether there is a value.
func (o Optional) Known() bool { return o.known }

// OrZero returns the value, or 0 if it is unknown.
func (o Optional) OrZero() Decimal { return o.value }

// String writes the value, or "" if it is unknown.
func (o Optional) String() string {
	if !o.known {
		return ""
	}
	return o.value.String()
}

// MarshalJSON writes a number, or null if the value is unknown.
func (o Optional) MarshalJSON() ([]byte, error) {
	if !o.known {
		return []byte("null"), nil
	}
	return o.value.MarshalJSON()
}

// UnmarshalJSON reads what Decimal does, and null or "" as unknown.
func (o *Optional) UnmarshalJSON(text []byte) error {
	*o = Optional{}
	if string(text) == "null" || string(text) == `""` {
		return nil
	}
	err := o.value.UnmarshalJSON(text)
	o.known = err == nil
	return err
}
