package importer_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// withoutTicks returns a data folder that has a file's bars but not its ticks.
func withoutTicks(t *testing.T, f table) (dir string) {
	dir = t.TempDir()
	mustRun(t, dir, f.write(t))
	if err := os.RemoveAll(filepath.Join(dir, "ticks")); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestBarsWithoutTicksStayAndAreRolledUp(t *testing.T) {
	whole := parseTable(ticks(100)) // rises by 10 a row, to 1990
	for name, c := range map[string]struct {
		earlier table
		later   []table
		volume  int64
		unknown int // gaps
	}{
		"the same":         {earlier: whole, later: []table{whole}, volume: 1990},
		"a part":           {earlier: whole, later: []table{whole.slice(30, 60)}, volume: 1990},
		"both ends":        {earlier: whole, later: []table{whole.slice(0, 30), whole.slice(160, 200)}, volume: 1990},
		"all of it":        {earlier: whole.slice(40, 80), later: []table{whole}, volume: 1990},
		"overlapping":      {earlier: whole.slice(0, 70), later: []table{whole.slice(50, 200)}, volume: 1990},
		"afterwards":       {earlier: whole.slice(0, 50), later: []table{whole.slice(50, 200)}, volume: 1980, unknown: 1},
		"before":           {earlier: whole.slice(150, 200), later: []table{whole.slice(0, 150)}, volume: 1980, unknown: 1},
		"twice afterwards": {earlier: whole.slice(0, 50), later: []table{whole.slice(150, 200), whole.slice(50, 150)}, volume: 1980, unknown: 1},
		"around":           {earlier: whole.slice(40, 80), later: []table{whole.slice(0, 40), whole.slice(80, 200)}, volume: 1970, unknown: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := withoutTicks(t, c.earlier)
				for _, later := range c.later {
					mustRun(t, dir, later.write(t))
				}
				r, want := open(t, dir), imported(t, whole.write(t))
				for tf := range series.Timeframes {
					entries := read(t, r, "NSE.SBIN-EQ", tf)
					unknown := slices.DeleteFunc(slices.Clone(entries), func(e series.Entry) bool { return !e.VolumeUnknown })
					if volume(entries) != market.Int(c.volume) || len(unknown) != c.unknown {
						t.Errorf("%s: volume %s, and unknown in %v; want %d, and %d gaps", tf, volume(entries), unknown, c.volume, c.unknown)
					}
				}
				got, clean := lastBar(t, r, market.Hour1), lastBar(t, want, market.Hour1)
				if got.Open != clean.Open || got.High != clean.High || got.Low != clean.Low || got.Close != clean.Close || got.Flags != clean.Flags {
					t.Errorf("the hour is %v, want %v", got, clean)
				}
				if added := mustRun(t, dir, c.later[0].write(t)); added != 0 {
					t.Errorf("importing again added %d", added)
				}
			})
		})
	}
}

func lastBar(t *testing.T, r *store.Reader, tf market.Timeframe) series.Entry {
	entries := read(t, r, "NSE.SBIN-EQ", tf)
	return entries[len(entries)-1]
}

func TestOtherSymbolsWithoutTicksAreLeftAlone(t *testing.T) {
	dir := withoutTicks(t, madeUp(rand.New(rand.NewPCG(1, 1)), spell{from: "2026-12-23 09:30:00", seconds: 60}))
	before := everything(t, open(t, dir))
	mustRun(t, dir, write(t, ticks(100)))
	after := everything(t, open(t, dir))
	for symbol, entries := range before {
		expectSame(t, string(symbol), after[symbol], entries)
	}
}

// poison stores a gap and a bar in every timeframe, as believing a stamp would.
func poison(t *testing.T, dir string, from, to market.Time) {
	tx, err := store.BeginImport(dir, store.ImportProvider, store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	for tf := range series.Timeframes {
		gap := series.OfGap(market.Gap{Symbol: "NSE.SBIN-EQ", Timeframe: tf, Start: from, End: to, Reason: market.GapUpstream})
		bar := series.Entry{Bar: market.Bar{Symbol: "NSE.SBIN-EQ", Timeframe: tf, Start: to, End: to.Add(min(tf.Duration(), time.Hour))}}
		tx.Replace("NSE.SBIN-EQ", to-1, bar.End)
		err = errors.Join(err, tx.Append(t.Context(), []series.Entry{gap, bar}))
	}
	_, _, commitErr := tx.Commit(t.Context())
	if err := errors.Join(err, commitErr, tx.Close()); err != nil {
		t.Fatal(err)
	}
}

func rowsSetAside(t *testing.T, dir string) (rows int) {
	files, _ := filepath.Glob(filepath.Join(dir, "damaged", "*"))
	for _, file := range files {
		found, err := parquet.ReadFile[struct{}](file)
		if err != nil {
			t.Fatal(err)
		}
		rows += len(found)
	}
	return rows
}

func nextDay(f table) table {
	for row := range f.rows {
		f = f.shifted(row, "exch_feed_time", 24*60*60)
	}
	return f
}

func TestALeapIntoTheFutureIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ist("2026-12-25 12:00:00").UTC()))
		first := parseTable(ticks(100))
		dir := withoutTicks(t, first)
		poison(t, dir, ist("2026-12-23 09:38:20"), ist("2027-12-23 09:31:00"))
		mustRun(t, dir, nextDay(first).write(t))
		expectSameStore(t, "healed", open(t, dir), imported(t, first.write(t), nextDay(first).write(t)))
		if rows := rowsSetAside(t, dir); rows != 2*int(series.Timeframes) {
			t.Errorf("%d rows are in damaged/", rows)
		}
	})
}

func TestAGapOverAnImportedDayIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ist("2029-01-01 12:00:00").UTC()))
		first := parseTable(ticks(100))
		dir := withoutTicks(t, first)
		poison(t, dir, ist("2026-12-23 09:38:20"), ist("2027-12-23 09:31:00"))
		mustRun(t, dir, nextDay(first).write(t))
		if got := volume(read(t, open(t, dir), "NSE.SBIN-EQ", market.Minute1)); got != market.Int(2*1990) {
			t.Errorf("volume %s", got)
		}
		if rows := rowsSetAside(t, dir); rows != int(series.Timeframes) {
			t.Errorf("%d rows are in damaged/", rows)
		}
	})
}

func TestHonestFilesDatedAfterTodayStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where it is the year 2000
		first := parseTable(ticks(3))
		dir := withoutTicks(t, first)
		mustRun(t, dir, nextDay(first).write(t))
		mustRun(t, dir, nextDay(nextDay(first)).write(t))
		if got := volume(read(t, open(t, dir), "NSE.SBIN-EQ", market.Day1)); got != market.Int(3*50) || rowsSetAside(t, dir) != 0 {
			t.Errorf("volume %s, and %d rows set aside", got, rowsSetAside(t, dir))
		}
	})
}

func TestAGapOverADayOfCandlesIsSetAside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(ist("2029-01-01 12:00:00").UTC()))
		dir, opts := t.TempDir(), candlesOf(market.Minute1)
		opts.Read.Symbol = "NSE.SBIN-EQ"
		poison(t, dir, ist("2026-12-21 09:38:20"), ist("2026-12-28 09:31:00"))
		mustRunWith(t, dir, opts, write(t, render(candleHeader, candleRow, sampleCandles)))
		if got := volume(read(t, open(t, dir), "NSE.SBIN-EQ", market.Minute5)); got != market.Int(2560) {
			t.Errorf("volume %s", got)
		}
	})
}
