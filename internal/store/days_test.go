package store

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	dayMinutes     = 24 * 60
	sessionMinutes = sessionSeconds / 60
	northDownload  = "north_download"
)

// onDay returns the first minutes of a day, counted from Wednesday the 23rd.
// Friday the 25th is a holiday.
func onDay(n, minutes int) []series.Entry {
	return bars(sbin, market.Minute1, n*dayMinutes, n*dayMinutes+minutes)
}

func backfilled(entries []series.Entry) []series.Entry {
	for i := range entries {
		entries[i].Flags |= market.Backfill
	}
	return entries
}

func minutesGap(from, to int, reason market.GapReason) []series.Entry {
	e := gap(sbin, 60*from, 60*to, market.Optional{}, reason)
	e.Timeframe = market.Minute1
	return []series.Entry{e}
}

func unseen(from, to int) []series.Entry { return minutesGap(from, to, market.GapUnsubscribed) }

func missedSessions(first, last int) []series.Entry {
	return unseen(first*dayMinutes, last*dayMinutes+sessionMinutes)
}

// cutOff returns three minutes of a day, as ticks that begin and end within them give.
func cutOff(n, minute int) []series.Entry {
	entries := bars(sbin, market.Minute1, n*dayMinutes+minute, n*dayMinutes+minute+3)
	entries[0].Flags |= market.Partial
	entries[2].Flags |= market.Partial
	return entries
}

func TestDaysOfEveryKindMakeOneSeries(t *testing.T) {
	join := slices.Concat[[]series.Entry]
	for name, c := range map[string]struct{ live, imported, downloaded, want []series.Entry }{
		"sessions missed between imported days": {
			imported: join(onDay(-2, 2), onDay(1, 2), onDay(6, 2)),
			want:     join(onDay(-2, 2), missedSessions(-1, 0), onDay(1, 2), missedSessions(5, 5), onDay(6, 2)),
		},
		"a holiday and a weekend are no gap": {
			imported: join(onDay(1, 2), onDay(5, 2)),
			want:     join(onDay(1, 2), onDay(5, 2)),
		},
		"sessions missed on either side of the recording": {
			live:     onDay(0, 2),
			imported: join(onDay(-2, 2), onDay(5, 2)),
			want:     join(onDay(-2, 2), missedSessions(-1, -1), onDay(0, 2), unseen(2, dayMinutes+sessionMinutes), onDay(5, 2)),
		},
		"the hours before a recording begins": {
			live:       bars(sbin, market.Minute1, 90, 92),
			downloaded: onDay(-1, 2),
			want:       join(backfilled(onDay(-1, 2)), unseen(0, 90), bars(sbin, market.Minute1, 90, 92)),
		},
		"the hours between an import and a recording of one day": {
			live:     bars(sbin, market.Minute1, 90, 92),
			imported: onDay(0, 2),
			want:     join(onDay(0, 2), unseen(2, 90), bars(sbin, market.Minute1, 90, 92)),
		},
		"the rest of days on which ticks break off": {
			imported: join(cutOff(-1, 30), cutOff(0, 60)),
			want:     join(cutOff(-1, 30), unseen(33-dayMinutes, 60), cutOff(0, 60)),
		},
		"a day that a gateway watched with no trade": {
			live:     join(onDay(-1, 2), onDay(1, 2)),
			imported: onDay(-2, 2),
			want:     join(onDay(-2, 2), onDay(-1, 2), onDay(1, 2)),
		},
		"downloads alone": {
			downloaded: join(onDay(-2, 2), onDay(0, 2)),
			want:       join(backfilled(onDay(-2, 2)), missedSessions(-1, -1), backfilled(onDay(0, 2))),
		},
		"downloads fill only whole days": {
			live:       onDay(0, 2),
			imported:   onDay(-2, 2),
			downloaded: join(onDay(-2, 4), onDay(-1, 4), onDay(0, 4), onDay(1, 4)),
			want:       join(onDay(-2, 2), backfilled(onDay(-1, 4)), onDay(0, 2), unseen(2, sessionMinutes), backfilled(onDay(1, 4))),
		},
		"a downloaded day within a restart": {
			live:       join(onDay(-1, 2), minutesGap(2-dayMinutes, dayMinutes, market.GapRestart), onDay(1, 2)),
			downloaded: join(onDay(-1, 4), onDay(0, 4)),
			want: join(onDay(-1, 2), minutesGap(2-dayMinutes, 0, market.GapRestart), backfilled(onDay(0, 4)),
				minutesGap(4, dayMinutes, market.GapRestart), onDay(1, 2)),
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			m := Merged{inMemory(dir, fyersLive, c.live...), inMemory(dir, ImportProvider, c.imported...), inMemory(dir, northDownload, c.downloaded...)}
			for cut := opening - 3*day; cut < opening+8*day; cut += day / 4 {
				for _, cut := range []market.Time{cut, cut + 60_000, cut + sessionSeconds*1000} {
					before, err := collect(m.Read(t.Context(), sbin, market.Minute1, 0, cut))
					check(t, err)
					after, err := collect(m.Read(t.Context(), sbin, market.Minute1, cut, Forever))
					check(t, err)
					expect(t, append(before, after...), c.want)
				}
			}
		})
	}
}

