package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/feed/series"
	_ "github.com/tickmux/tickmux/internal/testkit/seeded"
	"github.com/tickmux/tickmux/market"
)

var (
	decimals = rapid.Map(rapid.StringMatching(`-?[0-9]{1,18}(\.[0-9]{1,20})?`), market.MustDecimal)
	optional = rapid.OneOf(rapid.Just(market.Optional{}), rapid.Map(decimals, market.Some))
)

func drawEntry(t *rapid.T, id seriesID, after market.Time) series.Entry {
	start := after + rapid.SampledFrom([]market.Time{0, 0, 1000, day - 1000, 40 * day}).Draw(t, "pause")
	end := start + market.Time(id.Timeframe.Duration().Milliseconds())
	if rapid.IntRange(0, 4).Draw(t, "gap") == 0 {
		return series.OfGap(market.Gap{
			Symbol: id.Symbol, Timeframe: id.Timeframe, Start: start - 5000, End: end, Volume: optional.Draw(t, "v"), Reason: market.GapUpstream,
		})
	}
	v := rapid.SliceOfN(decimals, 4, 4).Draw(t, "values")
	return series.Entry{Bar: market.Bar{
		Symbol: id.Symbol, Timeframe: id.Timeframe, Start: start, End: end, Flags: market.Flags(rapid.IntRange(0, 63).Draw(t, "flags")),
		Open: v[0], High: v[0], Low: v[1], Close: v[2], Volume: v[3], OpenInterest: optional.Draw(t, "oi"),
	}}
}

func TestReadsAgreeWithWhatWasAppended(outer *testing.T) {
	ids := []seriesID{{market.Second1, sbin}, {market.Second1, tcs}, {market.Minute1, sbin}, {market.Hour1, sbin}, {market.Day1, tcs}}
	rapid.Check(outer, func(t *rapid.T) {
		dir, model, ends := outer.TempDir(), map[seriesID][]series.Entry{}, map[seriesID]market.Time{}
		s, r := openStore(t, dir, Options{})
		defer func() { check(t, s.Close()) }()
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			id := rapid.SampledFrom(ids).Draw(t, "series")
			e := drawEntry(t, id, max(ends[id], opening/day*day))
			r.Append([]series.Entry{e}, nil, nil)
			model[id] = append(model[id], e)
			ends[id] = e.End
			if rapid.IntRange(0, 5).Draw(t, "restart") == 5 {
				check(t, s.Close())
				s, r = openStore(t, dir, Options{})
			}
		}
		for _, id := range ids {
			want := model[id]
			from := rapid.IntRange(0, len(want)).Draw(t, "from")
			to := rapid.IntRange(from, len(want)).Draw(t, "to")
			bounds := append([]series.Entry{{}}, want...)
			got, err := collect(r.Read(t.Context(), id.Symbol, id.Timeframe, bounds[from].End, bounds[to].End))
			check(t, err)
			expect(t, got, want[from:to])
		}
	})
}

func TestSeriesAcrossBlocksAndRowGroups(t *testing.T) {
	testBlocks(t, market.Second1, blockRows, 1, groupPages*blockRows/2-7, groupPages*blockRows/2, 3)
	testBlocks(t, market.Minute1, 1000, 1100, 1200, 1000, 1100, 1200, 1000, 1100, 1200)
}

func testBlocks(t *testing.T, tf market.Timeframe, lengths ...int) {
	dir, want := t.TempDir(), map[market.Symbol][]series.Entry{}
	var all []series.Entry
	for i, n := range lengths {
		symbol := market.Symbol(fmt.Sprintf("NSE.%s%d", strings.Repeat("LONG", 20), i))
		want[symbol] = bars(symbol, tf, 0, n)
		all = append(all, want[symbol]...)
	}
	record(t, dir, all...)
	r := readOnly(t, dir, fyersLive)
	for symbol, entries := range want {
		expect(t, readAll(t, r, symbol, tf), entries)
		after := entries[len(entries)/2].End
		last, err := collect(r.Read(t.Context(), symbol, tf, after, Forever))
		check(t, err)
		expect(t, last, entries[len(entries)/2+1:])
	}
	if got := r.Symbols(); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		t.Errorf("symbols are %v", got)
	}
}

