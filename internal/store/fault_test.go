package store

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// appendSecond appends the i-th second of sbin, with a minute's bar if one closes.
func appendSecond(r *Recorder, i int) {
	entries := []series.Entry{bar(sbin, market.Second1, i)}
	if i%60 == 59 {
		entries = append(entries, bar(sbin, market.Minute1, i/60))
	}
	r.Append(entries, []series.Mark{{Symbol: sbin, Through: entries[0].End, TradeID: uint64(i)}}, nil)
}

// expectCovered checks that got is want, but for stretches replaced by a store
// gap with their volume, and returns the number of those.
func expectCovered(t *testing.T, got, want []series.Entry) (gaps int) {
	t.Helper()
	var expected []series.Entry
	for _, e := range got {
		n := 1 + slices.IndexFunc(want, func(w series.Entry) bool { return w.End == e.End })
		if e.IsGap() && n > 0 {
			expected = append(expected, series.OfGap(market.Gap{
				Symbol: e.Symbol, Timeframe: e.Timeframe, Start: want[0].Start, End: e.End, Volume: market.Some(volumeOf(want[:n])), Reason: market.GapStore,
			}))
			gaps++
		} else {
			expected = append(expected, want[:n]...)
		}
		want = want[n:]
	}
	expect(t, got, append(expected, want...))
	return gaps
}

func TestDiskFaults(t *testing.T) {
	for _, c := range []struct {
		name, op, path string
		memory         int
		holes          bool
	}{
		{"a short outage loses nothing", "", "", 1 << 20, false},
		{"full", "write", "", 4000, true},
		{"sync fails", "sync", "", 4000, true},
		{"only sealing fails", "rename", ".parquet", 4000, true},
		{"only the commit fails", "rename", "state", 4000, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failing atomic.Bool
				dir := t.TempDir()
				s, r := openStore(t, dir, Options{MemoryMax: c.memory, Fault: func(op, path string) error {
					if failing.Load() && strings.HasPrefix(op, c.op) && strings.HasSuffix(path, c.path) {
						return syscall.ENOSPC
					}
					return nil
				}})
				for i := range 420 {
					failing.Store(30 <= i && i < 330)
					appendSecond(r, i)
					time.Sleep(time.Second)
					if i != 329 {
						continue
					}
					if h := s.Health(); !strings.Contains(h.Error, "no space left") || (h.Dropped > 0) != c.holes || c.path == "" && h.LagMS < 299_000 {
						t.Errorf("health during the fault: %+v", h)
					}
					expectCovered(t, readAll(t, r.Reader, sbin, market.Second1), bars(sbin, market.Second1, 0, 330))
					if mark, ends := readOnly(t, dir, fyersLive).State(sbin); mark.Through != ends[market.Second1] {
						t.Errorf("on disk the mark is at %v and the bars at %v", mark.Through, ends[market.Second1])
					}
				}
				if h := s.Health(); h.Error != "" || h.LagMS != 0 {
					t.Errorf("health afterwards: %+v", h)
				}
				check(t, s.Close())
				for tf, n := range map[market.Timeframe]int{market.Second1: 420, market.Minute1: 7} {
					got := inFiles(t, dir, seriesID{tf, sbin})
					if gaps := expectCovered(t, got, bars(sbin, tf, 0, n)); (gaps > 0) != c.holes || got[len(got)-1].IsGap() {
						t.Errorf("%v has %d gaps and ends with %+v", tf, gaps, got[len(got)-1])
					}
				}
			})
		})
	}
}

func TestHoleCountsASupersededBarOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := openStore(t, t.TempDir(), Options{MemoryMax: 1})
		defer s.Close()
		r.Append(bars(sbin, market.Second1, 0, 1), nil, nil)
		r.State(sbin) // which fills the memory
		r.Append(append(bars(sbin, market.Second1, 1, 3), gap(sbin, 1, 9, market.Some(market.Int(5000)), market.GapUpstream)), nil, nil)
		r.Append([]series.Entry{bar(tcs, market.Second1, 1), gap(tcs, 2, 9, market.Optional{}, market.GapUpstream)}, nil, nil)
		time.Sleep(time.Minute)
		expect(t, readAll(t, r.Reader, sbin, market.Second1)[1:], []series.Entry{gap(sbin, 1, 9, market.Some(market.Int(5000)), market.GapStore)})
		expect(t, readAll(t, r.Reader, tcs, market.Second1), []series.Entry{gap(tcs, 1, 9, market.Optional{}, market.GapStore)})
	})
}

