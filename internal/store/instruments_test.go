package store

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

func TestInstrumentsAreKeptAsTheyWereOnEachDay(t *testing.T) {
	dir := t.TempDir()
	s, _ := openStore(t, dir, Options{})
	defer s.Close()
	call := instrument.Spec{Symbol: "NSE.NIFTY26DEC24000CE", Kind: instrument.Call, Expiry: opening + 6*day, Strike: market.Int(24000), Lot: 65}
	future := instrument.Spec{Symbol: "NSE.NIFTY26DECFUT", Kind: instrument.Future, Expiry: call.Expiry, Tick: market.MustDecimal("0.1")}
	moved := future
	moved.Expiry -= day
	check(t, s.KeepInstruments(opening, []instrument.Spec{future}))
	check(t, s.KeepInstruments(opening+1000, []instrument.Spec{call}))
	check(t, s.KeepInstruments(opening+day, []instrument.Spec{moved}))
	days, err := InstrumentDays(dir)
	if err != nil || len(days) != 2 {
		t.Fatalf("days %v, %v", days, err)
	}
	for i, want := range [][]instrument.Spec{{call, future}, {moved}} {
		if got, err := Instruments(dir, days[i]); err != nil || !slices.Equal(got, want) {
			t.Errorf("day %d has %v, %v", i, got, err)
		}
	}

	change(t, instrumentsPath(dir, opening), func(b []byte) []byte { return b[5:] })
	if got, err := Instruments(dir, opening); asDamage(err) == nil || !slices.Equal(got, []instrument.Spec{future}) {
		t.Errorf("a damaged day has %v, %v", got, err)
	}
	check(t, s.KeepInstruments(opening, []instrument.Spec{call}))
	if got, err := Instruments(dir, opening); err != nil || len(got) != 2 || files(t, filepath.Join(dir, "damaged"), "") == nil {
		t.Errorf("kept again, it has %v, %v", got, err)
	}
}
