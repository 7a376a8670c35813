package instrument_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

const nifty = "NSE.NIFTY50-INDEX"

func at(text string) market.Time {
	t, err := time.ParseInLocation("2006-01-02 15:04", text, calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(t)
}

var (
	december = at("2026-12-29 15:40")
	weekly   = at("2027-01-05 15:40")
	january  = at("2027-01-25 15:40")
	february = at("2027-02-23 15:40")
)

func onNifty(symbol market.Symbol, kind instrument.Kind, expiry market.Time) instrument.Spec {
	return instrument.Spec{Symbol: symbol, Kind: kind, Root: "NIFTY", Underlying: nifty, Expiry: expiry}
}

var list = instrument.List{
	onNifty("NSE.FEBFUT", instrument.Future, february),
	onNifty("NSE.JANCE", instrument.Call, january),
	onNifty("NSE.DECFUT", instrument.Future, december),
	onNifty("NSE.WEEKPE", instrument.Put, weekly.Add(-10*time.Minute)), // from an older master
	onNifty("NSE.WEEKCE", instrument.Call, weekly),
	onNifty("NSE.DECCE", instrument.Call, december),
	onNifty("NSE.JANFUT", instrument.Future, january),
	{Symbol: nifty, Kind: instrument.Index, Root: "NIFTY"},
	{Symbol: "NSE.SBIN-EQ", Kind: instrument.Equity, Root: "SBIN"},
	{Symbol: "BSE.NIFTYFUT", Kind: instrument.Future, Root: "NIFTY", Underlying: "BSE.NIFTY", Expiry: weekly},
}

func TestChoose(t *testing.T) {
	for _, c := range []struct {
		choice             string
		now, expiry, until market.Time
		contracts          int
	}{
		{"1", december - 1, december, december, 1},
		{"1", december, weekly, weekly, 2},
		{" 2", december - 1, weekly, december, 2},
		{"2", december, january, weekly, 1},
		{"2027-1-5", december - 1, weekly, weekly, 2},
		{"2027-01-25", december - 1, january, january, 1},
		{strconv.FormatInt(int64(january), 10), december - 1, january, january, 1},
	} {
		choice, err := instrument.ParseChoice(c.choice)
		if err != nil {
			t.Fatal(err)
		}
		got, err := list.Choose(nifty, choice, c.now, instrument.Call, instrument.Put)
		if got.Expiry != c.expiry || got.Until != c.until || len(got.Contracts) != c.contracts {
			t.Errorf("%s at %s gave %+v, %v", choice, c.now, got, err)
		}
	}
	for _, text := range []string{"", "0", "-1", "1.5", "20270125", "25-01-2027", "2027-02-30"} {
		if choice, err := instrument.ParseChoice(text); err == nil {
			t.Errorf("%q was read as %s", text, choice)
		}
	}
}

func TestErrorsListWhatThereIs(t *testing.T) {
	for _, text := range []string{"3", "2027-01-26", "2026-12-29"} {
		choice, _ := instrument.ParseChoice(text)
		_, err := list.Choose(nifty, choice, december, instrument.Call, instrument.Put)
		if missing, ok := errors.AsType[*instrument.MissingError](err); !ok || !slices.Equal(missing.Expiries, []market.Time{weekly, january}) {
			t.Errorf("%s gave %v", text, err)
		}
	}
	for _, symbol := range []market.Symbol{"NSE.SBIN-EQ", "NSE.JANCE"} {
		_, err := list.Choose(symbol, instrument.Choice{}, december, instrument.Call, instrument.Put)
		if missing, ok := errors.AsType[*instrument.MissingError](err); !ok || !slices.Equal(missing.Families, []market.Symbol{"NSE.NIFTY"}) {
			t.Errorf("%s gave %v", symbol, err)
		}
	}
}

func TestRollingMovesOnAtTheClose(t *testing.T) {
	for _, c := range []struct {
		symbol, want market.Symbol
		now, until   market.Time
	}{
		{"NSE.NIFTY-FUT1", "NSE.DECFUT", december - 1, december},
		{"NSE.NIFTY-FUT1", "NSE.JANFUT", december, january},
		{"NSE.NIFTY-FUT2", "NSE.JANFUT", december - 1, december},
		{"NSE.NIFTY-FUT2", "NSE.FEBFUT", december, january},
		{"NSE.NIFTY-FUT3", "", december, 0},
		{"NSE.SBIN-FUT1", "", december, 0},
	} {
		rolling, _ := instrument.ParseRolling(c.symbol)
		future, until, err := rolling.At(list, c.now)
		if future.Symbol != c.want || until != c.until || (err != nil) != (c.want == "") {
			t.Errorf("%s at %s is %s until %s, %v", c.symbol, c.now, future.Symbol, until, err)
		}
	}
	for _, symbol := range []market.Symbol{"NSE.NIFTY-FUT", "NSE.NIFTY-FUT0", "NSE.NIFTY-FUT01", "NSE.-FUT1", "NSE.NIFTY27JANFUT"} {
		if _, ok := instrument.ParseRolling(symbol); ok {
			t.Errorf("%s was taken to roll", symbol)
		}
	}
}

func TestSpliceLeavesOutWhatIsNotCertain(t *testing.T) {
	front := instrument.Rolling{Family: "NSE.NIFTY", Place: 1}
	early := at("2026-11-01 00:00")
	late := at("2027-06-01 00:00")
	check := func(got []instrument.Stretch, want ...instrument.Stretch) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("got %v\nwant %v", got, want)
		}
	}
	stretch := func(contract market.Symbol, from, to market.Time) instrument.Stretch {
		return instrument.Stretch{Contract: contract, From: from, To: to}
	}
	since := at("2026-12-15 09:00")
	check(front.Splice(list, since, early, late),
		stretch("NSE.DECFUT", at("2026-12-01 00:00"), december), stretch("NSE.JANFUT", december, january), stretch("NSE.FEBFUT", january, february))
	check(instrument.Rolling{Family: "NSE.NIFTY", Place: 2}.Splice(list, since, since, weekly),
		stretch("NSE.JANFUT", since, december), stretch("NSE.FEBFUT", december, weekly))

	// December's has left the master, and January's was only the next while it traded.
	since = at("2026-12-30 09:00")
	check(front.Splice(list.Trading(since), since, early, weekly), stretch("NSE.JANFUT", since, weekly))

	// With weekly futures, any number may have expired this month.
	since = at("2027-01-04 09:00")
	withWeekly := append(list.Trading(since), onNifty("NSE.WEEKFUT", instrument.Future, weekly))
	check(front.Splice(withWeekly, since, early, weekly), stretch("NSE.WEEKFUT", since, weekly))
}
