package importer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const secondsPerDay = 24 * 60 * 60

// wildness gives one row of a file a wild value.
type wildness struct {
	name  string
	apply func(f table, row int) table
}

func shift(by int64, columns ...string) wildness {
	return wildness{name: fmt.Sprintf("%s %+d", columns, by), apply: func(f table, row int) table {
		for _, column := range columns {
			if f.cell(row, column) != "" {
				f = f.shifted(row, column, by)
			}
		}
		return f
	}}
}

func set(column, value string) wildness {
	return wildness{name: column + " " + value, apply: func(f table, row int) table {
		if f.cell(row, column) == "" {
			return f
		}
		return f.with(row, column, value)
	}}
}

var wildStamps = []wildness{
	shift(365*secondsPerDay, "exch_feed_time"), shift(300, "exch_feed_time"), shift(-300, "exch_feed_time"), shift(-3*secondsPerDay, "exch_feed_time"),
	shift(365*secondsPerDay, "exch_feed_time", "last_traded_time"), shift(-3*secondsPerDay, "exch_feed_time", "last_traded_time"),
	shift(secondsPerDay, "exch_feed_time", "last_traded_time"), shift(-secondsPerDay, "exch_feed_time", "last_traded_time"),
	shift(3*3600, "exch_feed_time", "last_traded_time"), shift(-3*3600, "exch_feed_time"),
	set("exch_feed_time", "19800"), set("exch_feed_time", "315532800"), set("exch_feed_time", "4294967295"), set("exch_feed_time", "0"),
}

var wildReadings = []wildness{
	shift(365*secondsPerDay, "last_traded_time"), shift(-3*secondsPerDay, "last_traded_time"), set("last_traded_time", "315532800"),
	set("vol_traded_today", "2000000000"), set("vol_traded_today", "4000000000"), set("vol_traded_today", "0"),
	set("vol_traded_today", "-5"), set("vol_traded_today", "-5000000000"), set("vol_traded_today", "1"+strings.Repeat("0", 30)),
	set("ltp", "9999999"), set("ltp", "0"), set("ltp", "-5"), set("ltp", "1e30"), set("high_price", "9999999"), set("low_price", "0.05"),
}

// expectContained checks that a wild row changes no other symbol, and its own
// only around the rows of that symbol next to it.
func expectContained(t *testing.T, clean *store.Reader, f table, row int, wild wildness) {
	t.Helper()
	what := fmt.Sprintf("line %d with %s", row+2, wild.name)
	got := imported(t, wild.apply(f, row).write(t))
	name := f.cell(row, "symbol")
	isOwn := func(i int) bool { return f.cell(i, "symbol") == name }
	own, at := f.only(isOwn), len(f.slice(0, row).only(isOwn).rows)
	stamp := func(i int) market.Time {
		return market.TimeOf(time.Unix(own.number(max(0, min(i, len(own.rows)-1)), "exch_feed_time"), 0))
	}
	from, to := stamp(at-1).Add(-3*time.Second), stamp(at+3).Add(3*time.Second)
	for _, symbol := range slices.Compact(slices.Sorted(slices.Values(append(clean.Symbols(), got.Symbols()...)))) {
		near := func(e series.Entry) bool {
			// Flat bars repeat the last close for two minutes.
			if e.Flags.Has(market.Flat) && e.Start >= to && e.Start < to.Add(2*time.Minute) && at+3 >= len(own.rows) {
				return string(symbol) == strings.Replace(name, ":", ".", 1)
			}
			return string(symbol) == strings.Replace(name, ":", ".", 1) && e.End > from && e.Start < to && e.End < to.Add(time.Hour)
		}
		expectSame(t, what, slices.DeleteFunc(read(t, got, symbol, market.Second1), near), slices.DeleteFunc(read(t, clean, symbol, market.Second1), near))
	}
}

func TestOneWildValueIsContained(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		f := madeUp(random, spell{from: "2026-12-23 10:00:00", seconds: 90}, spell{from: "2026-12-23 10:20:00", seconds: 60})
		clean := imported(t, f.write(t))
		for _, wild := range slices.Concat(wildStamps, wildReadings) {
			if random.IntN(2) == 0 {
				expectContained(t, clean, f, random.IntN(len(f.rows)), wild)
			}
		}
	})
}

func TestAStampThatIsDaysOffAtTheCloseOrOpenIsContained(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		totals := madeUp(random, spell{from: "2026-12-18 15:29:30", seconds: 30}, spell{from: "2026-12-21 09:15:00", seconds: 30})
		for _, f := range []table{totals, totals.withSizes()} {
			clean, monday := imported(t, f.write(t)), f.firstAt("2026-12-21 00:00:00")
			for row := monday - 2; row < monday+2; row++ {
				days := []int64{-365, -4, -3, -1, 1, 3, 4, 365}[random.IntN(8)]
				misdate := func(f table, row int) table { return f.misdated(row, days) }
				expectContained(t, clean, f, row, wildness{name: fmt.Sprintf("times %+d days", days), apply: misdate})
			}
		}
	})
}