func TestHoleKeepsTheVolumeOfAGapInsideALongerBar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, r := openStore(t, t.TempDir(), Options{MemoryMax: 1})
		defer s.Close()
		r.Append(bars(tcs, market.Second1, 0, 1), nil, nil)
		r.State(tcs) // which fills the memory
		inside, minute := gap(sbin, 30, 40, market.Some(market.Int(5000)), market.GapUpstream), bar(sbin, market.Minute1, 0)
		want := gap(sbin, 0, 60, market.Some(inside.Volume.Add(minute.Volume)), market.GapStore)
		inside.Timeframe = market.Minute1
		want.Timeframe = market.Minute1
		r.Append([]series.Entry{inside, minute}, nil, nil)
		time.Sleep(time.Minute)
		expect(t, readAll(t, r.Reader, sbin, market.Minute1), []series.Entry{want})
	})
}

func TestStuckDiskHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		s, r := openStore(t, t.TempDir(), Options{MemoryMax: 100_000, Fault: func(string, string) error { <-stuck; return nil }})
		const n = inboxMax * 6 / 5
		for i := range n {
			appendSecond(r, i)
			time.Sleep(time.Millisecond)
		}
		if held := cap(r.inbox.entries); held > inboxMax {
			t.Errorf("the inbox grew to %d entries", held)
		}
		if h := s.Health(); h.Dropped == 0 || h.Error == "" || h.LagMS == 0 {
			t.Errorf("health: %+v", h)
		}
		close(stuck)
		check(t, s.Close())
		expectCovered(t, readAll(t, r.Reader, sbin, market.Second1), bars(sbin, market.Second1, 0, n))
	})
}

// crashed returns a folder as a crash leaves it: ten seconds sealed, and ten in a log.
func crashed(t *testing.T) string {
	dir, copied := t.TempDir(), t.TempDir()
	record(t, dir, bars(sbin, market.Second1, 0, 10)...)
	s, r := openStore(t, dir, Options{})
	for i := 10; i < 20; i++ {
		appendSecond(r, i)
		time.Sleep(time.Second)
	}
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	check(t, s.Close())
	return copied
}

func change(t *testing.T, path string, edit func([]byte) []byte) string {
	b, err := os.ReadFile(path)
	check(t, err)
	b = edit(b)
	check(t, os.WriteFile(path, b, 0o600))
	return string(b)
}

func TestDamagedFileIsSetAsideAndNamed(t *testing.T) {
	flip := func(percent int) func([]byte) []byte {
		return func(b []byte) []byte { b[len(b)*percent/100] ^= 0x10; return b }
	}
	halve := func(b []byte) []byte { return b[:len(b)/2] }
	without := func(from, to int) []series.Entry {
		lost := []series.Entry{gap(sbin, from, to, market.Optional{}, market.GapStore)}
		return slices.Concat(bars(sbin, market.Second1, 0, from), lost, bars(sbin, market.Second1, to, 20))
	}
	all := bars(sbin, market.Second1, 0, 20)
	for _, c := range []struct {
		name, file string
		edit       func([]byte) []byte
		want       []series.Entry
	}{
		{"batch", ".log", flip(55), without(15, 16)},
		{"batch header", ".log", flip(0), all},
		{"state", "state", flip(50), all},
		{"empty state", "state", func([]byte) []byte { return nil }, all},
		{"footer", ".parquet", halve, without(0, 10)},
		{"page", ".parquet", func(b []byte) []byte { b[strings.Index(string(b), "SBIN")] = 'X'; return b }, without(0, 10)},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, want := crashed(t), c.want
				path := files(t, dir, c.file)[0]
				damaged := change(t, path, c.edit)

				before, reader := contents(t, dir), readOnly(t, dir, fyersLive)
				got, err := collect(reader.Read(t.Context(), sbin, market.Second1, 0, Forever))
				expect(t, got, want)
				named := reader.Damage()
				if damage, ok := errors.AsType[*DamageError](err); ok {
					named = append(named, damage)
				}
				if len(named) != 1 || named[0].Path != path || !maps.Equal(before, contents(t, dir)) {
					t.Errorf("a reader named %v, or changed a file", named)
				}

				for range 2 { // the name outlasts a restart
					s, r := openStore(t, dir, Options{})
					got, _ = collect(r.Read(t.Context(), sbin, market.Second1, 0, Forever))
					expect(t, got, want)
					synctest.Wait()
					expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
					if h := s.Health(); len(h.Damaged) != 1 || h.Error != "" || contents(t, filepath.Join(dir, "damaged"))[h.Damaged[0]] != damaged {
						t.Errorf("health: %+v", h)
					}
					check(t, s.Close())
				}
			})
		})
	}
}

