package listing

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

func date(month time.Month, day, hour int) market.Time {
	return market.TimeOf(time.Date(2027, month, day, hour, 0, 0, 0, calendar.IST()))
}

// listedOn returns the three futures that trade on a day. Each expires on the 25th.
func listedOn(month time.Month, day int) edition {
	e := edition{day: date(month, day, 0)}
	for later := month; len(e.futures) < 3; later++ {
		if expiry := date(later, 25, 15); expiry > e.day {
			e.futures = append(e.futures, instrument.Spec{Symbol: market.Symbol("NSE.X" + later.String()), Kind: instrument.Future, Root: "X", Expiry: expiry})
		}
	}
	return e
}

func TestOnlyTimeWhoseContractIsCertainIsSpliced(t *testing.T) {
	for name, test := range map[string]struct {
		place    int
		editions []edition
		want     []string
	}{
		"one list": {1, []edition{listedOn(1, 10)}, []string{"01-01 January", "01-25 February", "02-25 March"}},
		"a contract that is listed only after the roll": {
			3, []edition{listedOn(1, 25), listedOn(1, 26)}, []string{"01-01 March", "01-25 April"},
		},
		"half a year with no gateway": {
			1, []edition{listedOn(1, 10), listedOn(7, 10)},
			[]string{"01-01 January", "01-25 February", "02-25 March", "07-01 July", "07-25 August", "08-25 September"},
		},
	} {
		var got []string
		for _, stretch := range splice(instrument.Rolling{Family: "NSE.X", Place: test.place}, test.editions) {
			got = append(got, fmt.Sprint(instrument.Date(stretch.From)[5:], " ", stretch.Contract.Name()[1:]))
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
