package calendar_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

func ist(text string) market.Time {
	t, err := time.ParseInLocation("2006-01-02 15:04", text, calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(t)
}

func span(start, end market.Time) string {
	return start.UTC().In(calendar.IST()).Format("15:04") + "-" + end.UTC().In(calendar.IST()).Format("15:04")
}

func describe(d calendar.Day) string {
	hours := span(d.Open, d.Close)
	if d.BreakStart != 0 {
		hours = span(d.Open, d.BreakStart) + ", " + span(d.BreakEnd, d.Close)
	}
	weekend := slices.Contains([]time.Weekday{time.Saturday, time.Sunday}, d.Start.UTC().In(calendar.IST()).Weekday())
	switch {
	case d.Closed && !weekend:
		return "holiday"
	case d.Closed:
		return "closed"
	}
	return hours
}

type dayCase struct {
	symbol    market.Symbol
	day, want string
}

func checkDays(t *testing.T, cal *calendar.Calendar, cases []dayCase) {
	t.Helper()
	for _, c := range cases {
		if got := describe(cal.For(c.symbol).Day(ist(c.day + " 12:00"))); got != c.want {
			t.Errorf("%s on %s: %s, want %s", c.symbol, c.day, got, c.want)
		}
	}
}

func TestSessions(t *testing.T) {
	checkDays(t, calendar.Default(), []dayCase{
		{"NSE.SBIN-EQ", "2026-12-23", "09:15-15:30"},
		{"NSE.NIFTY50-INDEX", "2026-12-23", "09:15-15:30"},
		{"NSE.BAJAJ-AUTO26DECFUT", "2026-12-23", "09:15-15:40"},
		{"BSE.ITC26JUL407.5PE", "2026-07-01", "09:15-15:30"},
		{"NSE.USDINR26DECFUT", "2026-12-23", "09:00-17:00"},
		{"NSE.EURUSD26DEC1.005CE", "2026-12-23", "09:00-17:00"},
		{"MCX.GOLDM26DECFUT", "2026-07-01", "09:00-23:30"},
		{"MCX.GOLDM26DECFUT", "2026-12-23", "09:00-23:55"},
		{"MCX.GOLDM26DECFUT", "2026-11-24", "17:00-23:55"},
		{"MCX.GOLDM26DECFUT", "2026-12-25", "holiday"},
		{"NSE.SBIN-EQ", "2026-11-24", "holiday"},
		{"NSE.SBIN-EQ", "2026-12-26", "closed"},
		{"NSE.SBIN-EQ", "2026-02-01", "09:15-15:30"},
		{"NSE.SBIN-EQ", "2031-01-01", "09:15-15:30"},
		{"GEMINI.BTCUSD", "2026-12-26", "05:30-05:30"},
	})
	checkDays(t, calendar.AlwaysOpen(calendar.IST()), []dayCase{{"NSE.SBIN-EQ", "2026-12-25", "00:00-00:00"}})
}

func TestAMastersSegmentOutranksTheName(t *testing.T) {
	cal := calendar.Default()
	cal.SetSegment("NSE.PLATINUM27JANFUT", calendar.Commodity)
	cal.SetSegment("NSE.SILVER36027JANFUT", calendar.Derivatives)
	cal.SetSegment("NSE.CHFINR27JANFUT", calendar.Currency)
	checkDays(t, cal, []dayCase{
		{"NSE.CRUDEOIL27JANFUT", "2026-12-23", "09:00-23:55"},
		{"NSE.GOLD1G27JANFUT", "2026-11-24", "17:00-23:55"},
		{"NSE.NATURALGAS27JAN300CE", "2026-07-01", "09:00-23:30"},
		{"NSE.PLATINUM27MARFUT", "2026-12-23", "09:00-23:55"},
		{"NSE.SILVER36027JANFUT", "2026-12-23", "09:15-15:40"},
		{"NSE.CHFINR27JANFUT", "2026-12-23", "09:00-17:00"},
		{"NSE.NIFTY-FUT1", "2026-12-23", "09:15-15:40"},
		{"NSE.USDINR-FUT2", "2026-12-23", "09:00-17:00"},
		{"NSE.PLATINUM-FUT1", "2026-12-23", "09:00-23:55"},
		{"NSE.GOLDIAM27JANFUT", "2026-12-23", "09:15-15:40"},
		{"NSE.HINDZINC27JANFUT", "2026-12-23", "09:15-15:40"},
		{"NSE.GOLD1-EQ", "2026-12-23", "09:15-15:30"},
	})
}

func TestAYearWithNoListHasItsFixedDates(t *testing.T) {
	cal := calendar.Default()
	checkDays(t, cal, []dayCase{
		{"NSE.SBIN-EQ", "2027-01-26", "holiday"},
		{"NSE.SBIN-EQ", "2027-04-14", "holiday"},
		{"NSE.SBIN-EQ", "2028-05-01", "holiday"},
		{"BSE.SENSEX28AUGFUT", "2028-08-15", "holiday"},
		{"NSE.USDINR28OCTFUT", "2028-10-02", "holiday"},
		{"NSE.SBIN-EQ", "2040-12-25", "holiday"},
		{"NSE.SBIN-EQ", "2027-03-22", "09:15-15:30"}, // Holi moves, so it is not guessed
		{"MCX.GOLD27FEBFUT", "2027-01-01", "09:00-17:00"},
		{"MCX.GOLD27FEBFUT", "2027-01-26", "holiday"},
		{"MCX.GOLD27JUNFUT", "2027-04-14", "17:00-23:30"},
		{"MCX.GOLD27JUNFUT", "2027-05-01", "closed"}, // a Saturday
		{"MCX.GOLD30APRFUT", "2030-03-08", "09:00-23:55"},
		{"MCX.GOLD30APRFUT", "2030-03-11", "09:00-23:30"},
		{"MCX.GOLD30DECFUT", "2030-11-04", "09:00-23:55"},
	})
	if !cal.Covers(ist("2026-12-31 23:59")) || cal.Covers(ist("2027-01-01 00:00")) {
		t.Error("only 2026 is covered")
	}
}

func TestAddedHolidaysLeaveCommoditiesTheirEvening(t *testing.T) {
	cal, err := load(t, "holidays = [2027-01-26, 2027-03-22, 2027-03-26]\n[commodity.days]\n2027-03-26 = 'closed'")
	if err != nil {
		t.Fatal(err)
	}
	checkDays(t, cal, []dayCase{
		{"NSE.SBIN-EQ", "2027-03-22", "holiday"},
		{"NSE.SBIN-EQ", "2027-04-14", "holiday"},
		{"MCX.GOLD27APRFUT", "2027-03-22", "17:00-23:30"},
		{"MCX.GOLD27APRFUT", "2027-03-26", "holiday"},
		{"MCX.GOLD27APRFUT", "2027-01-26", "holiday"},
		{"NSE.SBIN-EQ", "2026-11-24", "holiday"}, // a year that the file does not name keeps its list
	})
	if !cal.Covers(ist("2027-06-01 10:00")) || cal.Covers(ist("2028-06-01 10:00")) {
		t.Error("the file's list should cover 2027, and no later year")
	}
}

func TestTwoSessionsHoweverTheyAreSpelt(t *testing.T) {
	for _, value := range []string{
		`"09:15-10:00, 11:30-12:30"`, `"09:15-10:00,11:30-12:30"`, `"9:15 - 10:00; 11:30 - 12:30"`, `"0915-1000|1130-1230"`,
		`"9.15 to 10.00 and 11.30 to 12.30"`, `"09:15–10:00 & 11:30—12:30"`, `"11:30-12:30 09:15-10:00"`,
		`"9:15 AM - 10:00 AM / 11:30 AM - 12:30 PM"`, `"09:15:00-10:00:00,\u00a011:30:00-12:30:00"`,
		`["09:15-10:00", "11:30-12:30"]`, `"09:15-09:30, 09:30-10:00, 11:30-12:30"`,
	} {
		cal, err := load(t, "[cash.days]\n2026-12-19 = "+value)
		if err != nil {
			t.Errorf("%s: %v", value, err)
			continue
		}
		checkDays(t, cal, []dayCase{{"NSE.SBIN-EQ", "2026-12-19", "09:15-10:00, 11:30-12:30"}})
	}
}

func TestTheBreakIsOutOfSession(t *testing.T) {
	cal, err := load(t, "[cash.days]\n2026-12-19 = '09:15-10:00, 11:30-12:45'")
	if err != nil {
		t.Fatal(err)
	}
	nse := cal.For("NSE.SBIN-EQ")
	for _, c := range []struct{ at, hour, nextOpen, sessionEnd string }{
		{"09:00", "08:15-09:15", "19 09:15", "09:00"},
		{"09:59", "09:15-10:00", "19 09:59", "10:00"},
		{"10:00", "10:00-11:00", "19 11:30", "10:00"},
		{"11:29", "11:00-11:30", "19 11:30", "11:29"},
		{"11:30", "11:30-12:30", "19 11:30", "12:45"},
		{"12:44", "12:30-12:45", "19 12:44", "12:45"},
		{"12:45", "12:45-13:45", "21 09:15", "12:45"},
	} {
		at := ist("2026-12-19 " + c.at)
		if got := span(nse.Interval(market.Hour1, at)); got != c.hour {
			t.Errorf("the hour at %s is %s, want %s", c.at, got, c.hour)
		}
		if got := nse.NextOpen(at); got != ist("2026-12-"+c.nextOpen) || nse.InSession(at) != (got == at) {
			t.Errorf("at %s: in session %t, next open %s", c.at, nse.InSession(at), got)
		}
		if got := nse.Day(at).SessionEnd(at); got != ist("2026-12-19 "+c.sessionEnd) {
			t.Errorf("the session at %s ends at %s", c.at, got)
		}
	}
}

func TestGrid(t *testing.T) {
	nse := calendar.Default().For("NSE.SBIN-EQ")
	for _, c := range []struct {
		tf       market.Timeframe
		at, want string
	}{
		{market.Minute30, "09:15", "09:15-09:45"},
		{market.Minute30, "09:45", "09:45-10:15"},
		{market.Minute30, "15:29", "15:15-15:30"},
		{market.Minute30, "15:30", "15:30-16:00"},
		{market.Minute30, "09:07", "08:45-09:15"},
		{market.Hour1, "00:10", "00:00-00:15"},
		{market.Hour1, "23:45", "23:30-00:00"},
		{market.Day1, "11:00", "00:00-00:00"},
	} {
		for _, day := range []string{"2026-12-23 ", "2026-12-25 "} { // a holiday keeps the grid
			if got := span(nse.Interval(c.tf, ist(day+c.at))); got != c.want {
				t.Errorf("%s at %s%s: %s, want %s", c.tf, day, c.at, got, c.want)
			}
		}
	}
}

func TestNextOpen(t *testing.T) {
	nse := calendar.Default().For("NSE.SBIN-EQ")
	for from, want := range map[string]string{
		"2026-12-23 08:00": "2026-12-23 09:15",
		"2026-12-23 10:00": "2026-12-23 10:00",
		"2026-12-24 15:30": "2026-12-28 09:15",
	} {
		if got := nse.NextOpen(ist(from)); got != ist(want) {
			t.Errorf("from %s: %s, want %s", from, got, want)
		}
	}
}

func load(t *testing.T, text string) (*calendar.Calendar, error) {
	file := filepath.Join(t.TempDir(), "my.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return calendar.Load(file)
}

const overlay = "\ufeffholidays = [2027-01-26]\r\n[cash.days]\n2026-11-08 = \"18:00 - 19:00\"\n2026-12-23 = \"Closed\"\n[currency.hours]\n2027-01-01 = \"9:00-19:30\"\n"

func TestFileIsLaidOverTheDefault(t *testing.T) {
	cal, err := load(t, overlay)
	if err != nil {
		t.Fatal(err)
	}
	checkDays(t, cal, []dayCase{
		{"NSE.SBIN-EQ", "2027-01-26", "holiday"},
		{"NSE.SBIN-EQ", "2027-01-27", "09:15-15:30"},
		{"NSE.SBIN-EQ", "2026-12-25", "holiday"},
		{"NSE.SBIN-EQ", "2026-12-23", "holiday"},
		{"NSE.SBIN-EQ", "2026-11-08", "18:00-19:00"},
		{"NSE.USDINR27JANFUT", "2027-01-04", "09:00-19:30"},
	})
	cal, err = load(t, "holidays = [2026-12-24]")
	if err != nil {
		t.Fatal(err)
	}
	checkDays(t, cal, []dayCase{{"NSE.SBIN-EQ", "2026-12-24", "holiday"}, {"NSE.SBIN-EQ", "2026-12-25", "09:15-15:30"}})
}

func TestFileCanOpenEveryDay(t *testing.T) {
	cal, err := load(t, "always_open = true")
	if err != nil {
		t.Fatal(err)
	}
	checkDays(t, cal, []dayCase{{"NSE.SBIN-EQ", "2026-12-25", "00:00-00:00"}, {"MCX.GOLDM31JANFUT", "2031-01-04", "00:00-00:00"}})
}

func TestBadFileNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n[equity.days]\n2027-01-01 = \"closed\"":                               `my.toml:2: unknown key "equity.days"`,
		"[cash.days]\n2027-01-01 = \"15:30-09:15\"":                              `my.toml:2: "15:30-09:15" is not a session`,
		"[cash.days]\n26-01-2027 = \"closed\"":                                   `my.toml: "26-01-2027" is not a date`,
		"[cash.hours]\n2027-01-01 = \"closed\"":                                  `cannot be "closed"`,
		"[cash.days]\n2027-01-01 = '09:15-12:00, 11:00-13:00'":                   "my.toml:2: the sessions 09:15-12:00, 11:00-13:00 overlap",
		"[cash.days]\n2027-01-01 = '09:15-10:00, 11:30'":                         "is not a session",
		"[cash.days]\n2027-01-01 = ['9:15-10:00', '11:00-12:00', '13:00-14:00']": "at most 2 sessions",
		"[cash.days]\n2027-01-01 = 'closed'\n2027-1-1 = '09:15-10:00'":           "2027-01-01 is given twice",
		"holidays = [2027-02-30]":                                                "my.toml:1: ",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(overlay)
	f.Fuzz(func(t *testing.T, text string) {
		cal, err := load(t, text)
		if err != nil {
			return
		}
		cash := cal.For("NSE.SBIN-EQ")
		if open := cash.NextOpen(ist("2026-11-08 00:00")); !cash.InSession(open) {
			t.Errorf("shut at the next open, %s", open)
		}
	})
}
