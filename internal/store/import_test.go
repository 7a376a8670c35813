package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// tryImport has so little memory that it spills every 150 entries or so.
func tryImport(dir string, fault func(op, path string) error, entries []series.Entry) (added, skipped int, err error) {
	m, err := BeginImport(dir, ImportProvider, Options{MemoryMax: 40_000, Fault: fault})
	if err != nil {
		return 0, 0, err
	}
	defer m.Close()
	if err := m.Append(context.Background(), entries); err != nil {
		return 0, 0, err
	}
	return m.Commit(context.Background())
}

func importAll(t failer, dir string, entries ...series.Entry) (added, skipped int) {
	t.Helper()
	added, skipped, err := tryImport(dir, nil, entries)
	check(t, err)
	return added, skipped
}

func TestImportingTwiceChangesNothing(t *testing.T) {
	dir := t.TempDir()
	s, _ := openStore(t, dir, Options{}) // a gateway runs meanwhile
	defer s.Close()
	want := slices.Concat(bars(sbin, market.Second1, 0, 2000),
		[]series.Entry{gap(sbin, 1990, 2500, market.Some(market.Int(7)), market.GapUpstream)}, bars(sbin, market.Second1, 2500, 3000))
	if added, skipped := importAll(t, dir, want...); added != len(want) || skipped != 0 {
		t.Errorf("added %d and skipped %d", added, skipped)
	}
	before := contents(t, dir)
	if added, skipped := importAll(t, dir, want...); added != 0 || skipped != len(want) {
		t.Errorf("the second time, added %d and skipped %d", added, skipped)
	}
	if !maps.Equal(contents(t, dir), before) {
		t.Error("the files changed")
	}
	expect(t, inFiles(t, dir, idOf(&want[0])), want)
}

func TestImportKeepsWhatItOverlaps(t *testing.T) {
	dir := t.TempDir()
	first := slices.Concat(bars(sbin, market.Second1, 100, 110), []series.Entry{gap(sbin, 110, 120, market.Optional{}, market.GapUpstream)})
	importAll(t, dir, first...)
	importAll(t, dir, gap(sbin, 90, 130, market.Optional{}, market.GapUpstream))
	second := bars(sbin, market.Second1, 0, 200)
	second[105].Volume = market.Int(-1)
	importAll(t, dir, second...)
	expect(t, readAll(t, readOnly(t, dir, ImportProvider), sbin, market.Second1), slices.Concat(second[:100], first, second[120:]))
}

func TestImportIsAllOrNothingWhereverTheDiskFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seconds, days := bars(sbin, market.Second1, 0, 500), bars(sbin, market.Day1, 0, 12)
		for step, failed := int64(0), true; failed; step++ {
			dir := t.TempDir()
			var ops atomic.Int64
			importAll(t, dir, seconds[400:]...)
			_, _, err := tryImport(dir, func(string, string) error {
				done := ops.Add(1)
				if done > step { // and from then on, so that it cannot clear up, as if killed
					return syscall.EIO
				}
				return nil
			}, slices.Concat(seconds, days))
			failed = ops.Load() > step
			r := readOnly(t, dir, ImportProvider)
			got := append(readAll(t, r, sbin, market.Second1), readAll(t, r, sbin, market.Day1)...)
			if errors.Is(err, syscall.EIO) {
				expect(t, got, seconds[400:])
			} else {
				expect(t, got, slices.Concat(seconds, days))
			}
			importAll(t, dir, slices.Concat(days, seconds)...)
			expect(t, inFiles(t, dir, idOf(&seconds[0])), seconds)
			expect(t, inFiles(t, dir, idOf(&days[0])), days)
		}
	})
}

func TestOneImportAtATime(t *testing.T) {
	dir := t.TempDir()
	m, err := BeginImport(dir, ImportProvider, Options{})
	check(t, err)
	check(t, m.Append(t.Context(), bars(sbin, market.Second1, 0, 5)))
	if _, _, err := tryImport(dir, nil, nil); !errors.Is(err, errImporting) {
		t.Errorf("got %v", err)
	}
	check(t, m.Close())
	if added, _ := importAll(t, dir, bars(sbin, market.Second1, 0, 5)...); added != 5 {
		t.Errorf("added %d after an import that was not committed", added)
	}
}

