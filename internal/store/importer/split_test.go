package importer_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/market"
)

var seeds = flag.Int("seeds", 3, "how many seeds each property test tries")

// eachSeed runs a property in fake time, which skips the store's wait for queries.
func eachSeed(t *testing.T, property func(*testing.T, *rand.Rand)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 11))) })
		})
	}
}

// split cuts a file at any rows, lets some pieces overlap, and parts some by symbol.
func split(random *rand.Rand, whole table) (pieces []table) {
	cuts := []int{0, len(whole.rows)}
	for range 1 + random.IntN(3) {
		cuts = append(cuts, random.IntN(len(whole.rows)))
	}
	slices.Sort(cuts)
	for i := 1; i < len(cuts); i++ {
		piece := whole.slice(max(0, cuts[i-1]-random.IntN(2)*random.IntN(200)), cuts[i])
		if random.IntN(3) > 0 {
			pieces = append(pieces, piece)
			continue
		}
		busy := func(row int) bool { return piece.cell(row, "symbol") == "NSE:BUSY-EQ" }
		pieces = append(pieces, piece.only(busy), piece.only(func(row int) bool { return !busy(row) }))
	}
	random.Shuffle(len(pieces), func(i, j int) { pieces[i], pieces[j] = pieces[j], pieces[i] })
	return pieces
}

func TestTheResultDoesNotDependOnTheSplit(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		whole := madeUp(random,
			spell{from: "2026-12-22 15:20:00", seconds: 70}, spell{from: "2026-12-22 15:29:00", seconds: 50 + random.IntN(20)},
			spell{from: "2026-12-23 09:15:00", seconds: 70}, spell{from: "2026-12-24 11:00:00", seconds: 40})
		want := imported(t, whole.write(t))
		dir := t.TempDir()
		var files, command []string
		for _, piece := range split(random, whole) {
			files = append(files, piece.write(t))
		}
		for i, file := range files {
			command = append(command, file)
			if i == len(files)-1 || random.IntN(3) > 0 {
				mustRun(t, dir, command...)
				command = nil
			}
		}
		expectSameStore(t, "in parts", open(t, dir), want)
		if added := mustRun(t, dir, files[0], whole.write(t)); added != 0 {
			t.Errorf("importing again added %d", added)
		}
	})
}

func TestRealFilesInPartsAreTheSame(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "pre_open.csv"} {
		whole := realTable(t, name)
		want := imported(t, whole.write(t))
		eachSeed(t, func(t *testing.T, random *rand.Rand) {
			dir := t.TempDir()
			for _, piece := range split(random, whole) {
				mustRun(t, dir, piece.write(t))
			}
			expectSameStore(t, name, open(t, dir), want)
		})
	}
}

func TestTheFirstTradesOfADayCountIfTheNightWasWatched(t *testing.T) {
	const header = "symbol,exch_feed_time,ltp,vol_traded_today\n"
	const evening = header + "NSE:A-EQ,2026-12-22 15:29:40,5,8000\nNSE:A-EQ,2026-12-22 15:29:45,6,8100\nNSE:A-EQ,2026-12-22 15:29:55,6,8150\n"
	for _, c := range []struct {
		open   string
		volume int64
	}{{open: "09:15", volume: 1000}, {open: "11:00", volume: 100}} {
		r := imported(t, write(t, evening+"NSE:A-EQ,2026-12-23 "+c.open+":00,7,900\nNSE:A-EQ,2026-12-23 "+c.open+":05,8,1000\n"))
		days := read(t, r, "NSE.A-EQ", market.Day1)
		if len(days) != 2 || days[0].Volume != market.Int(150) || days[1].Volume != market.Int(c.volume) {
			t.Errorf("from %s: %v, want 150 and %d", c.open, days, c.volume)
		}
		closing := read(t, r, "NSE.A-EQ", market.Second15)[0]
		if closing.Flags.Has(market.Partial) != (c.open == "11:00") {
			t.Errorf("from %s: the closing bar is %v", c.open, closing)
		}
	}
}

func TestALargeFileMayBeInAnyOrder(t *testing.T) {
	whole := madeUp(rand.New(rand.NewPCG(1, 1)), spell{from: "2026-12-23 10:00:00", seconds: 10_000})
	want := imported(t, whole.write(t))
	slices.SortStableFunc(whole.rows, func(a, b []string) int { return slices.Compare(a[:1], b[:1]) })
	expectSameStore(t, "sorted by symbol", imported(t, whole.write(t)), want)
	slices.Reverse(whole.rows)
	expectSameStore(t, "newest first", imported(t, whole.write(t)), want)
}

