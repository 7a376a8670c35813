package digits

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
)

// The two halves of a number are looked up apart, so this tries every case of each.
func TestEveryGroupOfFourDigits(t *testing.T) {
	for four := range uint64(1e4) {
		for _, n := range []uint64{four, four * 1e4, four*1e4 + 9999, 9999e4 + four} {
			eight := fmt.Sprintf("%08d", n)
			want := fmt.Sprint(n, " ", eight, " ", strings.TrimRight(eight, "0"))
			if got := AppendFraction(append(AppendEight(append(Append(nil, n), ' '), n), ' '), n); string(got) != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
	}
}

func TestAppendAgreesWithStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Uint64().Draw(t, "n")
		if got := Append([]byte("x"), n); string(got) != "x"+strconv.FormatUint(n, 10) {
			t.Fatalf("got %s", got)
		}
	})
}
