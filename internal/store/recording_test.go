package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

var _ feed.Recording = (*Recording)(nil)

func india(venues ...string) feed.Info {
	return feed.Info{Name: "india", Venues: venues, Exchanges: []string{"NSE", "BSE"}}
}

func openIndia(t failer, dir string, opts Options) (*Store, *Recording) {
	t.Helper()
	s, err := Open(dir, opts)
	check(t, err)
	return s, s.Recording(india("north", "south"))
}

// feedSeconds appends some of SBIN's 1-second bars, with their mark.
func feedSeconds(rec *Recording, venue string, from, to int) {
	entries := bars(sbin, market.Second1, from, to)
	end := entries[len(entries)-1].End
	rec.Append(&feed.Batch{Venue: venue, At: end, Entries: entries, Marks: []series.Mark{{Symbol: sbin, Through: end}}})
}

func openAll(t failer, dir string) Merged {
	t.Helper()
	m, err := OpenAll(dir)
	check(t, err)
	return m
}

// killed returns a copy of dir, as kill -9 would leave it.
func killed(t *testing.T, dir string) string {
	synctest.Wait()
	left := t.TempDir()
	check(t, os.CopyFS(left, os.DirFS(dir)))
	return left
}

func storeLoss(from, to int) []series.Entry {
	return []series.Entry{gap(sbin, from, to, market.Optional{}, market.GapStore)}
}

// expectSeconds checks SBIN's series, and that no bounds change it.
func expectSeconds(t *testing.T, m Merged, want []series.Entry) {
	t.Helper()
	for cut := range len(want) {
		at := want[cut].End
		var got []series.Entry
		for _, s := range []span{{from: 0, to: at}, {from: at, to: Forever}} {
			entries, err := collect(m.Read(t.Context(), sbin, market.Second1, s.from, s.to))
			check(t, unlessDamage(err))
			got = append(got, entries...)
		}
		expect(t, got, want)
	}
}

func TestOneSeriesAcrossVenuesEvenWhenOneHasLeft(t *testing.T) {
	dir := t.TempDir()
	s, rec := openIndia(t, dir, Options{})
	feedSeconds(rec, "south", 0, 3)
	feedSeconds(rec, "north", 3, 6)
	feedSeconds(rec, "south", 6, 9)
	released := series.Mark{Symbol: sbin, Through: opening + 9000, Released: true}
	rec.Append(&feed.Batch{Venue: "north", Marks: []series.Mark{released}})
	expectSeconds(t, rec.Merged, bars(sbin, market.Second1, 0, 9))
	check(t, s.Close())
	expect(t, readAll(t, readOnly(t, dir, "north_live"), sbin, market.Second1), bars(sbin, market.Second1, 3, 6))

	s, err := Open(dir, Options{})
	check(t, err)
	rec = s.Recording(india("east"))
	if mark, ends := rec.State(sbin); mark != released || ends[market.Second1] != released.Through {
		t.Errorf("the series stands at %+v, %v", mark, ends)
	}
	feedSeconds(rec, "", 9, 12)
	check(t, s.Close())
	expectSeconds(t, openAll(t, dir), bars(sbin, market.Second1, 0, 12))
	providers, err := FindProviders(dir)
	if err != nil || !slices.Equal(providers, []string{"east_live", "north_live", "south_live"}) {
		t.Errorf("found %v, %v", providers, err)
	}
}

func TestKillJustAfterASwitchLosesNothingSilently(t *testing.T) {
	for name, diskFails := range map[string]bool{"sound disk": false, "the first venue's log fails": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var failing atomic.Bool
				dir := t.TempDir()
				s, rec := openIndia(t, dir, Options{Fault: func(_, path string) error {
					if failing.Load() && strings.Contains(path, "north") {
						return errors.New("no space")
					}
					return nil
				}})
				feedSeconds(rec, "north", 0, 3)
				time.Sleep(time.Second)
				failing.Store(diskFails)
				feedSeconds(rec, "north", 3, 5)
				feedSeconds(rec, "south", 5, 8)
				rec.Append(&feed.Batch{Venue: "south", Entries: bars(sbin, market.Minute1, 0, 1)})
				left := killed(t, dir)
				failing.Store(false)
				check(t, s.Close())

				want := bars(sbin, market.Second1, 0, 8)
				if diskFails {
					want = slices.Concat(want[:3], storeLoss(3, 5), want[5:])
				}
				for range 3 {
					expectSeconds(t, openAll(t, left), want)
					record(t, left)
				}
			})
		})
	}
}

func TestDamageLeavesGapsAroundAnotherVenuesBars(t *testing.T) {
	dir := t.TempDir()
	s, rec := openIndia(t, dir, Options{})
	feedSeconds(rec, "north", 0, 3)
	feedSeconds(rec, "south", 3, 6)
	feedSeconds(rec, "north", 6, 9)
	feedSeconds(rec, "south", 9, 12)
	check(t, s.Close())
	check(t, os.Truncate(files(t, filepath.Join(dir, "bars/provider=north_live"), ".parquet")[0], 100))

	want := slices.Concat(storeLoss(0, 3), bars(sbin, market.Second1, 3, 6), storeLoss(6, 9), bars(sbin, market.Second1, 9, 12))
	expectSeconds(t, openAll(t, dir), want)
	if _, err := collect(openAll(t, dir).Read(t.Context(), sbin, market.Second1, 0, Forever)); err == nil {
		t.Error("the damage was not reported")
	}
	s, rec = openIndia(t, dir, Options{})
	expectSeconds(t, rec.Merged, want)
	check(t, s.Close())
}

func TestSettingAsideTheFutureLeavesOtherMarketsAlone(t *testing.T) {
	dir := t.TempDir()
	s, rec := openIndia(t, dir, Options{})
	s.Provider(geminiLive).Append(bars(btc, market.Second1, 0, 9), nil, nil)
	feedSeconds(rec, "north", 0, 6)
	feedSeconds(rec, "south", 6, 9)
	check(t, rec.SetAsideAfter(t.Context(), opening+3000))
	check(t, s.Close())
	expectSeconds(t, openAll(t, dir), bars(sbin, market.Second1, 0, 3))
	expect(t, readAll(t, readOnly(t, dir, geminiLive), btc, market.Second1), bars(btc, market.Second1, 0, 9))
}

func TestOnlyALogFromBeforeTheBootIsAPowerCut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, rec := openIndia(t, dir, Options{})
		defer s.Close()
		feedSeconds(rec, "south", 0, 5)
		check(t, s.Provider("south_live").flush())
		for written, want := range map[time.Time]market.Time{bootTime().Add(time.Minute): 0, bootTime().Add(-time.Minute): opening + 5000} {
			left := killed(t, dir)
			check(t, os.Chtimes(files(t, left, ".log")[0], written, written))
			s, rec := openIndia(t, left, Options{})
			if got := rec.PowerCut(); got != want {
				t.Errorf("a log of %v gives a power cut at %v, want %v", written, got, want)
			}
			check(t, s.Close())
		}
	})
}