// tryReplace gives sbin's day more ticks, and other bars in place of its own.
func tryReplace(dir string, fault func(op, path string) error, ticks int, entries []series.Entry) error {
	m, err := BeginImport(dir, ImportProvider, Options{MemoryMax: 40_000, Fault: fault})
	if err != nil {
		return err
	}
	defer m.Close()
	day := tickDay(entries[0].Start)
	batches, err := m.KeptTicks(context.Background(), day)
	for len(batches) < ticks && err == nil {
		var batch Batch
		batch, err = m.Spool([]byte{byte(len(batches))})
		batches = append(batches, batch)
	}
	if err != nil {
		return err
	}
	if _, err := m.KeepTicks(context.Background(), day, batches); err != nil {
		return err
	}
	m.Replace(sbin, day, day.Add(dayLength))
	if err := m.Append(context.Background(), entries); err != nil {
		return err
	}
	_, _, err = m.Commit(context.Background())
	return err
}

func tickDay(t market.Time) market.Time { return calendar.Default().For(sbin).Day(t).Start }

// keptBytes returns a day's batches, end to end.
func keptBytes(t *testing.T, dir string, day market.Time) (all []byte) {
	m, err := BeginImport(dir, ImportProvider, Options{})
	check(t, err)
	defer m.Close()
	batches, err := m.KeptTicks(t.Context(), day)
	check(t, err)
	for _, batch := range batches {
		bytes, err := batch.Read(nil)
		check(t, err)
		all = append(all, bytes...)
	}
	return all
}

func TestReplacingIsAllOrNothingWhereverTheDiskFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := slices.Concat(bars(sbin, market.Second1, 10, 60), bars(sbin, market.Minute1, 0, 3))
		after := slices.Concat(bars(sbin, market.Second1, 0, 30), bars(sbin, market.Minute1, 1, 2))
		for step, failed := int64(0), true; failed; step++ {
			dir := t.TempDir()
			var ops atomic.Int64
			check(t, tryReplace(dir, nil, 5, before))
			err := tryReplace(dir, func(string, string) error {
				done := ops.Add(1)
				if done > step { // and from then on, so that it cannot clear up, as if killed
					return syscall.EIO
				}
				return nil
			}, 8, after)
			failed = ops.Load() > step
			want, wantTicks := after, 8
			if err != nil {
				want = before
				wantTicks = 5
			}
			r := readOnly(t, dir, ImportProvider)
			expect(t, append(readAll(t, r, sbin, market.Second1), readAll(t, r, sbin, market.Minute1)...), want)
			if got := keptBytes(t, dir, tickDay(want[0].Start)); !slices.Equal(got, []byte{0, 1, 2, 3, 4, 5, 6, 7}[:wantTicks]) {
				t.Errorf("step %d: kept the ticks %v, want %d", step, got, wantTicks)
			}
			expect(t, append(inFiles(t, dir, idOf(&want[0])), inFiles(t, dir, idOf(&want[len(want)-1]))...), want)
		}
	})
}

func TestAnOpenReaderOutlivesAReplacement(t *testing.T) {
	dir, before := t.TempDir(), bars(sbin, market.Second1, 0, 50)
	check(t, tryReplace(dir, nil, 1, before))
	r := readOnly(t, dir, ImportProvider)
	expect(t, readAll(t, r, sbin, market.Second1), before)
	after := slices.Clone(before)
	after[7].Volume = market.Int(77)
	check(t, tryReplace(dir, nil, 2, after))
	expect(t, readAll(t, r, sbin, market.Second1), after)
}

func TestKeepingTheSameTicksChangesNoFile(t *testing.T) {
	dir, entries := t.TempDir(), bars(sbin, market.Second1, 0, 1)
	check(t, tryReplace(dir, nil, 3, entries))
	before := contents(t, dir)
	check(t, tryReplace(dir, nil, 3, entries))
	if !maps.Equal(contents(t, dir), before) {
		t.Error("the files changed")
	}
}

func TestAnImportWritesTheFileThatTheGeneralWriterWould(t *testing.T) {
	for _, low := range []int64{1, -1} {
		dir, entries := t.TempDir(), bars(sbin, market.Second1, 0, 2*blockRows)
		entries[7].Low = market.Int(low)
		for i := range entries {
			entries[i].OpenInterest = market.Some(market.Int(5)) // pages of only nulls may claim any order
		}
		importAll(t, dir, entries...)
		var want bytes.Buffer
		check(t, writeIndexedTo(newTable(&want, entrySchema, blockRows, quick), func(yield func(series.Entry, error) bool) {
			for _, e := range entries {
				if !yield(e, nil) {
					return
				}
			}
		}))
		got, err := os.ReadFile(folder{root: dir, provider: ImportProvider}.partPath(barShelf.partitionAt(entries[0].Start), part{first: 1, last: 1}))
		check(t, err)
		if !bytes.Equal(got, want.Bytes()) {
			t.Errorf("with a low of %d, the files differ", low)
		}
	}
}