func TestOneWildValueInARealFileIsContained(t *testing.T) {
	for _, name := range []string{"tcs_nse.csv", "tcs_bse.csv", "open_burst.csv", "pre_open.csv"} {
		f := realTable(t, name)
		clean := imported(t, f.write(t))
		all := slices.Concat(wildStamps, wildReadings)
		eachSeed(t, func(t *testing.T, random *rand.Rand) {
			expectContained(t, clean, f, random.IntN(len(f.rows)), all[random.IntN(len(all))])
		})
	}
}

func TestWildStampsArePlayedWhereTheyStand(t *testing.T) {
	f := madeUp(rand.New(rand.NewPCG(2, 2)), spell{from: "2026-12-23 10:00:00", seconds: 40})
	f = f.only(func(row int) bool { return f.cell(row, "symbol") == "NSE:BUSY-EQ" })
	clean := imported(t, f.write(t))
	for _, rows := range [][]int{{0}, {1}, {30}, {30, 31}, {30, 33}, {len(f.rows) - 1}} {
		for _, wild := range wildStamps[:4] {
			damaged := f
			for _, row := range rows {
				damaged = wild.apply(damaged, row)
			}
			dir := t.TempDir()
			said := report(t, dir, damaged.write(t))
			what := fmt.Sprintf("rows %v with %s", rows, wild.name)
			expectSameStore(t, what, open(t, dir), clean)
			if want := fmt.Sprintf("played where they stand: %d", len(rows)); !strings.Contains(said, want) {
				t.Errorf("%s: reported %q", what, said)
			}
		}
	}
}

func TestAWildStampBesideACutIsJudgedAsInTheWholeFile(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		clean := madeUp(random, spell{from: "2026-12-23 10:00:00", seconds: 60})
		cut := len(clean.rows)/3 + random.IntN(len(clean.rows)/3)
		for _, by := range []int64{300, -300} {
			for _, row := range []int{cut - 20, cut - 2, cut - 1, cut, cut + 1} {
				f := shift(by, "exch_feed_time", "last_traded_time").apply(clean, row)
				whole := imported(t, f.write(t))
				for _, overlap := range []int{0, 20} {
					parts := imported(t, f.slice(cut-overlap, len(f.rows)).write(t), f.slice(0, cut).write(t))
					expectSameStore(t, fmt.Sprintf("row %d %+d s, cut at %d with %d in both", row, by, cut, overlap), parts, whole)
				}
			}
		}
	})
}

func TestAStampOlderThanItsOwnTradeIsWildAtACutToo(t *testing.T) {
	f := madeUp(rand.New(rand.NewPCG(2, 2)), spell{from: "2026-12-23 10:00:00", seconds: 40})
	row := len(f.rows) / 2
	for f.cell(row, "symbol") != "NSE:BUSY-EQ" || f.cell(row-1, "symbol") == "NSE:BUSY-EQ" {
		row++
	}
	f = f.shifted(row, "exch_feed_time", -300)
	parts := imported(t, f.slice(0, row-1).write(t), f.slice(row-1, len(f.rows)).write(t))
	expectSameStore(t, "in parts", parts, imported(t, f.write(t)))
}

func TestAWildTimeOnADaysFirstTradeChangesNoVolumeOfSizes(t *testing.T) {
	f := trades("NSE:A-EQ", 1, map[string]int64{"2026-12-21 10:00:00": 20})
	f.header = append(f.header, "last_traded_time")
	for i, row := range f.rows {
		f.rows[i] = append(row, row[1])
	}
	for _, wild := range []wildness{shift(-secondsPerDay, "last_traded_time"), shift(4*secondsPerDay, "exch_feed_time", "last_traded_time")} {
		days := read(t, imported(t, wild.apply(f, 0).write(t)), "NSE.A-EQ", market.Day1)
		if len(days) != 1 || days[0].Volume != market.Int(200) {
			t.Errorf("with %s, the days are %v", wild.name, days)
		}
	}
}

func TestAFileThatIsNewestFirstIsJudgedAsIfOldestFirst(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		days := madeUp(random, spell{from: "2026-12-22 15:29:40", seconds: 20}, spell{from: "2026-12-23 09:15:00", seconds: 20}).withSizes()
		night, few := days.firstAt("2026-12-23 00:00:00"), 1+random.IntN(4)
		for what, f := range map[string]table{
			"a few rows after the night":  days.slice(0, night+few),
			"a few rows before the night": days.slice(night-few, len(days.rows)),
			"two rows":                    days.slice(night-1, night+1),
			"a wild stamp":                days.misdated(night/2, 3),
		} {
			expectSameStore(t, what, imported(t, f.arranged(slices.Reverse).write(t)), imported(t, f.write(t)))
		}
	})
}
