package importer_test

import (
	"cmp"
	"fmt"
	"maps"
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

// trades returns a symbol's trades, so many seconds apart from each of the given times on.
func trades(symbol string, apart int64, counts map[string]int64) table {
	f := table{header: []string{"symbol", "exch_feed_time", "ltp", "size"}}
	for _, from := range slices.Sorted(maps.Keys(counts)) {
		for n := range counts[from] {
			stamp := ist(from).UTC().Unix() + n*apart
			f.rows = append(f.rows, strings.Fields(fmt.Sprint(symbol, " ", stamp, 100+stamp%7, 10)))
		}
	}
	return f
}

func TestFilesThatDoNotGoOnFromEachOtherMoveNoTrueRow(t *testing.T) {
	const monday, tuesday, wednesday = "2026-12-21 10:00:00", "2026-12-22 10:00:00", "2026-12-23 10:00:00"
	type counts = map[string]int64
	for name, parts := range map[string][]table{
		"a file for each symbol": {
			trades("NSE:A-EQ", 1, counts{monday: 20, tuesday: 1}), trades("NSE:B-EQ", 1, counts{"2026-12-18 10:00:00": 20, "2026-12-21 10:00:20": 20}),
		},
		"a recorder that stopped earlier": {
			trades("NSE:A-EQ", 1, counts{monday: 20, tuesday: 1}), trades("NSE:A-EQ", 1, counts{monday: 40}),
		},
		"a recorder that has the row among others": {
			trades("NSE:A-EQ", 1, counts{monday: 20, tuesday: 1}), trades("NSE:A-EQ", 1, counts{"2026-12-21 10:00:20": 20, tuesday: 20}),
		},
		"a missing day before two rows": {
			trades("NSE:A-EQ", 1, counts{monday: 20, wednesday: 2}), trades("NSE:A-EQ", 1, counts{tuesday: 20}),
		},
		"a missing day of a thin symbol": {
			trades("NSE:A-EQ", 600, counts{monday: 20, wednesday: 1}), trades("NSE:A-EQ", 600, counts{tuesday: 20}),
		},
		"a hole before a day's last rows": {
			trades("NSE:A-EQ", 1, counts{monday: 20, "2026-12-21 11:00:00": 3}), trades("NSE:A-EQ", 1, counts{"2026-12-21 10:00:20": 20}),
		},
		"a hole before a thin symbol's last row": {
			trades("NSE:A-EQ", 600, counts{monday: 8, "2026-12-21 15:00:00": 1}), trades("NSE:A-EQ", 600, counts{"2026-12-21 12:00:00": 8}),
		},
		"a recorder that has one row after a hole": {
			trades("NSE:A-EQ", 1, counts{monday: 10, "2026-12-21 11:00:00": 1}),
			trades("NSE:A-EQ", 1, counts{"2026-12-21 10:00:10": 20, "2026-12-21 10:59:50": 20}),
		},
		"a recorder that missed some rows": {
			trades("NSE:A-EQ", 600, counts{monday: 8}), trades("NSE:A-EQ", 1800, counts{monday: 3}),
		},
	} {
		whole := table{header: parts[0].header, rows: slices.Concat(parts[0].rows, parts[1].rows)}
		slices.SortFunc(whole.rows, func(a, b []string) int { return cmp.Or(cmp.Compare(a[1], b[1]), cmp.Compare(a[0], b[0])) })
		whole.rows = slices.CompactFunc(whole.rows, slices.Equal)
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mustRunWith(t, dir, importer.Options{EqualRows: importer.Repeats}, parts[0].write(t), parts[1].write(t))
			expectSameStore(t, name, open(t, dir), imported(t, whole.write(t)))
		})
	}
}

func TestAFileSortedBySymbolDoesNotJudgeItsOwnEdge(t *testing.T) {
	f := trades("NSE:A-EQ", 1, map[string]int64{"2026-12-21 10:00:00": 20, "2026-12-22 10:00:00": 20})
	f.rows = append(f.rows, trades("NSE:B-EQ", 1, map[string]int64{"2026-12-21 10:00:00": 20, "2026-12-23 10:00:00": 1}).rows...)
	days := read(t, imported(t, f.write(t)), "NSE.B-EQ", market.Day1)
	if len(days) != 2 || days[1].Volume != market.Int(10) {
		t.Errorf("the days are %v", days)
	}
}
