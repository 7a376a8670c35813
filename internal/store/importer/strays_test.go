package importer_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/market"
)

// withSizes returns the stocks' rows as trades, with no total or last-trade time.
func (f table) withSizes() table {
	trades := table{header: []string{"symbol", "exch_feed_time", "ltp", "size"}}
	for row := range f.rows {
		if f.cell(row, "vol_traded_today") != "" {
			trades.rows = append(trades.rows, []string{f.cell(row, "symbol"), f.cell(row, "exch_feed_time"), f.cell(row, "ltp"), fmt.Sprint(1 + row)})
		}
	}
	return trades
}

// misdated returns a copy in which all of a row's times are off by some days.
func (f table) misdated(row int, days int64) table {
	f = f.shifted(row, "exch_feed_time", days*secondsPerDay)
	if f.column("last_traded_time") < 0 {
		return f
	}
	return shift(days*secondsPerDay, "last_traded_time").apply(f, row)
}

// firstAt returns the first row whose stamp is not before a time.
func (f table) firstAt(text string) int {
	return len(f.only(func(row int) bool { return f.number(row, "exch_feed_time") < ist(text).UTC().Unix() }).rows)
}

// expectSameInParts imports the parts in some order and commands, and one of them again.
func expectSameInParts(t *testing.T, what string, random *rand.Rand, whole table, parts ...table) {
	t.Helper()
	var files []string
	for _, i := range random.Perm(len(parts)) {
		files = append(files, parts[i].write(t))
	}
	dir, overlapping := t.TempDir(), importer.Options{EqualRows: importer.Repeats} // no two trades here are equal
	for command := range slices.Chunk(files, 1+random.IntN(len(files))) {
		mustRunWith(t, dir, overlapping, command...)
	}
	want := imported(t, whole.write(t))
	expectSameStore(t, what, open(t, dir), want)
	mustRunWith(t, dir, overlapping, files[0])
	expectSameStore(t, what+", and again", open(t, dir), want)
}

func TestAStampThatIsDaysOffBesideACutIsJudgedAsInTheWholeFile(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		totals := madeUp(random, spell{from: "2026-12-17 15:29:30", seconds: 30}, spell{from: "2026-12-18 15:29:20", seconds: 40},
			spell{from: "2026-12-21 09:15:00", seconds: 30}, spell{from: "2026-12-22 10:00:00", seconds: 30})
		for kind, f := range map[string]table{"totals": totals, "sizes": totals.withSizes()} {
			for _, cut := range []int{f.firstAt("2026-12-18 15:29:40"), f.firstAt("2026-12-21 00:00:00")} {
				for _, row := range []int{cut - 1, cut, cut - 2 + 3*random.IntN(2)} {
					days := []int64{-365, -3, -1, 1, 3, 4, 365}[random.IntN(7)]
					overlap := 10 * random.IntN(2)
					wild := f.misdated(row, days)
					what := fmt.Sprintf("%s, row %d %+d days, cut at %d with %d in both", kind, row, days, cut, overlap)
					if row < cut {
						expectSameInParts(t, what, random, wild, wild.slice(0, cut), wild.slice(cut-overlap, len(f.rows)))
					} else {
						expectSameInParts(t, what, random, wild, wild.slice(0, cut+overlap), wild.slice(cut, len(f.rows)))
					}
				}
			}
		}
	})
}

func TestTrueStampsOfAnotherDayStandWhereverTheCutIs(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		totals := madeUp(random, spell{from: "2026-12-01 09:15:00", seconds: 20}, spell{from: "2026-12-21 15:29:40", seconds: 20},
			spell{from: "2026-12-22 09:15:00", seconds: 20})
		for kind, f := range map[string]table{"totals": totals, "sizes": totals.withSizes()} {
			for _, day := range []string{"2026-12-21 00:00:00", "2026-12-22 00:00:00"} {
				for _, cut := range []int{f.firstAt(day) + 1, f.firstAt(day) - 5 + random.IntN(11)} {
					expectSameInParts(t, fmt.Sprint(kind, ", cut at ", cut), random, f, f.slice(0, cut), f.slice(cut, len(f.rows)))
				}
			}
		}
	})
}

func TestOverlappingFilesOfAThinSymbolKeepTheirDays(t *testing.T) {
	f := table{header: []string{"symbol", "exch_feed_time", "ltp", "size"}}
	for day, trades := range []int64{8, 2, 2, 8} {
		for hour := range trades {
			stamp := ist("2026-12-21 10:00:00").UTC().Unix() + int64(day)*secondsPerDay + hour*1800
			f.rows = append(f.rows, strings.Fields(fmt.Sprint("NSE:A-EQ ", stamp, 100+hour, 10)))
		}
	}
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		expectSameInParts(t, "two days in both", random, f, f.slice(0, 12), f.slice(8, len(f.rows)))
	})
}

func TestAGrowingFileRefutesTheStampThatItEndedWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clean := madeUp(rand.New(rand.NewPCG(2, 2)), spell{from: "2026-12-21 10:00:00", seconds: 40}).withSizes()
		f := clean.misdated(40, 1)
		dir, file := t.TempDir(), f.slice(0, 41).write(t)
		mustRun(t, dir, file)
		if err := os.Rename(f.write(t), file); err != nil {
			t.Fatal(err)
		}
		if said := report(t, dir, file); !strings.Contains(said, "moved there: 1") {
			t.Errorf("reported %q", said)
		}
		expectSameStore(t, "grown", open(t, dir), imported(t, file))
		if days := read(t, open(t, dir), "NSE.BUSY-EQ", market.Day1); len(days) != 1 {
			t.Errorf("the days are %v", days)
		}
	})
}

func TestBarsWithoutTicksOutlastAStrayOnTheirDay(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	earlier := madeUp(random, spell{from: "2026-12-22 11:00:00", seconds: 40}).withSizes()
	f := madeUp(random, spell{from: "2026-12-21 10:00:00", seconds: 40}).withSizes().misdated(40, 1)
	first, second := f.slice(0, 41).write(t), f.slice(41, len(f.rows)).write(t)
	for _, commands := range [][][]string{{{first}, {second}}, {{second}, {first}}, {{first, second}}} {
		synctest.Test(t, func(t *testing.T) {
			dir := withoutTicks(t, earlier)
			want := read(t, open(t, dir), "NSE.BUSY-EQ", market.Second1)
			for _, files := range commands {
				mustRun(t, dir, files...)
			}
			got := read(t, open(t, dir), "NSE.BUSY-EQ", market.Second1)
			expectSame(t, fmt.Sprint(len(commands), " commands"), got, slices.Concat(read(t, imported(t, f.write(t)), "NSE.BUSY-EQ", market.Second1), want))
		})
	}
}
