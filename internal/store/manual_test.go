package store

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestTheManualsQueriesGiveTheMinutesThatStand(t *testing.T) {
	python := os.Getenv("TICKMUX_PYTHON")
	if python == "" {
		t.Skip("TICKMUX_PYTHON does not name a Python with duckdb, pandas and pyarrow")
	}
	minutes := bars(sbin, market.Minute1, 0, 8)
	gapOver := func(first, last int) series.Entry {
		return series.OfGap(market.Gap{
			Symbol: sbin, Timeframe: market.Minute1, Start: minutes[first].Start, End: minutes[last].End + 1, Reason: market.GapUpstream,
		})
	}
	overlapped := gapOver(6, 6)
	overlapped.Start += 1000
	other := bars(tcs, market.Minute1, 0, 8)
	dir := t.TempDir()
	record(t, dir, slices.Concat(
		minutes[:3], []series.Entry{gapOver(2, 2)}, minutes[3:5], []series.Entry{gapOver(1, 4)},
		minutes[5:7], []series.Entry{overlapped}, minutes[7:], other, bars(sbin, market.Minute5, 0, 1),
	)...)
	var want []string
	for _, e := range slices.Concat(minutes[:1], []series.Entry{gapOver(1, 4), overlapped}, minutes[5:], other) {
		want = append(want, fmt.Sprintf("%s,%d", e.Symbol, e.End))
	}
	slices.Sort(want)

	manual, err := os.ReadFile("../../docs/reference/data.md")
	check(t, err)
	queries := regexp.MustCompile("(?s)```python\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(queries) != 2 {
		t.Fatalf("the manual has %d queries", len(queries))
	}
	for _, query := range queries {
		cmd := exec.CommandContext(t.Context(), python, "-c", showRows+query[1]+`show(minutes, "symbol end")`)
		cmd.Dir = dir
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		check(t, err)
		got := slices.Sorted(slices.Values(strings.Fields(strings.TrimSuffix(string(out), "--\n"))))
		if !slices.Equal(got, want) {
			t.Errorf("%s gave\n%v\nwant\n%v", query[1], got, want)
		}
	}
}
