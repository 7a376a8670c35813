package importer_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/market"
)

func describe(entries []series.Entry) string {
	var lines []string
	for _, e := range entries {
		start := e.Start.UTC().In(calendar.IST()).Format("15:04")
		if e.IsGap() {
			lines = append(lines, fmt.Sprint(start, " gap ", e.Gap().Volume))
		} else {
			lines = append(lines, fmt.Sprintf("%s %s/%s/%s/%s %s", start, e.Open, e.High, e.Low, e.Close, e.Volume))
		}
	}
	return strings.Join(lines, ", ")
}

func TestKnownFaults(t *testing.T) {
	for _, c := range []struct {
		file, calendar string
		tf             market.Timeframe
		want, note     string
	}{
		{file: "trade-time-1970", tf: market.Minute1, want: "11:00 100.1/100.2/100.1/100.2 300"},
		{file: "blank-first-tick", tf: market.Minute1, want: "11:00 gap , 11:00 100.2/100.2/100.2/100.2 200"},
		{file: "day-open", tf: market.Minute1, want: "09:15 100/103/99/101.5 1800, 09:16 101.6/101.6/101.6/101.6 100"},
		{file: "day-open", tf: market.Day1, want: "00:00 100/103/99/101.6 1900"},
		{file: "day-open-index", tf: market.Day1, want: "00:00 5000/5014/4996/5009 0"},
		{file: "low-in-outage", tf: market.Minute1, want: "09:15 100/100.5/100/100.5 1200, 09:15 gap 7800, 09:20 99.2/99.2/99.2/99.2 100"},
		{file: "low-in-outage", tf: market.Day1, want: "09:15 gap 7800, 00:00 100/100.5/96/99.2 1300"},
		{file: "closing-trade", tf: market.Minute1, want: "15:29 100.1/100.9/100.1/100.9 5200"},
		{file: "index-unchanged", tf: market.Minute1, want: "10:00 5001/5001/5001/5001 0, 10:01 5001/5006/5001/5005 0, 10:02 5003/5003/5003/5003 0"},
		{file: "overtaken-tick", tf: market.Minute1, want: "11:00 100.2/101/100.2/101 500"},
		{file: "price-outside-range", tf: market.Minute1, want: "11:00 41.5/41.5/41.2/41.2 200, 11:01 41/41/41/41 100", note: "contradict: 1"},
		{file: "total-without-price", tf: market.Minute1, want: "11:00 50.5/50.5/50.5/50.5 700, 11:01 51/51/51/51 40"},
		{file: "torn-row", tf: market.Minute1, want: "11:00 50.5/50.5/50.25/50.25 90", note: "torn-row.csv:4: left out"},
		{file: "zero-time-row", tf: market.Minute1, want: "11:00 50.5/50.5/50.25/50.25 90", note: "zero-time-row.csv:4: left out"},
		{file: "short-names", tf: market.Minute1, want: "11:00 50.5/52/48/50.25 90", note: "total = volume, high = high, low = low"},
		{file: "utc-without-zone", tf: market.Minute1, want: "05:30 50.5/50.5/50.25/50.25 90", note: "5:30 later"},
		{
			file: "two-sessions", calendar: "testdata/two-sessions.toml", tf: market.Minute1,
			want: "09:59 100.1/100.3/100.1/100.3 300, 11:30 100.6/100.7/100.5/100.7 600, 11:31 100.8/100.8/100.8/100.8 100",
		},
	} {
		t.Run(fmt.Sprint(c.file, " ", c.tf), func(t *testing.T) {
			cal, err := calendar.Load(c.calendar)
			if err != nil {
				t.Fatal(err)
			}
			var said []string
			opts := importer.Options{DataDir: t.TempDir(), Calendar: cal, Grace: 2 * time.Second, Report: func(line string) { said = append(said, line) }}
			if _, _, err := importer.Import(t.Context(), []string{filepath.Join("testdata", c.file+".csv")}, opts); err != nil {
				t.Fatal(err)
			}
			r := open(t, opts.DataDir)
			if got := describe(read(t, r, r.Symbols()[0], c.tf)); got != c.want {
				t.Errorf("\n got %s\nwant %s", got, c.want)
			}
			if !slices.ContainsFunc(said, func(line string) bool { return strings.Contains(line, c.note) }) {
				t.Errorf("reported %q, want %q", said, c.note)
			}
		})
	}
}
