package query_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const sbin market.Symbol = "NSE.SBIN-EQ"

// at takes a day of December 2026 and a time in India. The 21st is a Monday.
func at(text string) market.Time {
	t, err := time.ParseInLocation("2006-01-02 15:04:05", "2026-12-"+(text + ":00")[:11], calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(t)
}

func minute(start market.Time, flags market.Flags) market.Bar {
	one := market.Int(1)
	return market.Bar{Symbol: sbin, Timeframe: market.Minute1, Flags: flags, Start: start, End: start.Add(time.Minute), Open: one, High: one, Low: one, Close: one}
}

type charts interface {
	Candles(ctx context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error)
}

// oneVenue is the market of a rig.
type oneVenue struct{ *rig }

func (oneVenue) Info() feed.Info                { return feed.Info{Venues: []string{"fyers"}} }
func (oneVenue) Stats() []feed.Stats            { return nil }
func (m oneVenue) Calendar() *calendar.Calendar { return m.hours }
func (m oneVenue) Now() time.Time               { return m.now() }

func (m oneVenue) Candles(ctx context.Context, _ string, symbol market.Symbol, tf market.Timeframe, from, to market.Time) ([]series.Entry, error) {
	return m.venue.Candles(ctx, symbol, tf, from, to)
}

var quiet = slog.New(slog.DiscardHandler)

// rig is a Service at 11:32:30 on Monday, and its venue, which takes a second to answer.
type rig struct {
	*testing.T
	*query.Service
	dir    string
	store  *store.Store
	venue  charts // the rig itself, unless a test has another
	now    func() time.Time
	hours  *calendar.Calendar
	calls  atomic.Int32
	err    error
	traded func(market.Time) bool

	retention time.Duration
}

func run(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(at("21 11:32:30").UTC()))
		r := &rig{T: t, dir: t.TempDir(), now: time.Now, hours: calendar.Default(), traded: func(market.Time) bool { return true }}
		r.venue = r
		r.open()
		defer func() { _ = r.store.Close() }()
		test(r)
	})
}

func (r *rig) open() {
	var err error
	r.store, err = store.Open(r.dir, store.Options{Retention: r.retention})
	if err != nil {
		r.Fatal(err)
	}
	r.restart()
}

func (r *rig) reopen() {
	if err := r.store.Close(); err != nil {
		r.Fatal(err)
	}
	r.open()
}

func (r *rig) restart() {
	r.Service = query.New(r.Context(), r.store, oneVenue{rig: r}, quiet)
}

func (r *rig) Candles(_ context.Context, _ market.Symbol, _ market.Timeframe, from, to market.Time) (bars []series.Entry, err error) {
	r.calls.Add(1)
	time.Sleep(time.Second)
	schedule := calendar.Default().For(sbin)
	for t := from; t < to && r.err == nil; t = t.Add(time.Minute) {
		if schedule.InSession(t) && r.traded(t) {
			bars = append(bars, series.Entry{Bar: minute(t, 0)})
		}
	}
	return bars, r.err
}

func (r *rig) record(from, to string, flags market.Flags) {
	for t := at(from); t < at(to); t = t.Add(time.Minute) {
		r.store.Provider("fyers_live").Append([]series.Entry{{Bar: minute(t, flags)}}, nil, nil)
	}
}

func (r *rig) importBars(from, to string, flags market.Flags) {
	var entries []series.Entry
	for t := at(from); t < at(to); t = t.Add(time.Minute) {
		entries = append(entries, series.Entry{Bar: minute(t, flags)})
	}
	r.imported(entries)
}

func (r *rig) gap(from, to string) {
	gap := market.Gap{Symbol: sbin, Timeframe: market.Minute1, Start: at(from), End: at(to), Reason: market.GapRestart}
	r.store.Provider("fyers_live").Append([]series.Entry{series.OfGap(gap)}, nil, nil)
}

func (r *rig) expect(n int, want string, calls int32) {
	r.Helper()
	entries, short, err := r.Last(r.Context(), series.Recent{Symbol: sbin, Timeframe: market.Minute1, Bars: n})
	got := r.describe(entries)
	if short {
		got += ", short"
	}
	if errors.Is(err, query.ErrIncomplete) {
		got += ", incomplete"
		err = nil
	}
	if got != want || err != nil || r.calls.Load() != calls {
		r.Errorf("got  %s after %d calls, %v\nwant %s after %d", got, r.calls.Load(), err, want, calls)
	}
}

// describe gives entries as runs of one kind, each with its first start.
func (r *rig) describe(entries []series.Entry) string {
	r.Helper()
	kind := func(e series.Entry) string { return strings.TrimSpace(e.Flags.String() + " " + string(e.Reason)) }
	var runs []string
	for i, first := 0, 0; i < len(entries); i++ {
		if i > 0 && entries[i].End <= entries[i-1].End {
			r.Errorf("entry %d goes back", i)
		}
		if i+1 == len(entries) || kind(entries[i+1]) != kind(entries[i]) {
			start := entries[first].Start.UTC().In(calendar.IST()).Format("02 15:04")
			runs = append(runs, strings.TrimSpace(fmt.Sprintf("%s x%d %s", start, i+1-first, kind(entries[i]))))
			first = i + 1
		}
	}
	return strings.Join(runs, ", ")
}

func TestReachesBackOverTheWeekendAndCaches(t *testing.T) {
	run(t, func(r *rig) {
		r.record("21 09:15", "21 11:32", 0)
		r.expect(137, "21 09:15 x137", 0)
		const want = "18 14:27 x63 backfill, 21 09:15 x137"
		r.expect(200, want, 1)
		r.expect(200, want, 1)
		r.restart()
		r.expect(200, want, 2) // the cache is checked
		r.restart()
		r.err = errors.New("down")
		r.expect(200, want+", short, incomplete", 3)
	})
}

