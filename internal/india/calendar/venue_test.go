package calendar_test

import (
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	share market.Symbol = "NSE.SBIN-EQ"
	gold  market.Symbol = "MCX.GOLD27APRFUT"
)

// tell reports each of "open 09:15", "shut 10:00" or "usual 0915-1545" of a day.
func tell(t *testing.T, s *calendar.Schedule, day, reports string) {
	for report := range strings.SplitSeq(reports, ", ") {
		switch what, value, _ := strings.Cut(report, " "); what {
		case "open":
			s.ReportOpen(ist(day + " " + value))
		case "shut":
			s.ReportShut(ist(day + " " + value))
		default:
			hours, err := calendar.ParseHours(value)
			if err != nil {
				t.Fatal(err)
			}
			s.ReportHours(ist(day+" 08:00"), hours)
		}
	}
}

func TestTheVenueCorrectsTheDay(t *testing.T) {
	const wednesday, saturday, holiday = "2026-12-23", "2026-12-19", "2026-11-24"
	for name, c := range map[string]struct {
		symbol             market.Symbol
		day, reports, want string
	}{
		"a later close":              {share, wednesday, "usual 0915-1545", "09:15-15:45"},
		"usual hours on a holiday":   {gold, holiday, "usual 0900-2330", "17:00-23:30"},
		"usual hours on a weekend":   {share, saturday, "usual 0915-1545", "closed"},
		"an unlisted holiday":        {share, wednesday, "shut 09:15", "holiday"},
		"a wrong report is given up": {share, wednesday, "shut 09:15, open 09:40", "09:15-15:30"},
		"a halt":                     {share, wednesday, "open 09:15, shut 11:00", "09:15-15:30"},
		"the closing auction":        {share, wednesday, "shut 15:20", "09:15-15:30"},
		"outside an ordinary day":    {share, wednesday, "shut 08:00, open 09:05, open 15:50", "09:15-15:30"},
		"an evening only":            {gold, wednesday, "shut 09:00, open 17:00", "17:00-23:55"},
		"a morning only":             {gold, wednesday, "open 09:00, shut 17:00", "09:00-17:00"},
		"neither":                    {gold, wednesday, "shut 09:00, shut 17:00", "holiday"},
		"a morning after all":        {gold, holiday, "open 09:00", "09:00-23:55"},
		"a working weekend":          {share, saturday, "open 11:07", "09:15-15:30"},
		"two sessions":               {share, saturday, "open 09:15, shut 10:00, open 11:30, shut 12:30", "09:15-10:00, 11:30-12:30"},
		"three are joined into two":  {share, saturday, "open 09:15, shut 10:00, open 11:30, shut 12:30, open 13:00, shut 14:00", "09:15-10:00, 11:30-14:00"},
		"an hour in the evening":     {share, holiday, "open 18:02, shut 19:00", "18:00-19:00"},
	} {
		t.Run(name, func(t *testing.T) {
			cal := calendar.Default()
			tell(t, cal.For(c.symbol), c.day, c.reports)
			saved, err := cal.Save()
			restarted := calendar.Default()
			if err != nil || restarted.Restore(saved) != nil {
				t.Fatalf("saved %s, %v", saved, err)
			}
			cases := []dayCase{{c.symbol, c.day, c.want}, {share, "2026-12-24", "09:15-15:30"}, {"BSE.SBIN-A", wednesday, "09:15-15:30"}}
			checkDays(t, cal, cases)
			checkDays(t, restarted, cases)
		})
	}
}

func TestTheFileWinsOverTheVenue(t *testing.T) {
	for text, want := range map[string]string{
		"always_open = true":                       "00:00-00:00",
		"holidays = [2026-12-23]":                  "holiday",
		"[cash.days]\n2026-12-23 = '10:00-14:00'":  "10:00-14:00",
		"[cash.hours]\n2026-12-01 = '10:00-14:00'": "10:00-14:00",
		"[cash.days]\n2026-12-22 = 'closed'":       "09:15-15:45",
	} {
		cal, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		tell(t, cal.For(share), "2026-12-23", "usual 0915-1545, shut 10:30, open 14:30")
		checkDays(t, cal, []dayCase{{share, "2026-12-23", want}})
	}
}

func TestADamagedSaveIsRefusedWhole(t *testing.T) {
	const good = `{"exchange":"NSE","segment":"cash","date":"2026-12-23","hours":"closed"}`
	for _, bad := range []string{`{"segment":"bonds","date":"2026-12-23"}`, `{"segment":"cash","date":"soon"}`, `{"usual":"25:00-26:00"}`, `{`} {
		cal := calendar.Default()
		if cal.Restore([]byte("["+good+","+bad+"]")) == nil {
			t.Errorf("%s was taken", bad)
		}
		checkDays(t, cal, []dayCase{{share, "2026-12-23", "09:15-15:30"}})
	}
}
