package store

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	nextYear = 365 * 86_400 // in seconds
	infy     = market.Symbol("NSE.INFY-EQ")
)

// poisoning is a recording in which sbin leaps five minutes and then a year, which
// closes its open minute early, and infy is in the future from its first bar.
// Nothing is wrong with tcs.
type poisoning struct {
	cutoff            market.Time
	sound, impossible []series.Entry
	soundMark         series.Mark
}

func newPoisoning() poisoning {
	return poisoning{
		cutoff: opening + 100_000,
		sound:  slices.Concat(bars(sbin, market.Second1, 0, 70), bars(tcs, market.Second1, 0, 80), bars(sbin, market.Minute1, 0, 1)),
		impossible: slices.Concat(
			bars(infy, market.Second1, nextYear, nextYear+3), bars(sbin, market.Second1, 300, 305),
			[]series.Entry{gap(sbin, 70, nextYear, market.Optional{}, market.GapRestart)}, bars(sbin, market.Second1, nextYear, nextYear+5),
			bars(sbin, market.Minute1, 1, 2), bars(sbin, market.Day1, 365, 366)),
		soundMark: series.Mark{Symbol: tcs, Through: opening + 80_000, Total: market.Some(market.Int(5)), Day: opening, TradeID: 9},
	}
}

// open returns a store that has the poisoning partly in files and partly in its log.
func (p poisoning) open(t *testing.T, dir string, opts Options) (*Store, *Recorder) {
	opts.Quotes = true
	record(t, dir, slices.Concat(p.sound, p.impossible[:10])...)
	s, r := openStore(t, dir, opts)
	wild := series.Mark{Symbol: sbin, Through: opening + 365*day, Total: market.Some(market.Int(7)), Day: opening + 365*day, TradeID: 8}
	r.Append(p.impossible[10:], []series.Mark{wild, p.soundMark}, nil)
	for _, at := range []market.Time{opening, p.cutoff + 1, wild.Through} {
		r.append("", &feed.Batch{At: at, Quotes: []market.Quote{{Symbol: sbin, Time: at}}})
	}
	time.Sleep(time.Second)
	return s, r
}

func (p poisoning) expectHealed(t *testing.T, dir string, r *Reader) {
	t.Helper()
	got := slices.Concat(readAll(t, r, sbin, market.Second1), readAll(t, r, tcs, market.Second1), readAll(t, r, sbin, market.Minute1))
	expect(t, got, p.sound)
	mark, ends := r.State(sbin)
	wantEnds := series.Ends{market.Second1: opening + 70_000, market.Minute1: opening + 60_000}
	if mark != (series.Mark{Symbol: sbin, Through: opening + 70_000}) || ends != wantEnds {
		t.Errorf("mark %+v, ends %v", mark, ends)
	}
	if mark, _ := r.State(tcs); mark != p.soundMark {
		t.Errorf("the sound mark became %+v", mark)
	}
	if from, to := r.Span(sbin); from != opening || to != opening+70_000 || !slices.Equal(r.Symbols(), []market.Symbol{sbin, tcs}) {
		t.Errorf("span %v to %v, symbols %v", from, to, r.Symbols())
	}

	aside := map[series.Entry]bool{}
	paths, _ := filepath.Glob(filepath.Join(dir, "damaged", "*future-bars*"))
	for _, path := range paths {
		file, err := openParquet(path, entrySchema)
		check(t, err)
		entries, err := file.readBlock(0, nil)
		check(t, err)
		for _, e := range entries {
			aside[e] = true
		}
	}
	if len(aside) != len(p.impossible) || slices.ContainsFunc(p.impossible, func(e series.Entry) bool { return !aside[e] }) {
		t.Errorf("%d of %d rows are set aside", len(aside), len(p.impossible))
	}
	if got := quoteTimes(t, filepath.Join(dir, "quotes/*/*/*")); !slices.Equal(got, []market.Time{opening}) {
		t.Errorf("quotes kept: %v", got)
	}
	if got := slices.Compact(quoteTimes(t, filepath.Join(dir, "damaged/*future-quotes*"))); !slices.Equal(got, []market.Time{p.cutoff + 1, opening + 365*day}) {
		t.Errorf("quotes set aside: %v", got)
	}
}

func quoteTimes(t *testing.T, pattern string) (times []market.Time) {
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if filepath.Base(path) == quoteTypesName {
			continue
		}
		file, err := openEvents(path)
		check(t, err)
		for e, err := range interleaveEvents(t.Context(), file) {
			check(t, err)
			times = append(times, e.quote().Time)
		}
	}
	slices.Sort(times)
	return times
}

func TestImpossibleRowsAreSetAsideAndRecordingGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, p := t.TempDir(), newPoisoning()
		s, r := p.open(t, dir, Options{})
		beside := readOnly(t, dir, fyersLive)
		readAll(t, beside, sbin, market.Second1) // which remembers the footers

		check(t, r.SetAsideAfter(t.Context(), p.cutoff))
		p.expectHealed(t, dir, r.Reader)
		p.expectHealed(t, dir, readOnly(t, dir, fyersLive))
		expect(t, readAll(t, beside, tcs, market.Second1), bars(tcs, market.Second1, 0, 80))

		r.Append(bars(sbin, market.Second1, 70, 90), nil, nil)
		expect(t, readAll(t, r.Reader, sbin, market.Second1), bars(sbin, market.Second1, 0, 90))
		check(t, s.Close())
		expect(t, inFiles(t, dir, seriesID{Symbol: sbin}), bars(sbin, market.Second1, 0, 90))

		s, r = openStore(t, dir, Options{})
		defer s.Close()
		time.Sleep(time.Minute)
		if h := s.Health(); !slices.Equal(h.Damaged, files(t, filepath.Join(dir, "damaged"), "")) || len(h.Damaged) != 2 {
			t.Errorf("health: %+v", h)
		}
		before := contents(t, dir)
		check(t, r.SetAsideAfter(t.Context(), opening+120_000))
		if !maps.Equal(before, contents(t, dir)) {
			t.Error("a sound store was changed")
		}
	})
}

func TestSettingAsideIsFinishedAfterACrashAtAnyStep(t *testing.T) {
	for step, crashed := int64(1), true; crashed; step++ {
		synctest.Test(t, func(t *testing.T) {
			dir, left, p := t.TempDir(), t.TempDir(), newPoisoning()
			var healing atomic.Bool
			var ops atomic.Int64
			s, r := p.open(t, dir, Options{Fault: func(op, _ string) error {
				if healing.Load() && op != "sync" && ops.Add(1) >= step {
					return syscall.EIO
				}
				return nil
			}})
			healing.Store(true)
			crashed = r.SetAsideAfter(t.Context(), p.cutoff) != nil
			synctest.Wait()
			check(t, os.CopyFS(left, os.DirFS(dir)))
			_ = s.Close() // the disk is still failing

			s, r = openStore(t, left, Options{})
			defer s.Close()
			check(t, r.SetAsideAfter(t.Context(), p.cutoff))
			p.expectHealed(t, left, r.Reader)
		})
	}
}

func TestRowsInTheFutureDoNotAgeTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, p := t.TempDir(), newPoisoning()
		record(t, dir, bar(tcs, market.Second1, -nextYear))
		s, r := p.open(t, dir, Options{Retention: 24 * time.Hour, Now: p.cutoff.UTC})
		defer s.Close()
		time.Sleep(2 * sealAge)
		check(t, r.SetAsideAfter(t.Context(), p.cutoff))
		time.Sleep(2 * sealAge)
		p.expectHealed(t, dir, r.Reader)
	})
}