func TestImportedBarsSpareTheVenue(t *testing.T) {
	run(t, func(r *rig) {
		r.err = errors.New("down")
		r.record("21 11:22", "21 11:32", 0)
		r.importBars("21 10:00", "21 11:10", 0)
		r.importBars("21 11:10", "21 11:11", market.Partial)
		r.expect(20, "21 11:01 x9 backfill, 21 11:10 x1 partial|backfill, 21 11:11 x1 unsubscribed, 21 11:22 x10, short, incomplete", 1)
	})
	run(t, func(r *rig) {
		r.importBars("21 11:00", "21 11:20", 0)
		r.record("21 11:22", "21 11:32", 0)
		r.expect(5, "21 11:27 x5", 0)
		r.importBars("21 11:20", "21 11:30", 0)
		r.expect(15, "21 11:17 x5 backfill, 21 11:22 x10", 0)
	})
}

func TestNeverTheCandleStillForming(t *testing.T) {
	run(t, func(r *rig) { r.expect(2, "21 11:30 x2 backfill", 1) })
}

func TestTheMinuteThatJustEndedIsNotSkipped(t *testing.T) {
	run(t, func(r *rig) {
		time.Sleep(30500 * time.Millisecond)
		r.expect(2, "21 11:31 x2 backfill", 1)
	})
}

func TestCandlesStandInForGapsAndPartialBars(t *testing.T) {
	for _, c := range []struct {
		err  error
		want string
	}{
		{nil, "21 11:12 x8, 21 11:20 x6 backfill, 21 11:26 x6"},
		{feed.ErrNoCandles, "21 11:08 x12, 21 11:20 x1 partial, 21 11:20 x1 restart, 21 11:25 x1 partial, 21 11:26 x6"},
		{errors.New("down"), "21 11:08 x12, 21 11:20 x1 partial, 21 11:20 x1 restart, 21 11:25 x1 partial, 21 11:26 x6, short, incomplete"},
	} {
		run(t, func(r *rig) {
			r.err = c.err
			r.record("21 11:00", "21 11:20", 0)
			r.record("21 11:20", "21 11:21", market.Partial)
			r.gap("21 11:20:40", "21 11:25:10")
			r.record("21 11:25", "21 11:26", market.Partial)
			r.record("21 11:26", "21 11:32", 0)
			r.expect(20, c.want, 1)
		})
	}
}

func TestOvernightGapGoesAndItsUnclosedEndStays(t *testing.T) {
	run(t, func(r *rig) {
		r.record("18 15:00", "18 15:30", 0)
		r.gap("18 15:30", "21 11:32:20")
		r.expect(150, "18 15:17 x13, 21 09:15 x137 backfill, 21 11:32 x1 restart", 1)
	})
}

func TestQuietMinutesThatWereWatchedCostNoCall(t *testing.T) {
	run(t, func(r *rig) {
		r.record("21 11:00", "21 11:03", 0)
		r.record("21 11:30", "21 11:32", 0)
		r.expect(5, "21 11:00 x5", 0)
	})
}

func TestThinContractIsSearchedFurtherBackOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t%300_000 == 0 }
		r.expect(10, "21 10:45 x10 backfill", 2)
		r.expect(10, "21 10:45 x10 backfill", 2)
	})
}

// A venue keeps only so many candles, and is silent about older ones.
func TestWhatTheVenueNoLongerHasStaysAGap(t *testing.T) {
	run(t, func(r *rig) {
		r.expect(10, "21 11:22 x10 backfill", 1)
		time.Sleep(30 * time.Minute)
		r.traded = func(t market.Time) bool { return t >= at("21 11:52") }
		r.expect(20, "21 11:22 x10 backfill, 21 11:32 x1 unsubscribed, 21 11:52 x10 backfill", 2)
	})
}

func TestQuietMinutesBetweenCachedCandlesAreNoGap(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t != at("21 11:25") }
		r.expect(10, "21 11:21 x10 backfill", 1)
		r.restart()
		r.expect(10, "21 11:21 x10 backfill", 2)
	})
}

func TestCandlesThatTheRetentionDeletedAreFetchedAgain(t *testing.T) {
	run(t, func(r *rig) {
		const want = "18 14:27 x200 backfill"
		r.retention = 24 * time.Hour
		r.reopen()
		r.expect(200, want, 1)
		later := time.Now()
		time.Sleep(30 * time.Minute) // for the cache to be sealed, and swept at the next seal
		r.store.Provider("fyers_candles").Append([]series.Entry{{Bar: market.Bar{Symbol: "NSE.OTHER-EQ", End: at("21 11:00")}}}, nil, nil)
		time.Sleep(30 * time.Minute)
		r.now = func() time.Time { return later }
		r.expect(200, want, 2)
	})
}

func TestNewListingIsShort(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t >= at("21 11:00") }
		r.expect(100, "21 11:00 x32 backfill, short", 2)
	})
}

func TestTenRequestsCostOneCallThoughTheFirstLeaves(t *testing.T) {
	run(t, func(r *rig) {
		var callers sync.WaitGroup
		ctx, leave := context.WithCancel(r.Context())
		callers.Go(func() { _, _, _ = r.Last(ctx, series.Recent{Symbol: sbin, Timeframe: market.Minute1, Bars: 50}) })
		synctest.Wait()
		for range 9 {
			callers.Go(func() { r.expect(50, "21 10:42 x50 backfill", 1) })
		}
		synctest.Wait()
		leave()
		callers.Wait()
	})
}
