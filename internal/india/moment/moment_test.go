package moment

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
)

// It is already the 24th in India.
var momentNow = time.Date(2026, 12, 23, 20, 0, 0, 0, time.UTC).In(calendar.IST())

var moments = map[string][]string{
	"2026-12-22T18:30:00Z for 24h0m0s": {
		"2026-12-23", " 2026/12/23 ", "20261223", "23-12-2026", "23.12.2026", "12/23/2026", "23 dec 2026", "23-Dec-2026", "23DEC2026",
		"December 23, 2026", "Yesterday", "2026-12-23 IST",
	},
	"2026-12-23T00:00:00Z for 24h0m0s": {"2026-12-23 UTC", "2026-12-23Z", "today utc"},
	"2026-05-04T18:30:00Z for 24h0m0s": {"5/5/2026", "2026-5-5"},
	"2026-12-23T03:45:00Z for 0s": {
		"2026-12-23 09:15", "2026-12-23t9:15:00", "23/12/2026, 9:15 am", "2026-12-23T03:45:00Z", "2026-12-23T09:15:00+05:30", "2026-12-23 09:15 +0530",
		"2026-12-22 22:45-05", "2026-12-23 09:15:00 +0530 IST", "2026-12-23  03:45 gmt", "yesterday 9:15", "1797997500", "1797997500000", "03:45Z",
	},
	"2026-12-23T03:45:00.25Z for 0s": {"2026-12-23 09:15:00.250"},
	"2026-12-24T09:30:00Z for 0s":    {"15:00", "3pm", "today 3:00 PM"},
	"refused":                        {"", "Z", "soon", "03/04/2026", "2026-02-30", "2026-12-23 25:00", "23/12/26", "2026-12-23 09:15 EST", "2026-12-23 09:15+99", "915", "a\nb"},
}

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	for want, texts := range moments {
		for _, text := range texts {
			got := "refused"
			if start, end, err := Parse(text, momentNow); err == nil {
				got = start.String() + " for " + end.Sub(start).String()
			}
			if got != want {
				t.Errorf("%q is %s, want %s", text, got, want)
			}
		}
	}
}

func FuzzMoment(f *testing.F) {
	for _, texts := range moments {
		f.Add(texts[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		start, _, err := Parse(text, momentNow)
		if year := start.UTC().Year(); err != nil || year < 0 || year > 9999 {
			return
		}
		if again, _, err := Parse(start.String(), momentNow); again != start {
			t.Errorf("%q is %v, which reads back as %v, %v", text, start, again, err)
		}
	})
}
