package importer_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/store/importer"
	"github.com/tickmux/tickmux/market"
)

// madeUpTrades returns ticks with sizes, of which many in a second are equal.
func madeUpTrades(random *rand.Rand) table {
	f := table{header: []string{"symbol", "time", "price", "size"}}
	second := ist("2026-12-23 10:00:00").UTC().Unix()
	for range 120 {
		second += int64(random.IntN(8) / 7)
		symbol := []string{"NSE:A-EQ", "NSE:B-EQ"}[random.IntN(2)]
		f.rows = append(f.rows, []string{symbol, fmt.Sprint(second), fmt.Sprint(100 + random.IntN(2)), "25"})
	}
	return f
}

// arrangements are the orders in which files come.
var arrangements = map[string]func(rows [][]string){
	"by time":      func([][]string) {},
	"newest first": slices.Reverse[[][]string],
	"by symbol": func(rows [][]string) {
		slices.SortStableFunc(rows, func(a, b []string) int { return strings.Compare(a[0], b[0]) })
	},
}

func (f table) arranged(arrange func(rows [][]string)) table {
	f.rows = slices.Clone(f.rows)
	arrange(f.rows)
	return f
}

// cut returns a file's consecutive parts, as files.
func (f table) cut(t *testing.T, random *rand.Rand, parts int) (files []string) {
	cuts := slices.Concat([]int{-1, len(f.rows) - 1}, random.Perm(len(f.rows) - 1)[:parts-1])
	slices.Sort(cuts)
	for i := range parts {
		files = append(files, f.slice(cuts[i]+1, cuts[i+1]+1).write(t))
	}
	return files
}

// importPart imports a file, and if that is refused says that its equal rows are trades.
func importPart(t *testing.T, dir, file string) {
	t.Helper()
	_, err := run(t, dir, file)
	if errors.Is(err, importer.ErrEqualRows) {
		_, err = runWith(t, dir, importer.Options{EqualRows: importer.Trades}, file)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestSizesAddUpWhereverAFileIsCut(t *testing.T) {
	eachSeed(t, func(t *testing.T, random *rand.Rand) {
		whole := madeUpTrades(random)
		want := imported(t, whole.write(t))
		total := volume(read(t, want, "NSE.A-EQ", market.Day1)).Add(volume(read(t, want, "NSE.B-EQ", market.Day1)))
		if total != market.Int(25*int64(len(whole.rows))) {
			t.Errorf("the volume is %s", total)
		}
		for _, name := range slices.Sorted(maps.Keys(arrangements)) {
			dir := t.TempDir()
			parts := whole.arranged(arrangements[name]).cut(t, random, 2+random.IntN(4))
			for _, part := range parts {
				importPart(t, dir, part)
			}
			expectSameStore(t, name, open(t, dir), want)
			if added := mustRun(t, dir, parts...); added != 0 {
				t.Errorf("%s: importing the parts again added %d", name, added)
			}
		}
	})
}

func TestEqualTradesAreCountedOnlyWhereTheFilesOrTheUserTell(t *testing.T) {
	// A row is a letter for its price, and its second. Each has a size of 1.
	file := func(t *testing.T, rows string) string {
		text := "symbol,time,price,size\n"
		for row := range strings.FieldsSeq(rows) {
			text += fmt.Sprintf("%s,2026-12-23 10:00:%s,%d,1\n", made, row[1:], row[0])
		}
		return write(t, text)
	}
	for name, c := range map[string]struct {
		files           string
		trades, repeats int64 // the volume by each answer; the same if none is needed
	}{
		"a cut within a second":      {files: "a00 a01 b01 | a01 c01 a02", trades: 6, repeats: 6},
		"the later part first":       {files: "a01 c01 a02 | a00 a01 b01", trades: 6, repeats: 6},
		"an overlap of two seconds":  {files: "a00 a01 a01 a02 | a01 a02 a02 a03", trades: 6, repeats: 6},
		"a file that has grown":      {files: "a00 a01 | a00 a01 a01 a02", trades: 4, repeats: 4},
		"a second from the middle":   {files: "a00 a01 a01 a02 | a01", trades: 4, repeats: 4},
		"the same, newest first":     {files: "a00 a09 a09 a20 | a20 a09 a09 a00", trades: 4, repeats: 4},
		"a cut between equal rows":   {files: "a00 a01 | a01 a02", trades: 4, repeats: 3},
		"a second that both have":    {files: "a00 a01 b01 | a01 b01 a02", trades: 6, repeats: 4},
		"a part of one row":          {files: "a00 a01 b01 | a01", trades: 4, repeats: 3},
		"two recordings in one file": {files: "a00 a09 a20 a09 a20 a25", trades: 6, repeats: 4},
		"parts of a shuffled file":   {files: "a20 a00 a09 b20 | b00 a25 a09", trades: 7, repeats: 6},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var files []string
				for rows := range strings.SplitSeq(c.files, "|") {
					files = append(files, file(t, rows))
				}
				if _, err := run(t, t.TempDir(), files...); errors.Is(err, importer.ErrEqualRows) != (c.trades != c.repeats) {
					t.Errorf("with no answer: %v", err)
				}
				for answer, want := range map[importer.EqualRows]int64{importer.Trades: c.trades, importer.Repeats: c.repeats} {
					dir := t.TempDir()
					mustRunWith(t, dir, importer.Options{EqualRows: answer}, files...)
					mustRun(t, dir, write(t, "symbol,time,price\nNSE:N-INDEX,2026-12-23 10:00:01,5\n")) // the answer is kept
					if got := volume(read(t, open(t, dir), made, market.Minute1)); got != market.Int(want) {
						t.Errorf("as %s: volume %s, want %d", answer, got, want)
					}
				}
			})
		})
	}
}