func TestStateOutlastsRestarts(t *testing.T) {
	dir := t.TempDir()
	mark := series.Mark{Symbol: sbin, Through: opening + 3000, Total: market.Some(market.Int(1e12)), Day: opening - 1, TradeID: 1<<64 - 1, Released: true}
	s, r := openStore(t, dir, Options{})
	r.Append(append(bars(sbin, market.Second1, 0, 3), bar(sbin, market.Minute1, 0)), []series.Mark{mark}, nil)
	live, _ := r.State(sbin)
	check(t, s.Close())
	record(t, dir, bar(tcs, market.Second1, 9_000_000))

	stored := readOnly(t, dir, fyersLive)
	got, ends := stored.State(sbin)
	if want := (series.Ends{market.Second1: opening + 3000, market.Minute1: opening + 60_000}); got != mark || live != mark || ends != want {
		t.Errorf("state is %+v, %v; before the restart %+v", got, ends, live)
	}
	if from, to := stored.Span(sbin); from != opening || to != opening+60_000 {
		t.Errorf("span is %v to %v", from, to)
	}
	if other := readOnly(t, dir, geminiLive).Symbols(); other != nil {
		t.Errorf("another provider has %v", other)
	}
}

func TestRepeatedEntryIsDroppedAndCounted(t *testing.T) {
	s, r := openStore(t, t.TempDir(), Options{})
	defer s.Close()
	r.Append(bars(sbin, market.Second1, 0, 3), nil, nil)
	r.Append(bars(sbin, market.Second1, 1, 4), nil, nil)
	expect(t, readAll(t, r.Reader, sbin, market.Second1), bars(sbin, market.Second1, 0, 4))
	if dropped := s.Health().Dropped; dropped != 2 {
		t.Errorf("dropped %d, want 2", dropped)
	}
}

func TestLogsWithinASecondSealsOnTimeAndThenRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ops atomic.Int64
		dir := t.TempDir()
		s, r := openStore(t, dir, Options{Fault: func(string, string) error { ops.Add(1); return nil }})
		defer s.Close()
		want := bars(sbin, market.Second1, 0, 5)
		r.Append(want, nil, []market.Quote{{Symbol: sbin, Time: opening}})
		time.Sleep(time.Second)
		expect(t, readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1), want)

		time.Sleep(sealAge + time.Second)
		expect(t, inFiles(t, dir, idOf(&want[0])), want)
		if all := files(t, dir, ""); len(all) != 2 {
			t.Errorf("want only the bars and the state, have %v", all)
		}
		before := ops.Load()
		time.Sleep(100 * time.Hour)
		if ops.Load() != before {
			t.Error("an idle store touched the disk")
		}
	})
}

func TestFinishedDayIsMergedIntoOneFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		time.Sleep(time.Until(opening.UTC()))
		s, r := openStore(t, dir, Options{})
		defer s.Close()
		count := func() int { return len(files(t, filepath.Join(dir, "bars/provider=fyers_live/date=2026-12-23"), "")) }
		for i := range 23 {
			r.Append(bars(sbin, market.Second1, i*10, i*10+10), nil, nil)
			time.Sleep(sealAge + time.Minute)
		}
		if n := count(); n < 2 || n > 2*mergeFiles {
			t.Errorf("%d files during the day, after 23 seals", n)
		}
		time.Sleep(24 * time.Hour)
		r.Append(bars(tcs, market.Second1, 86_400, 86_401), nil, nil)
		time.Sleep(sealAge + time.Minute)
		if n := count(); n != 1 {
			t.Errorf("%d files the day after, want 1", n)
		}
		expect(t, inFiles(t, dir, seriesID{Symbol: sbin}), bars(sbin, market.Second1, 0, 230))
	})
}

// The fault hook stops the writer before each change to the disk, to read there.
func TestReadersSeeOneSeriesAtEveryStepOfSealingAndMerging(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, steps := t.TempDir(), make(chan chan struct{})
		s, r := openStore(t, dir, Options{MemoryMax: 2000, Fault: func(string, string) error {
			resume := make(chan struct{})
			steps <- resume
			<-resume
			return nil
		}})
		type snapshot struct {
			*Reader
			want []series.Entry
		}
		var old []snapshot
		for i := range 9 {
			want := bars(sbin, market.Second1, 0, i*20+20)
			r.Append(want[i*20:], nil, nil)
			for busy := true; busy; {
				select {
				case resume := <-steps:
					expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
					if got := readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1); len(got) == i*20 {
						expect(t, got, want[:i*20])
					} else {
						expect(t, got, want)
					}
					close(resume)
				case <-time.After(time.Minute):
					busy = false
				}
			}
			old = append(old, snapshot{readOnly(t, dir, fyersLive), want})
			for _, o := range old {
				expect(t, readAll(t, o.Reader, sbin, market.Second1), o.want)
			}
		}
		if n := len(files(t, dir, ".parquet")); n != 3 {
			t.Errorf("%d files, want two merged and one not", n)
		}
		check(t, s.Close())
	})
}

func TestReadersRaceWithTheRecorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds = 200
		dir, want := t.TempDir(), bars(sbin, market.Second1, 0, seconds)
		s, r := openStore(t, dir, Options{MemoryMax: 1000})
		defer s.Close()
		for i := range seconds {
			r.Append(want[i:i+1], nil, nil)
			for range 2 { // each wakes at the same instant as the logger
				time.Sleep(logDelay)
				expect(t, readAll(t, r.Reader, sbin, market.Second1), want[:i+1])
				got := readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1)
				expect(t, got, want[:max(i, len(got))])
			}
		}
	})
}

func TestReadOutlivesTheFilesThatItBeganWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for i := range mergeFiles - 1 {
			record(t, dir, bars(sbin, market.Second1, i*10, i*10+10)...)
		}
		var got []series.Entry
		for e, err := range readOnly(t, dir, fyersLive).Read(t.Context(), sbin, market.Second1, 0, Forever) {
			check(t, err)
			got = append(got, e)
			if len(got) == 1 {
				s, _ := openStore(t, dir, Options{Now: (opening + day).UTC})
				synctest.Wait()
				check(t, s.Close())
			}
		}
		expect(t, got, bars(sbin, market.Second1, 0, 30))
		if left := files(t, dir, ".parquet"); len(left) != 1 {
			t.Errorf("no merge took place: %v", left)
		}
	})
}

func TestReadingAndPuttingMayRaceWithClose(t *testing.T) {
	dir := t.TempDir()
	s, _ := openStore(t, dir, Options{})
	r, closed := s.Provider(fyersCandles), make(chan error, 1)
	var want []series.Entry
	for i := 0; ; i++ {
		if i == 10 {
			go func() { closed <- s.Close() }()
		}
		err := r.Put(t.Context(), bars(sbin, market.Second1, i, i+1))
		if errors.Is(err, errClosed) {
			break
		}
		check(t, err)
		want = append(want, bar(sbin, market.Second1, i))
		expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
	}
	check(t, <-closed)
	expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
	expect(t, inFiles(t, dir, idOf(&want[0])), want)
}

func TestCancelledReadEnds(t *testing.T) {
	dir := t.TempDir()
	record(t, dir, bar(sbin, market.Second1, 0))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := collect(readOnly(t, dir, fyersLive).Read(ctx, sbin, market.Second1, 0, Forever)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCandlesInAnyOrderAreStoredOnce(t *testing.T) {
	dir, want := t.TempDir(), bars(sbin, market.Hour1, 0, 100)
	for _, span := range [][2]int{{60, 80}, {0, 30}, {20, 70}, {60, 80}, {0, 100}} {
		s, _ := openStore(t, dir, Options{})
		r, batch := s.Provider(fyersCandles), slices.Clone(want[span[0]:span[1]])
		slices.Reverse(batch)
		check(t, r.Put(t.Context(), batch[:5]))
		check(t, r.Put(t.Context(), batch))
		got, err := collect(r.Read(t.Context(), sbin, market.Hour1, want[span[0]].Start, want[span[1]-1].End))
		check(t, err)
		expect(t, got, want[span[0]:span[1]])
		check(t, s.Close())
	}
	expect(t, readAll(t, readOnly(t, dir, fyersCandles), sbin, market.Hour1), want)
	if rows := len(inFiles(t, dir, idOf(&want[0]))); rows != len(want) {
		t.Errorf("%d rows in the files, want %d", rows, len(want))
	}
}

func TestOnlyARetentionDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, old, recent := t.TempDir(), bar(sbin, market.Second1, 0), bar(sbin, market.Second1, 90*86_400)
		record(t, dir, old, recent, bar(tcs, market.Second1, 0))
		importAll(t, dir, old)
		for retention, want := range [][]series.Entry{{old, recent}, {recent}} {
			s, r := openStore(t, dir, Options{Retention: time.Duration(retention) * time.Hour, Now: (recent.End + day/2).UTC})
			synctest.Wait()
			expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
			if symbols := r.Symbols(); len(symbols) != len(want) {
				t.Errorf("symbols are %v", symbols)
			}
			check(t, s.Close())
		}
		expect(t, readAll(t, readOnly(t, dir, ImportProvider), sbin, market.Second1), []series.Entry{old})
	})
}
