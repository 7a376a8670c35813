package query_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

func minutes(after, until market.Time) query.Period {
	return query.Period{Symbol: sbin, Timeframe: market.Minute1, After: after, Until: until}
}

func (r *rig) expectFetched(from, to, want string, calls int32, wantErr error) {
	r.Helper()
	var entries []series.Entry
	var last error
	for e, err := range r.Fetch(r.Context(), minutes(at(from), at(to))) {
		last = err
		if err == nil {
			entries = append(entries, e)
		}
	}
	if got := r.describe(entries); got != want || !errors.Is(last, wantErr) || r.calls.Load() != calls {
		r.Errorf("got  %s after %d calls, %v\nwant %s after %d", got, r.calls.Load(), last, want, calls)
	}
}

func TestFetchFillsWhatWasNotSeenWhole(t *testing.T) {
	prepare := func(r *rig) {
		r.importBars("16 09:15", "16 15:30", 0)
		r.record("18 11:00", "18 11:20", 0)
		r.record("18 11:20", "18 11:21", market.Partial)
		r.gap("18 11:20:40", "21 10:00")
		r.record("21 10:00", "21 10:30", 0)
		r.record("21 10:40", "21 11:00", 0)
	}
	run(t, func(r *rig) {
		prepare(r)
		r.expectFetched("21 10:00", "21 11:00", "21 10:00 x50", 0, nil)
		r.expectFetched("16 00:00", "17 00:00", "16 09:15 x375", 0, nil)
		r.expectFetched("18 12:00", "18 13:00", "18 12:00 x60 backfill", 1, nil)
		r.expectFetched("18 11:00", "25 00:00", "18 11:00 x20, 18 11:20 x295 backfill, 21 10:00 x50, 21 11:00 x32 backfill", 2, nil)
		r.expectFetched("15 00:00", "18 00:00", "15 09:15 x375 backfill, 16 09:15 x375, 17 09:15 x375 backfill", 3, nil)
	})
	run(t, func(r *rig) {
		prepare(r)
		r.err = errors.New("down")
		r.expectFetched("18 11:00", "25 00:00",
			"18 11:00 x20, 18 11:20 x1 partial, 18 11:20 x1 restart, 21 10:00 x50, 21 11:00 x1 unsubscribed", 1, query.ErrIncomplete)
	})
}

func TestFetchFillsTheDaysOnWhichTheRecordingBeginsAndEnds(t *testing.T) {
	run(t, func(r *rig) {
		r.importBars("16 09:15", "16 15:30", 0)
		r.record("17 11:00", "17 12:00", 0)
		r.importBars("18 09:15", "18 15:30", 0)
		r.expectFetched("17 10:00", "17 10:30", "17 10:00 x30 backfill", 1, nil)
		r.expectFetched("16 00:00", "19 00:00", "16 09:15 x375, 17 09:15 x105 backfill, 17 11:00 x60, 17 12:00 x210 backfill, 18 09:15 x375", 2, nil)
	})
}

func TestFetchFillsTheDayOfASymbolThatHasNoEntryYet(t *testing.T) {
	run(t, func(r *rig) {
		r.store.Provider("fyers_live").Append(nil, []series.Mark{{Symbol: sbin, Through: at("21 11:32:29")}}, nil)
		r.expectFetched("21 00:00", "22 00:00", "21 09:15 x137 backfill", 1, nil)
	})
}

func TestFetchGivesStoredDaysBeforeItNeedsTheVenue(t *testing.T) {
	run(t, func(r *rig) {
		for _, day := range []string{"07", "08", "09", "10", "11", "14", "15", "17"} {
			r.importBars(day+" 09:15", day+" 15:30", 0)
		}
		for range r.Fetch(r.Context(), minutes(at("07 00:00"), at("18 00:00"))) {
			break
		}
		if r.calls.Load() != 0 {
			t.Error("the first bar waited for the whole page")
		}
		r.expectFetched("07 00:00", "18 00:00", "07 09:15 x2625, 16 09:15 x375 backfill, 17 09:15 x375", 1, nil)
	})
}