func TestDeletingADaysFoldersForgetsItsTicks(t *testing.T) {
	dir, whole := t.TempDir(), parseTable(ticks(100))
	mustRun(t, dir, whole.write(t))
	for _, shelf := range []string{"bars", "timeframes", "daily"} {
		if err := os.RemoveAll(filepath.Join(dir, shelf)); err != nil {
			t.Fatal(err)
		}
	}
	part := whole.slice(0, 50).write(t)
	mustRun(t, dir, part)
	expectSameStore(t, "afterwards", open(t, dir), imported(t, part))
}

func TestImportingAgainMendsDamage(t *testing.T) {
	whole := madeUp(rand.New(rand.NewPCG(1, 1)), spell{from: "2026-12-22 10:00:00", seconds: 60}, spell{from: "2026-12-23 10:00:00", seconds: 60})
	want := imported(t, whole.write(t))
	firstDay := whole.only(func(row int) bool {
		return whole.number(row, "exch_feed_time") < ist("2026-12-23 00:00:00").UTC().Unix()
	})
	for _, pattern := range []string{"ticks/*/*", "bars/*/*/*", "daily/*/*/*"} {
		dir := t.TempDir()
		mustRun(t, dir, whole.write(t))
		files, _ := filepath.Glob(filepath.Join(dir, pattern))
		if err := os.Truncate(files[0], 100); err != nil {
			t.Fatal(err)
		}
		mustRun(t, dir, firstDay.write(t))
		expectSameStore(t, pattern, open(t, dir), want)
		if aside, _ := filepath.Glob(filepath.Join(dir, "damaged", strings.TrimRight(pattern, "/*")+"_*")); len(aside) != 1 {
			t.Errorf("%s: set aside %v", pattern, aside)
		}
	}
}

func TestTicksThatCameOutOfOrderMayBeCutAnywhere(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		whole := madeUp(random, spell{from: "2026-12-23 10:00:00", seconds: 120}).withDelays(random)
		want := imported(t, whole.write(t))
		dir := t.TempDir()
		for _, part := range whole.cut(t, random, 2+random.IntN(6)) {
			mustRun(t, dir, part)
		}
		expectSameStore(t, "in parts", open(t, dir), want)
	})
}

func TestOpenInterestInARowOfItsOwnCrossesACut(t *testing.T) {
	whole := parseTable("symbol,time,ltp,volume,oi\nNSE:AFUT,1797998400,5,10,\nNSE:AFUT,1797998401,,,700\nNSE:AFUT,1797998402,6,20,\n")
	for cut := range len(whole.rows) {
		r := imported(t, whole.slice(0, cut).write(t), whole.slice(cut, len(whole.rows)).write(t))
		if bars := read(t, r, "NSE.AFUT", market.Second1); len(bars) != 1 || bars[0].OpenInterest != market.Some(market.Int(700)) {
			t.Errorf("cut after %d rows: %v", cut, bars)
		}
	}
}

func TestShortPartsThatAreGivenInOrderAreTheWholeFile(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		whole := madeUp(random, spell{from: "2026-12-23 10:00:00", seconds: 40}).withDelays(random)
		var parts []string
		for rows := range slices.Chunk(whole.rows, 2+random.IntN(8)) {
			parts = append(parts, table{header: whole.header, rows: rows}.write(t))
		}
		expectSameStore(t, "in parts", imported(t, parts...), imported(t, whole.write(t)))
	})
}

func TestAPartMayBeginWithOldStampsThatAreRepeated(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		whole := madeUp(random, spell{from: "2026-12-23 10:00:00", seconds: 60}).withDelays(random)
		quiet := parseTable("\nNSE:QUIET-EQ,1797999000,1797999000,5,10,5,5,5").rows[0]
		cut := len(whole.rows) / 2
		whole.rows = slices.Concat([][]string{quiet}, whole.rows[:cut-1], [][]string{quiet, quiet}, whole.rows[cut-1:])
		parts := imported(t, whole.slice(0, cut).write(t), whole.slice(cut, len(whole.rows)).write(t))
		expectSameStore(t, "in parts", parts, imported(t, whole.write(t)))
	})
}

func TestAGrowingFileKeepsNothingOfARowThatWasCutShort(t *testing.T) {
	for _, text := range []string{
		"symbol,time,ltp,size\nNSE:A-EQ,1797998400,5,10\nNSE:A-EQ,1797998410,6,20\nNSE:A-EQ,1797998411,7,150\n",
		"symbol,time,total,ltp\nNSE:A-EQ,1797998400,10,5\nNSE:A-EQ,1797998410,20,6\nNSE:A-EQ,1797998411,30,7.25\n",
	} {
		for _, more := range []string{"", "NSE:A-EQ,1797998412,40,8\n"} {
			dir, file := t.TempDir(), write(t, text[:len(text)-2])
			mustRun(t, dir, file)
			if err := os.WriteFile(file, []byte(text+more), 0o600); err != nil {
				t.Fatal(err)
			}
			mustRun(t, dir, file)
			expectSameStore(t, text+more, open(t, dir), imported(t, file))
		}
	}
}
