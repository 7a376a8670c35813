package query_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// bars returns the bars of tf, all at one price, that hold the given times.
func bars(tf market.Timeframe, price int64, flags market.Flags, times ...string) (entries []series.Entry) {
	for _, text := range times {
		p := market.Int(price)
		b := market.Bar{Symbol: sbin, Timeframe: tf, Flags: flags, Open: p, High: p, Low: p, Close: p}
		b.Start, b.End = calendar.Default().For(sbin).Interval(tf, at(text))
		entries = append(entries, series.Entry{Bar: b})
	}
	return entries
}

func days(price int64, flags market.Flags, dates ...string) []series.Entry {
	for i := range dates {
		dates[i] += " 12:00"
	}
	return bars(market.Day1, price, flags, dates...)
}

// listed is a venue that has only the candles in its list.
type listed struct {
	*rig
	list []series.Entry
}

func (l listed) Candles(_ context.Context, _ market.Symbol, tf market.Timeframe, from, to market.Time) (entries []series.Entry, err error) {
	if tf == market.Second1 {
		return nil, feed.ErrNoCandles
	}
	l.calls.Add(1)
	for _, e := range l.list {
		if e.Timeframe == tf && from <= e.Start && e.Start < to && l.err == nil {
			entries = append(entries, e)
		}
	}
	return entries, l.err
}

// venueHas restarts the rig with a venue that has these candles.
func (r *rig) venueHas(candles ...[]series.Entry) {
	venue := listed{rig: r}
	for _, more := range candles {
		venue.list = append(venue.list, more...)
	}
	r.venue = venue
	r.restart()
}

func (r *rig) venueIsDown() {
	r.err = errors.New("down")
	r.venueHas()
}

func (r *rig) recorded(runs ...[]series.Entry) {
	for _, entries := range runs {
		r.store.Provider("fyers_live").Append(entries, nil, nil)
	}
}

func (r *rig) imported(runs ...[]series.Entry) {
	tx, err := store.BeginImport(r.dir, store.ImportProvider, store.Options{})
	if err != nil {
		r.Fatal(err)
	}
	for _, entries := range runs {
		err = errors.Join(err, tx.Append(r.Context(), entries))
	}
	_, _, commitErr := tx.Commit(r.Context())
	if err := errors.Join(err, commitErr, tx.Close()); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) cached(entries []series.Entry) {
	if err := r.store.Provider("fyers_candles").Put(r.Context(), entries); err != nil {
		r.Fatal(err)
	}
}

// expectCloses describes each bar by its start, its close and a star for backfill.
func (r *rig) expectCloses(want series.Recent, text string) {
	r.Helper()
	want.Symbol = sbin
	entries, short, err := r.Last(r.Context(), want)
	layout := "02 15:04"
	if want.Timeframe == market.Day1 {
		layout = "02"
	}
	var words []string
	for _, e := range entries {
		start := e.Start.UTC().In(calendar.IST()).Format(layout)
		switch {
		case e.IsGap():
			words = append(words, start+" gap")
		case e.Flags.Has(market.Backfill):
			words = append(words, fmt.Sprint(start, "=", e.Close, "*"))
		default:
			words = append(words, fmt.Sprint(start, "=", e.Close))
		}
	}
	if short {
		words = append(words, "short")
	}
	if errors.Is(err, query.ErrIncomplete) {
		words = append(words, "incomplete")
		err = nil
	}
	if got := strings.Join(words, ", "); got != text || err != nil {
		r.Errorf("got  %s, %v\nwant %s", got, err, text)
	}
}

func daily(n int) series.Recent { return series.Recent{Timeframe: market.Day1, Bars: n} }

// closingTrades are trades at the official close of each date.
func closingTrades(dates ...string) (entries []series.Entry) {
	for _, date := range dates {
		entries = append(entries, bars(market.Minute1, 1, market.OffSession, date+" 15:52")...)
	}
	return entries
}

func TestADayWithoutItsOfficialCloseTakesTheCandle(t *testing.T) {
	run(t, func(r *rig) {
		r.imported(days(1000, 0, "14", "15"), closingTrades("14"))
		r.recorded(days(1000, 0, "16", "17", "18"), closingTrades("16"))
		r.venueHas(days(1001, 0, "14", "15", "16", "17"), days(1000, 0, "18"))
		r.expectCloses(daily(5), "14=1000*, 15=1001*, 16=1000, 17=1001*, 18=1000")
	})
	run(t, func(r *rig) {
		r.recorded(days(1000, 0, "17", "18"), closingTrades("18"))
		r.venueIsDown()
		r.expectCloses(daily(1), "18=1000")
		r.expectCloses(daily(2), "17=1000, 18=1000, short, incomplete")
	})
}

func TestStoredBarsFromBeforeASplitGiveWayToCandles(t *testing.T) {
	run(t, func(r *rig) {
		r.imported(days(1000, 0, "15"), closingTrades("15"))
		r.recorded(days(1000, 0, "16", "17"), days(200, 0, "18"), closingTrades("16", "17", "18"))
		r.venueHas(days(200, 0, "14", "15", "16", "17", "18"))
		r.expectCloses(daily(2), "17=200*, 18=200")
		r.expectCloses(daily(5), "14=200*, 15=200*, 16=200*, 17=200*, 18=200")
	})
	run(t, func(r *rig) { // the venue has no candles of a second
		r.recorded(bars(market.Second1, 1000, 0, "18 15:29:58", "18 15:29:59"), bars(market.Second1, 200, 0, "21 09:15"))
		r.venueHas(days(200, 0, "18"))
		r.expectCloses(series.Recent{Timeframe: market.Second1, Bars: 3}, "21 09:15=200, short")
	})
}

