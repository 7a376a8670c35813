package calendar_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/calendar"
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
	switch {
	case d.Holiday:
		return "holiday"
	case d.Closed:
		return "closed"
	case d.Uncovered:
		return span(d.Open, d.Close) + " uncovered"
	}
	return span(d.Open, d.Close)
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
		{"NSE.SBIN-EQ", "2031-01-01", "09:15-15:30 uncovered"},
		{"GEMINI.BTCUSD", "2026-12-26", "05:30-05:30"},
	})
	checkDays(t, calendar.AlwaysOpen(calendar.IST()), []dayCase{{"NSE.SBIN-EQ", "2026-12-25", "00:00-00:00"}})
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
	if cal, err = load(t, "holidays = [2026-12-24]"); err != nil {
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
		"\n[equity.days]\n2027-01-01 = \"closed\"":  `my.toml:2: unknown key "equity.days"`,
		"[cash.days]\n2027-01-01 = \"15:30-09:15\"": `my.toml:2: "15:30-09:15" is not a session`,
		"[cash.days]\n26-01-2027 = \"closed\"":      `my.toml: "26-01-2027" is not a date`,
		"[cash.hours]\n2027-01-01 = \"closed\"":     `cannot be "closed"`,
		"holidays = [2027-02-30]":                   "my.toml:1: ",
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
