package market

import (
	"encoding/hex"
	"errors"
	"testing"
)

func TestBinaryDecimalIsParquets(t *testing.T) {
	for text, want := range map[string]string{
		"0":                       "00000000000000000000000000000000",
		"1":                       "00000000000000056bc75e2d63100000",
		"-0.00000000000000000001": "ffffffffffffffffffffffffffffffff",
		"999999999999999999.99999999999999999999":  "4b3b4ca85a86c47a098a223fffffffff",
		"-999999999999999999.99999999999999999999": "b4c4b357a5793b85f675ddc000000001",
	} {
		b, _ := MustDecimal(text).MarshalBinary()
		var back Decimal
		if err := back.UnmarshalBinary(b); err != nil || hex.EncodeToString(b) != want || back.String() != text {
			t.Errorf("%s is written as %x, and read as %v, %v", text, b, back, err)
		}
	}
}

func TestBadBinaryDecimalIsRefused(t *testing.T) {
	for text, want := range map[string]error{
		"4b3b4ca85a86c47a098a224000000000": ErrDecimalRange,
		"b4c4b357a5793b85f675ddc000000000": ErrDecimalRange,
		"80000000000000000000000000000000": ErrDecimalRange,
		"00":                               errDecimalBinary,
	} {
		b, _ := hex.DecodeString(text)
		if err := new(Decimal).UnmarshalBinary(b); !errors.Is(err, want) {
			t.Errorf("%s gives %v, want %v", text, err, want)
		}
	}
}
