package importer_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

func run(t *testing.T, dir string, files ...string) (added int, err error) {
	added, _, err = importer.Import(t.Context(), files, importer.Options{
		DataDir: dir, Calendar: calendar.Default(), Grace: 2 * time.Second, Report: func(string) {},
	})
	return added, err
}

func mustRun(t *testing.T, dir string, files ...string) (added int) {
	t.Helper()
	added, err := run(t, dir, files...)
	if err != nil {
		t.Fatal(err)
	}
	return added
}

// report imports files, and returns what the user is told.
func report(t *testing.T, dir string, files ...string) string {
	t.Helper()
	var said strings.Builder
	_, _, err := importer.Import(t.Context(), files, importer.Options{
		DataDir: dir, Calendar: calendar.Default(), Grace: 2 * time.Second, Report: func(line string) { fmt.Fprintln(&said, line) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return said.String()
}

func open(t *testing.T, dir string) *store.Reader {
	t.Helper()
	r, err := store.OpenReadOnly(dir, store.ImportProvider)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func imported(t *testing.T, files ...string) *store.Reader {
	t.Helper()
	dir := t.TempDir()
	mustRun(t, dir, files...)
	return open(t, dir)
}

func read(t *testing.T, r *store.Reader, symbol market.Symbol, tf market.Timeframe) (entries []series.Entry) {
	t.Helper()
	for e, err := range r.Read(t.Context(), symbol, tf, 0, store.Forever) {
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}

func volume(entries []series.Entry) (sum market.Decimal) {
	for _, e := range entries {
		sum = sum.Add(e.Volume)
	}
	return sum
}

func write(t *testing.T, text string) string { return writeAs(t, "ticks.csv", text) }

func writeAs(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

// ticks returns a file with a trade of 10 in each of n seconds from 09:30 IST on
// 23 December 2026, and as many again after an outage of five minutes.
func ticks(n int) string {
	var text strings.Builder
	text.WriteString("symbol,exch_feed_time,ltp,vol_traded_today\n")
	for i := range 2 * n {
		fmt.Fprintf(&text, "NSE:SBIN-EQ,%d,%d.05,%d\n", 1797998400+i+i/n*300, 800+i%7, 1000+10*i)
	}
	return text.String()
}

func TestEveryTimeframeAddsUpAndHasTheOutage(t *testing.T) {
	r := imported(t, write(t, ticks(100)))
	for tf := range series.Timeframes {
		entries := read(t, r, "NSE.SBIN-EQ", tf)
		if got := volume(entries); got != market.Int(1990) {
			t.Errorf("%s: volume %s, want 1990", tf, got)
		}
		gaps := slices.DeleteFunc(entries, func(e series.Entry) bool { return !e.IsGap() })
		if len(gaps) != 1 || gaps[0].End.Sub(gaps[0].Start).Truncate(time.Second) != 5*time.Minute {
			t.Errorf("%s: gaps %v, want one of five minutes", tf, gaps)
		}
	}
}

func TestABadFileLeavesNothingBehind(t *testing.T) {
	dir, good := t.TempDir(), write(t, ticks(100))
	_, err := run(t, dir, good, write(t, ticks(2)+"NSE:SBIN-EQ,1.8E+09,800,5000\n"))
	if !errors.Is(err, tickfile.ErrRounded) {
		t.Fatalf("error %v", err)
	}
	if symbols := open(t, dir).Symbols(); len(symbols) != 0 {
		t.Errorf("the store has %v", symbols)
	}
	if added, err := run(t, dir, good); added == 0 || err != nil {
		t.Errorf("afterwards: added %d, error %v", added, err)
	}
}

func realData(t *testing.T, path ...string) string {
	dir := os.Getenv("TICKMUX_REAL_DATA")
	if dir == "" {
		t.Skip("TICKMUX_REAL_DATA is not set")
	}
	return filepath.Join(dir, "fyers", filepath.Join(path...))
}

func realTable(t *testing.T, name string) table {
	text, err := os.ReadFile(realData(t, "ticks", name))
	if err != nil {
		t.Fatal(err)
	}
	return parseTable(string(text))
}

func TestRealFilesNeedNoCorrection(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "tcs_bse.csv", "open_burst.csv", "pre_open.csv", "sunday.csv"} {
		if said := report(t, t.TempDir(), realData(t, "ticks", name)); strings.Contains(said, "played where they stand") {
			t.Error(said)
		}
	}
}

func TestRealVolumes(t *testing.T) {
	text, err := os.ReadFile(realData(t, "expected_volume.csv"))
	if err != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	if err != nil || len(rows) < 2 {
		t.Fatalf("%d rows, error %v", len(rows), err)
	}
	stores := map[string]*store.Reader{}
	for _, row := range rows[1:] {
		file, symbol, want := row[0], market.Symbol(row[1]), market.MustDecimal(row[2])
		if stores[file] == nil {
			stores[file] = imported(t, realData(t, "ticks", file))
		}
		for _, tf := range []market.Timeframe{market.Second1, market.Minute1, market.Minute30} {
			if got := volume(read(t, stores[file], symbol, tf)); got != want {
				t.Errorf("%s, %s at %s: volume %s, want %s", file, symbol, tf, got, want)
			}
		}
	}
}

func TestRealOutagesAreGaps(t *testing.T) {
	r := imported(t, realData(t, "ticks", "tcs_nse.csv"), realData(t, "ticks", "tcs_bse.csv"))
	for _, symbol := range []market.Symbol{"NSE.TCS-EQ", "BSE.TCS-A"} {
		for _, tf := range []market.Timeframe{market.Second1, market.Minute30} {
			var lengths []time.Duration
			for _, e := range read(t, r, symbol, tf) {
				if e.IsGap() && e.Volume.Sign() > 0 {
					lengths = append(lengths, e.End.Sub(e.Start).Round(time.Minute))
				}
			}
			if !slices.Equal(lengths, []time.Duration{18 * time.Minute, 15 * time.Minute}) {
				t.Errorf("%s at %s: gaps of %v", symbol, tf, lengths)
			}
		}
	}
}

func TestRealSundayGivesNoBar(t *testing.T) {
	if added, err := run(t, t.TempDir(), realData(t, "ticks", "sunday.csv")); added != 0 || err != nil {
		t.Errorf("added %d, error %v", added, err)
	}
}
