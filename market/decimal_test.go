package market_test

import (
	"encoding/json"
	"errors"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/market"
)

func randomDecimalText(r *rand.Rand) string {
	digits := func(most int) string {
		b := make([]byte, 1+r.IntN(most))
		for i := range b {
			b[i] = "00000123456789"[r.IntN(14)]
		}
		return string(b)
	}
	text := []string{"", "-"}[r.IntN(2)] + digits(18)
	if r.IntN(4) > 0 {
		text += "." + digits(20)
	}
	return text
}

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}

func TestDecimalAgreesWithBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	limit, unit := rat("999999999999999999.99999999999999999999"), rat("1e20")
	fits := func(x *big.Rat) bool { return new(big.Rat).Abs(x).Cmp(limit) <= 0 }
	cut := func(x *big.Rat) *big.Rat {
		x = new(big.Rat).Mul(x, unit)
		return new(big.Rat).SetFrac(new(big.Int).Quo(x.Num(), x.Denom()), unit.Num())
	}
	for range 10000 {
		a, b := randomDecimalText(r), randomDecimalText(r)
		d, e := market.MustDecimal(a), market.MustDecimal(b)
		check := func(op string, got market.Decimal, err error, want *big.Rat) {
			if fits(want) != (err == nil) || err == nil && rat(got.String()).Cmp(want) != 0 {
				t.Fatalf("%s %s %s = %v, %v; want %s", a, op, b, got, err, want.FloatString(20))
			}
		}
		check("as text, beside", d, nil, rat(a))
		if d.Cmp(e) != rat(a).Cmp(rat(b)) || d.Less(e) != (d.Cmp(e) < 0) {
			t.Fatalf("%s and %s compare wrongly", a, b)
		}
		difference := new(big.Rat).Sub(rat(a), rat(b))
		if !fits(difference) {
			difference.Mul(limit, big.NewRat(int64(difference.Sign()), 1))
		}
		check("-", d.Sub(e), nil, difference)
		product, err := d.Mul(e)
		check("x", product, err, cut(new(big.Rat).Mul(rat(a), rat(b))))
		if !e.IsZero() {
			quotient, err := d.Div(e)
			check("/", quotient, err, cut(new(big.Rat).Quo(rat(a), rat(b))))
		}
		places := r.IntN(21)
		want := new(big.Rat).Mul(rat(a), rat("1"+strings.Repeat("0", places)))
		digits, exact := d.Scaled(places)
		if exact != (want.IsInt() && want.Num().IsInt64()) || exact && market.NewDecimal(digits, places) != d {
			t.Fatalf("%s at %d places = %d, %v", a, places, digits, exact)
		}
	}
}

func TestOptionalHoldsZeroAndTheEdgesOfTheRange(t *testing.T) {
	for _, text := range []string{"0", "0.00000000000000000001", "812.5", "999999999999999999.99999999999999999999"} {
		for _, d := range []market.Decimal{market.MustDecimal(text), market.MustDecimal(text).Neg()} {
			o := market.Some(d)
			if got, known := o.Get(); !known || got != d || o.OrZero() != d || o == (market.Optional{}) {
				t.Errorf("%v came back as %v, %v", d, got, known)
			}
		}
	}
	var unknown market.Optional
	if got, known := unknown.Get(); known || !got.IsZero() || !unknown.OrZero().IsZero() {
		t.Errorf("the zero value holds %v, %v", got, known)
	}
}

func TestDecimalJSON(t *testing.T) {
	for text, want := range map[string]string{
		`"9000000000000.00000"`: "9000000000000", `0.0000000001`: "0.0000000001", `1e-8`: "0.00000001",
		`-1.25E+2`: "-125", `"0.500000000000000000000000"`: "0.5", `-0.0`: "0", `null`: "0",
	} {
		var d market.Decimal
		err := json.Unmarshal([]byte(text), &d)
		if out, _ := json.Marshal(d); err != nil || string(out) != want {
			t.Errorf("%s reads as %s, %v; want %s", text, out, err, want)
		}
	}
}

func TestParseDecimalRefuses(t *testing.T) {
	for want, texts := range map[error][]string{
		market.ErrDecimalSyntax: {"", "-", "1.", ".5", "1e3", "NaN", "+1", "1,5", " 1", "1.2.3"},
		market.ErrDecimalRange:  {"1000000000000000000", "0.000000000000000000001"},
	} {
		for _, text := range texts {
			if _, err := market.ParseDecimal(text); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
}

func FuzzDecimal(f *testing.F) {
	f.Add("-812.50")
	f.Add("1.5e-7")
	f.Fuzz(func(t *testing.T, text string) {
		var d market.Decimal
		if json.Unmarshal([]byte(text), &d) != nil {
			return
		}
		if want := rat(strings.Trim(text, "\" \t\r\n")); want != nil && want.Cmp(rat(d.String())) != 0 {
			t.Errorf("%q reads as %v", text, d)
		}
	})
}

func TestFloat64IsTheNearest(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		d := market.NewDecimal(int64(dice.Uint64())>>dice.IntN(64), dice.IntN(12))
		if want, _ := strconv.ParseFloat(d.String(), 64); d.Float64() != want {
			t.Fatalf("%v gives %v", d, d.Float64())
		}
	}
}