func TestFetchTellsQuietMinutesFromThoseThatTheVenueLacks(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t >= at("17 15:00") && t != at("18 09:15") }
		r.expectFetched("18 00:00", "19 00:00", "18 09:16 x374 backfill", 1, nil)
		r.expectFetched("17 00:00", "18 00:00", "17 00:00 x1 unsubscribed, 17 15:00 x30 backfill", 2, nil)
	})
}

func TestALongSpanComesInPagesWithEveryMinuteOnce(t *testing.T) {
	run(t, func(r *rig) {
		p := minutes(at("01 00:00").Add(-60*24*time.Hour), at("19 00:00"))
		schedule := calendar.Default().For(sbin)
		next := p.After
		for e, err := range r.Fetch(r.Context(), p) {
			if err != nil || e.IsGap() || e.Start != schedule.NextOpen(next) {
				t.Fatalf("after %v came %+v, %v", next.UTC(), e, err)
			}
			next = e.End
		}
		if next != at("18 15:30") || r.calls.Load() != 2 {
			t.Errorf("ended at %v after %d calls", next.UTC(), r.calls.Load())
		}
	})
}

// fetchCloses returns how many bars in a row had each close, with a star for backfill, and the gaps.
func (r *rig) fetchCloses(p query.Period) (text string, flaw error) {
	var words []string
	var counts []int
	for e, err := range r.Fetch(r.Context(), p) {
		if err != nil {
			flaw = err
			continue
		}
		word := cmp.Or(string(e.Reason), e.Close.String())
		if e.Flags.Has(market.Backfill) {
			word += "*"
		}
		if len(words) == 0 || words[len(words)-1] != word {
			words = append(words, word)
			counts = append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	for i := range words {
		words[i] += fmt.Sprint(" x", counts[i])
	}
	return strings.Join(words, ", "), flaw
}

// hourly returns the hours of trading in a span, all at one price.
func hourly(price int64, from, to market.Time) (entries []series.Entry) {
	schedule := calendar.Default().For(sbin)
	p := market.Int(price)
	for t := schedule.NextOpen(from); t < to; {
		b := market.Bar{Symbol: sbin, Timeframe: market.Hour1, Open: p, High: p, Low: p, Close: p}
		b.Start, b.End = schedule.Interval(b.Timeframe, t)
		entries = append(entries, series.Entry{Bar: b})
		t = schedule.NextOpen(b.End)
	}
	return entries
}

// A share that traded at 1000 has been split in five on the 18th, so all the venue's candles are at 200.
func TestARangeKeepsOneScaleAcrossASplit(t *testing.T) {
	daysBefore := func(days int) market.Time { return at("18 00:00").Add(-time.Duration(days) * 24 * time.Hour) }
	count := func(from, to market.Time) int { return len(hourly(1, from, to)) }
	split := at("18 00:00")
	for _, c := range []struct {
		name     string
		from     market.Time
		recorded []series.Entry
		want     string
		err      error
	}{
		{
			name: "candles come first", from: at("15 00:00"),
			recorded: hourly(1000, at("16 00:00"), split), want: "200* x21, 200 x7",
		},
		{
			name: "candles come first, for pages", from: daysBefore(130),
			recorded: hourly(1000, daysBefore(75), split), want: fmt.Sprintf("200* x%d, 200 x7", count(daysBefore(130), split)),
		},
		{
			name: "stored bars come first", from: daysBefore(70),
			recorded: slices.Concat(hourly(1000, daysBefore(70), at("16 00:00")), hourly(1000, at("17 00:00"), split)),
			want:     fmt.Sprintf("1000 x%d, unsubscribed x1, 1000 x7, 200 x7", count(daysBefore(70), at("16 00:00"))),
		},
		{
			name: "candles have been sent between stored bars", from: daysBefore(130),
			recorded: slices.Concat(hourly(1000, daysBefore(130), daysBefore(75)), hourly(1000, daysBefore(20), split)),
			err:      query.ErrTwoScales,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			run(t, func(r *rig) {
				r.recorded(c.recorded, hourly(200, split, at("19 00:00")))
				r.venueHas(hourly(200, daysBefore(140), at("19 00:00")))
				got, err := r.fetchCloses(query.Period{Symbol: sbin, Timeframe: market.Hour1, After: c.from, Until: at("19 00:00")})
				if !errors.Is(err, c.err) || err == nil && got != c.want {
					r.Errorf("got %s, %v\nwant %s, %v", got, err, c.want, c.err)
				}
			})
		})
	}
}

func TestAGapOverSeveralPagesIsFilledInEach(t *testing.T) {
	run(t, func(r *rig) {
		first, last := at("18 00:00").Add(-128*24*time.Hour), at("18 00:00")
		before := hourly(100, first, first.Add(24*time.Hour))
		gap := market.Gap{Symbol: sbin, Timeframe: market.Hour1, Start: before[6].End, End: at("18 09:15"), Reason: market.GapRestart}
		r.recorded(before, []series.Entry{series.OfGap(gap)}, hourly(100, last, at("19 00:00")))
		p := query.Period{Symbol: sbin, Timeframe: market.Hour1, After: first, Until: at("19 00:00")}

		r.venueHas(hourly(100, first, p.Until))
		want := fmt.Sprintf("100 x7, 100* x%d, 100 x7", len(hourly(100, gap.Start, last)))
		if got, err := r.fetchCloses(p); got != want || err != nil || r.calls.Load() != 3 {
			t.Errorf("got %s, %v after %d calls\nwant %s", got, err, r.calls.Load(), want)
		}
	})
}

func TestFlatBarsThatAGapTookBackAreLeftOut(t *testing.T) {
	run(t, func(r *rig) {
		r.record("18 10:00", "18 10:02", 0)
		r.record("18 10:02", "18 10:06", market.Flat)
		r.gap("18 10:03", "18 10:07")
		r.record("18 10:07", "18 10:08", market.Flat)
		r.venueIsDown()
		r.expectFetched("18 10:00", "18 10:08", "18 10:00 x2, 18 10:02 x1 flat, 18 10:03 x1 restart, 18 10:07 x1 flat", 1, query.ErrIncomplete)
		r.expectFetched("18 10:00", "18 10:05", "18 10:00 x2, 18 10:02 x1 flat, 18 10:03 x1 restart", 2, query.ErrIncomplete)
	})
}

// offline returns what a replay would be sent as of a time.
func (r *rig) offline(want series.Recent) []series.Entry {
	r.reopen()
	providers, err := store.OpenAll(r.dir)
	if err != nil {
		r.Fatal(err)
	}
	entries, _, err := query.Offline(providers, calendar.Default().For, quiet).Last(r.Context(), want)
	if err != nil {
		r.Fatal(err)
	}
	return entries
}

func TestOfflineAWarmUpIsWhatItWasLive(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t != at("21 11:25") && t != at("21 11:26") }
		want := series.Recent{Symbol: sbin, Timeframe: market.Minute1, Bars: 200}
		live, _, err := r.Last(r.Context(), want)
		want.Until = market.TimeOf(time.Now())

		time.Sleep(2 * time.Hour) // and a later warm-up caches what must not be shown
		r.record("21 11:32", "21 11:40", 0)
		r.expect(3, "21 13:29 x3 backfill", 2)
		if replayed := r.offline(want); len(live) != 200 || !slices.Equal(replayed, live) || err != nil {
			t.Errorf("live %s, %v\nreplayed %s", r.describe(live), err, r.describe(replayed))
		}
	})
}

func TestOfflineCandlesFromAfterASplitAreNotUsedBeforeIt(t *testing.T) {
	run(t, func(r *rig) {
		r.recorded(days(1000, 0, "16", "17"), closingTrades("16", "17"))
		r.cached(days(200, market.Backfill, "14", "15", "16", "17"))
		got := r.offline(series.Recent{Symbol: sbin, Timeframe: market.Day1, Bars: 3, Until: at("17 00:00")})
		if len(got) != 1 || got[0].Close != market.Int(1000) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnImportsQuietMinutesAreNoGap(t *testing.T) {
	run(t, func(r *rig) {
		r.imported(bars(market.Minute1, 100, 0, "18 10:00", "18 10:05", "18 10:20"))
		got := r.offline(series.Recent{Symbol: sbin, Timeframe: market.Minute1, Bars: 2, Until: at("18 10:10")})
		if text := r.describe(got); text != "18 10:00 x2 backfill" {
			t.Errorf("got %s", text)
		}
	})
}