func TestGapsTakeThePlaceOfADamagedFile(t *testing.T) {
	const nextDay = 24 * 3600
	lost := func(symbol market.Symbol, from, to int) []series.Entry {
		return []series.Entry{gap(symbol, from, to, market.Optional{}, market.GapStore)}
	}
	synctest.Test(t, func(t *testing.T) {
		dir, away := t.TempDir(), []series.Entry{gap(tcs, 5, nextDay+20, market.Optional{}, market.GapUnsubscribed)}
		record(t, dir, slices.Concat(bars(sbin, market.Second1, 0, blockRows), bars(tcs, market.Second1, 0, 5))...)
		record(t, dir, slices.Concat(lost(sbin, blockRows, nextDay), bars(sbin, market.Second1, nextDay, nextDay+10))...)
		record(t, dir, slices.Concat(bars(sbin, market.Second1, nextDay+10, nextDay+20), away)...)
		path := files(t, dir, "2-0000000002.parquet")[0]
		change(t, path, func(b []byte) []byte { b[strings.Index(string(b), "SBIN")] = 'X'; return b })
		want := slices.Concat(bars(sbin, market.Second1, 0, blockRows), lost(sbin, blockRows, nextDay+10), bars(sbin, market.Second1, nextDay+10, nextDay+20))

		var full atomic.Bool
		full.Store(true)
		s, r := openStore(t, dir, Options{Fault: func(op, _ string) error { return map[bool]error{true: syscall.ENOSPC}[full.Load() && op == "write"] }})
		for range 2 {
			began := time.Now()
			_, err := collect(r.Read(t.Context(), sbin, market.Second1, 0, Forever))
			if damage, ok := errors.AsType[*DamageError](err); !ok || damage.Path != path || time.Since(began) > 0 {
				t.Errorf("with no room for the gaps, a read ended after %v with %v", time.Since(began), err)
			}
		}
		full.Store(false)
		time.Sleep(2 * keepRetry)
		expect(t, readAll(t, r.Reader, sbin, market.Second1), want)
		if aside := files(t, filepath.Join(dir, "damaged"), ""); len(aside) != 1 {
			t.Errorf("set aside: %v", aside)
		}
		check(t, errors.Join(s.Close(), os.RemoveAll(filepath.Join(dir, "damaged"))))
		expect(t, inFiles(t, dir, seriesID{market.Second1, sbin}), want)
		expect(t, inFiles(t, dir, seriesID{market.Second1, tcs}), append(bars(tcs, market.Second1, 0, 5), away...))
	})
}

func TestFileThatTheSystemCannotReadIsNotDamaged(t *testing.T) {
	dir, want := t.TempDir(), bars(sbin, market.Second1, 0, 10)
	record(t, dir, want...)
	r, path := readOnly(t, dir, fyersLive), files(t, dir, ".parquet")[0]
	expect(t, readAll(t, r, sbin, market.Second1), want)
	check(t, errors.Join(os.Rename(path, path+".kept"), os.Mkdir(path, 0o700)))
	if _, err := collect(r.Read(t.Context(), sbin, market.Second1, 0, Forever)); !errors.Is(err, syscall.EISDIR) {
		t.Errorf("got %v", err)
	}
	check(t, errors.Join(os.Remove(path), os.Rename(path+".kept", path)))
	expect(t, readAll(t, r, sbin, market.Second1), want)
}

func TestTornLogLosesOnlyItsLastBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := crashed(t)
		change(t, files(t, dir, ".log")[0], func(b []byte) []byte { return b[:len(b)-1] })
		s, r := openStore(t, dir, Options{})
		defer s.Close()
		expect(t, readAll(t, r.Reader, sbin, market.Second1), bars(sbin, market.Second1, 0, 19))
		if mark, _ := r.State(sbin); mark.TradeID != 18 || s.Health().Damaged != nil {
			t.Errorf("mark %+v, health %+v", mark, s.Health())
		}
	})
}

func TestDamagedLogBeforeAnotherLeavesAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := crashed(t)
		s, r := openStore(t, dir, Options{Fault: func(op, _ string) error { return map[string]error{"rename": syscall.EIO}[op] }})
		appendSecond(r, 20)
		appendSecond(r, 500)
		if err := s.Close(); !errors.Is(err, syscall.EIO) {
			t.Errorf("Close returned %v", err)
		}
		change(t, files(t, dir, ".log")[0], func(b []byte) []byte { return make([]byte, len(b)) })
		expect(t, readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1), append(bars(sbin, market.Second1, 0, 10),
			gap(sbin, 10, 20, market.Optional{}, market.GapStore), bar(sbin, market.Second1, 20), bar(sbin, market.Second1, 500)))
	})
}

func TestParquetFilesAloneMakeAStore(t *testing.T) {
	dir := t.TempDir()
	record(t, dir, bars(sbin, market.Second1, 0, 10)...)
	check(t, os.RemoveAll(filepath.Join(dir, "journal")))
	record(t, dir, bars(sbin, market.Second1, 10, 20)...)
	expect(t, readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1), bars(sbin, market.Second1, 0, 20))
}