func TestARealOpeningGapKeepsTheRecording(t *testing.T) {
	run(t, func(r *rig) {
		r.recorded(days(1000, 0, "17"), days(500, 0, "18"), closingTrades("17", "18"))
		r.venueHas(days(1000, 0, "17"), days(500, 0, "18"))
		r.expectCloses(daily(2), "17=1000, 18=500")
	})
}

func TestARecordingOfOnePieceCostsNoCall(t *testing.T) {
	run(t, func(r *rig) {
		r.recorded(days(1000, 0, "17"), days(1020, 0, "18"), closingTrades("17", "18"))
		r.venueIsDown()
		r.expectCloses(daily(2), "17=1000, 18=1020")
	})
}

func TestCachedCandlesAreCheckedAgainAfterAnHour(t *testing.T) {
	run(t, func(r *rig) {
		candles := days(1000, 0, "17", "18")
		r.venue = listed{rig: r, list: candles}
		r.restart()
		r.expectCloses(daily(2), "17=1000*, 18=1000*")
		copy(candles, days(200, 0, "17", "18"))
		time.Sleep(time.Hour)
		r.expectCloses(daily(2), "17=200*, 18=200*")
	})
}

func TestASplitVoidsTheCacheOfEveryTimeframeForGood(t *testing.T) {
	run(t, func(r *rig) {
		r.cached(days(1000, market.Backfill, "18"))
		r.cached(bars(market.Hour1, 1000, market.Backfill, "18 15:20"))
		r.venueHas(days(200, 0, "18"))
		r.expectCloses(daily(1), "18=200*")
		r.reopen()
		r.venueIsDown()
		r.expectCloses(series.Recent{Timeframe: market.Hour1, Bars: 5}, "short, incomplete")
	})
}

func TestBadCandlesInTheCacheAreNotServed(t *testing.T) {
	spoil := func(r *rig) {
		r.cached(days(1000, market.Backfill, "15"))
		r.cached(days(200, market.Backfill, "16", "18"))
		r.cached(days(0, market.Backfill, "17"))
	}
	run(t, func(r *rig) {
		spoil(r)
		r.venueIsDown()
		r.expectCloses(daily(4), "16=200*, 17 gap, 18=200*, short, incomplete")
	})
	run(t, func(r *rig) {
		spoil(r)
		refused := days(0, 0, "18")
		refused[0].Reason = market.GapUpstream
		r.venueHas(days(200, 0, "15", "16", "17"), refused)
		r.expectCloses(daily(3), "15=200*, 16=200*, 17=200*, 18 gap")
	})
}

func TestEveryStoredDayIsFoundOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.recorded(bars(market.Minute1, 100, 0, "01 15:27", "01 15:28", "01 15:29"))
		r.imported(bars(market.Minute1, 101, 0, "01 15:29", "03 09:15"), bars(market.Minute1, 101, market.Partial, "03 09:16"))
		r.venueIsDown()
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 3}, "01 15:29=100, 01 15:30 gap, 03 09:15=101*, 03 09:16=101*, short, incomplete")
	})
}

func TestSessionOnlyCountsSessionBars(t *testing.T) {
	run(t, func(r *rig) {
		r.recorded(bars(market.Minute1, 100, market.OffSession, "21 09:07"), bars(market.Minute1, 100, 0, "21 09:15", "21 09:16"))
		r.venueHas(bars(market.Minute1, 101, 0, "18 15:28", "18 15:29"))
		r.now = func() time.Time { return at("21 09:17:30").UTC() }
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 3}, "21 09:07=100, 21 09:15=100, 21 09:16=100")
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 3, SessionOnly: true}, "18 15:29=101*, 21 09:15=100, 21 09:16=100")
	})
	run(t, func(r *rig) { // a day is in session though its bar holds the pre-open
		r.recorded(days(100, market.OffSession, "17", "18", "19"), closingTrades("17", "18"))
		r.venueIsDown()
		r.expectCloses(series.Recent{Timeframe: market.Day1, Bars: 2, SessionOnly: true}, "17=100, 18=100")
	})
}

func TestASessionOnADayThoughtShut(t *testing.T) {
	run(t, func(r *rig) {
		r.venueHas(bars(market.Minute1, 100, 0, "18 15:29", "20 18:00", "20 18:01"))
		r.now = func() time.Time { return at("21 08:00").UTC() }
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 3, SessionOnly: true}, "18 15:29=100*, 20 18:00=100*, 20 18:01=100*")
	})
}

func TestAHolidayThatTheCalendarLacksIsSearchedPast(t *testing.T) {
	run(t, func(r *rig) {
		r.venueHas(bars(market.Minute1, 100, 0, "17 15:28", "17 15:29"))
		r.now = func() time.Time { return at("21 08:00").UTC() }
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 2}, "17 15:28=100*, 17 15:29=100*")
	})
}

func TestTheBreakBetweenTwoSessionsIsNoHole(t *testing.T) {
	file := filepath.Join(t.TempDir(), "calendar.toml")
	if err := os.WriteFile(file, []byte("[cash.days]\n2026-12-21 = \"09:15-10:00, 11:30-12:30\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	twoSessions, err := calendar.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	run(t, func(r *rig) {
		r.recorded(bars(market.Minute1, 100, 0, "21 11:30", "21 11:31"))
		r.venueHas(bars(market.Minute1, 101, 0, "21 09:58", "21 09:59"))
		r.hours = twoSessions
		r.expectCloses(series.Recent{Timeframe: market.Minute1, Bars: 4}, "21 09:58=101*, 21 09:59=101*, 21 11:30=100, 21 11:31=100")
	})
}
