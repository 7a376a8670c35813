package importer_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// live returns the entries that a gateway makes of a file's rows, if they arrive
// in the order written.
func live(t *testing.T, path string) map[market.Symbol][]series.Entry {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	builder := bars.New(bars.Options{Calendar: calendar.Default(), Grace: 2 * time.Second})
	timeline := tickfile.NewTimeline(calendar.Default())
	var now bars.Instant
	rows, err := tickfile.NewScanner(file, path, tickfile.Options{})
	for err == nil {
		var tick *tickfile.Tick
		tick, err = rows.Next()
		if err != nil {
			break
		}
		tick.Place = timeline.Follow(tick.Symbol, tick.Time)
		if tick.AfterOutage {
			builder.Down(now)
		}
		builder.Add(tick.Symbol, bars.Past{})
		now = bars.Instant{Wall: tick.At, Mono: tick.At.Sub(0)}
		builder.Tick(now, &bars.Tick{Quote: tick.Quote, TradeTime: tick.TradeTime, Snapshot: tick.First})
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	builder.Finish(now)
	entries := builder.Take().Entries
	slices.SortStableFunc(entries, func(a, b series.Entry) int { return int(a.Timeframe) - int(b.Timeframe) })
	bySymbol := map[market.Symbol][]series.Entry{}
	for _, e := range entries {
		bySymbol[e.Symbol] = append(bySymbol[e.Symbol], e)
	}
	return bySymbol
}

// expectLikeLive compares the timeframes from the given one up.
func expectLikeLive(t *testing.T, path string, from market.Timeframe) {
	t.Helper()
	got := everything(t, imported(t, path))
	want := live(t, path)
	if len(got) != len(want) {
		t.Errorf("%s: %d symbols, want %d", path, len(got), len(want))
	}
	for symbol := range want {
		shorter := func(e series.Entry) bool { return e.Timeframe < from }
		expectSame(t, filepath.Base(path), slices.DeleteFunc(got[symbol], shorter), slices.DeleteFunc(want[symbol], shorter))
	}
}

func TestLiveAndImportGiveTheSameBars(t *testing.T) {
	expectLikeLive(t, "testdata/overtaken-tick.csv", market.Second1)
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		f := madeUp(random, spell{from: "2026-12-23 09:15:00", seconds: 90}, spell{from: "2026-12-23 15:29:00", seconds: 90})
		expectLikeLive(t, f.write(t), market.Second1)
	})
}

func TestLiveAndImportAgreeOnRealFiles(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "tcs_bse.csv", "pre_open.csv"} {
		expectLikeLive(t, realData(t, "ticks", name), market.Second1)
	}
	// Stamps in this one run up to 3 s out of order. Live, the tick that is behind can
	// find its trade's second closed. An import goes by stamp, as if none were.
	expectLikeLive(t, realData(t, "ticks", "open_burst.csv"), market.Minute1)
	burst := realTable(t, "open_burst.csv")
	stamp := burst.column("exch_feed_time")
	slices.SortStableFunc(burst.rows, func(a, b []string) int { return strings.Compare(a[stamp], b[stamp]) })
	expectLikeLive(t, burst.write(t), market.Second1)
}
