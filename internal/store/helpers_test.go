package store

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	sbin market.Symbol = "NSE.SBIN-EQ"
	tcs  market.Symbol = "NSE.TCS-EQ"

	fyersLive    = "fyers_live"
	fyersCandles = "fyers_candles"
	geminiLive   = "gemini_live"

	day market.Time = 24 * 3600 * 1000
)

// opening is 09:15 in India on 2026-12-23.
var opening = market.TimeOf(time.Date(2026, 12, 23, 3, 45, 0, 0, time.UTC))

// bar returns the i-th bar after the opening, which is the same on every call.
func bar(symbol market.Symbol, tf market.Timeframe, i int) series.Entry {
	random := rand.New(rand.NewPCG(uint64(i), uint64(len(symbol))))
	price, start := 81250+5*random.Int64N(40), opening.Add(time.Duration(i)*tf.Duration())
	return series.Entry{Bar: market.Bar{
		Symbol: symbol, Timeframe: tf, Start: start, End: start.Add(tf.Duration()), Volume: market.Int(1 + random.Int64N(900)),
		Open: market.NewDecimal(price, 2), High: market.NewDecimal(price+10, 2), Low: market.NewDecimal(price-5, 2), Close: market.NewDecimal(price+5, 2),
	}}
}

func bars(symbol market.Symbol, tf market.Timeframe, from, to int) (entries []series.Entry) {
	for i := from; i < to; i++ {
		entries = append(entries, bar(symbol, tf, i))
	}
	return entries
}

func gap(symbol market.Symbol, from, to int, volume market.Optional, reason market.GapReason) series.Entry {
	return series.OfGap(market.Gap{Symbol: symbol, Start: bar(symbol, 0, from).Start, End: bar(symbol, 0, to).Start, Volume: volume, Reason: reason})
}

func volumeOf(entries []series.Entry) (sum market.Decimal) {
	for _, e := range entries {
		sum = sum.Add(e.Volume)
	}
	return sum
}

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func openStore(t failer, dir string, opts Options) (*Store, *Recorder) {
	t.Helper()
	s, err := Open(dir, opts)
	check(t, err)
	return s, s.Provider(fyersLive)
}

// record runs a gateway that appends the entries and stops.
func record(t failer, dir string, entries ...series.Entry) {
	t.Helper()
	s, r := openStore(t, dir, Options{})
	r.Append(entries, nil, nil)
	check(t, s.Close())
}

func readOnly(t failer, dir, provider string) *Reader {
	t.Helper()
	r, err := OpenReadOnly(dir, provider)
	check(t, err)
	return r
}

func collect(seq iter.Seq2[series.Entry, error]) (entries []series.Entry, err error) {
	for e, err := range seq {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func readAll(t *testing.T, r *Reader, symbol market.Symbol, tf market.Timeframe) []series.Entry {
	t.Helper()
	entries, err := collect(r.Read(t.Context(), symbol, tf, 0, Forever))
	check(t, err)
	return entries
}

func expect(t failer, got, want []series.Entry) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("entry %d is\n%+v, want\n%+v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d entries, want %d", len(got), len(want))
	}
}

// files returns the paths under dir that end in suffix.
func files(t failer, dir, suffix string) (paths []string) {
	t.Helper()
	check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && strings.HasSuffix(path, suffix) {
			paths = append(paths, path)
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return paths
}

func contents(t failer, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, path := range files(t, dir, "") {
		b, err := os.ReadFile(path)
		check(t, err)
		all[path] = string(b)
	}
	return all
}

// inFiles returns every row of a series under dir, as another program would see them.
func inFiles(t failer, dir string, id seriesID) (entries []series.Entry) {
	t.Helper()
	for _, path := range files(t, filepath.Join(dir, shelfOf(id.Timeframe).name), "") {
		if filepath.Base(path) == barrierName {
			continue
		}
		file, err := openSealed(path)
		check(t, err)
		for i := range file.Blocks {
			block, err := file.readBlock(i, nil)
			check(t, err)
			entries = append(entries, slices.DeleteFunc(block, func(e series.Entry) bool { return idOf(&e) != id })...)
		}
	}
	slices.SortFunc(entries, func(a, b series.Entry) int { return cmp.Compare(a.End, b.End) })
	return entries
}