func TestMissedSessionsGoByTheGivenHours(t *testing.T) {
	m := Merged{inMemory(t.TempDir(), ImportProvider, slices.Concat(onDay(1, 1), onDay(5, 1))...)}
	got, err := collect(m.WithHours(calendar.AlwaysOpen(time.UTC).For).Read(t.Context(), sbin, market.Minute1, 0, Forever))
	if err != nil || len(got) != 3 || got[1].End-got[1].Start != 3*day {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestARunningGatewaySeesDownloadsAndItsRetentionKeepsThem(t *testing.T) {
	dir := t.TempDir()
	opts := Options{Retention: 24 * time.Hour, Now: (opening + 100*day).UTC}
	s, _ := openStore(t, dir, opts)
	for n := range 2 {
		download, err := BeginImport(dir, northDownload, Options{})
		check(t, err)
		check(t, download.Append(t.Context(), onDay(-n, 2)))
		_, _, err = download.Commit(t.Context())
		check(t, err)
		check(t, download.Close())
		added, err := s.Added()
		check(t, err)
		if from, _ := added.Span(sbin); from != onDay(-n, 1)[0].Start {
			t.Errorf("download %d starts at %v", n, from)
		}
	}
	check(t, s.Close())
	s, _ = openStore(t, dir, opts)
	for _, r := range s.all() {
		check(t, r.keep(t.Context()))
	}
	check(t, s.Close())
	got, err := collect(openAll(t, dir).Read(t.Context(), sbin, market.Minute1, 0, Forever))
	check(t, err)
	expect(t, got, backfilled(slices.Concat(onDay(-1, 2), onDay(0, 2))))
}

func TestAScanIsEverySeriesInOrderWithItsDamageLast(t *testing.T) {
	dir := t.TempDir()
	symbols := []market.Symbol{tcs, sbin, infy}
	var entries []series.Entry
	for _, symbol := range symbols {
		entries = slices.Concat(entries, bars(symbol, market.Second1, len(symbol), 3000), bars(symbol, market.Minute1, 0, 2*dayMinutes))
	}
	record(t, dir, entries...)
	for _, damaged := range []bool{false, true} {
		if damaged {
			check(t, os.Truncate(files(t, filepath.Join(dir, "timeframes"), ".parquet")[1], 100))
		}
		m, timeframes := openAll(t, dir), []market.Timeframe{market.Minute1, market.Second1}
		var want, got []series.Entry
		for _, tf := range sortedSet(timeframes) {
			for _, symbol := range sortedSet(symbols) {
				read, _ := collect(m.Read(t.Context(), symbol, tf, opening+5000, opening+2*day-60_000))
				want = append(want, read...)
			}
		}
		slices.SortStableFunc(want, func(a, b series.Entry) int { return int(a.End - b.End) })
		var last error
		for e, err := range m.Scan(t.Context(), symbols, timeframes, opening+5000, opening+2*day-60_000) {
			last = err
			if err == nil {
				got = append(got, *e)
			}
		}
		expect(t, got, want)
		if (asDamage(last) != nil) != damaged {
			t.Errorf("the scan ended with %v", last)
		}
	}
}
