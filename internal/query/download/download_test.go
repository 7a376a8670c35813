package download_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/download"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const sbin = "NSE.SBIN-EQ"

var quiet = slog.New(slog.DiscardHandler)

// at reads a time of 2026, in which 21 December is a Monday.
func at(text string) market.Time {
	t, err := time.ParseInLocation("2006-01-02 15:04", ("2026-" + text + " 00:00")[:16], calendar.IST())
	if err != nil {
		panic(err)
	}
	return market.TimeOf(t)
}

// broker has a candle for each interval of trading, at one price.
type broker struct {
	feed.Venue
	name   string
	price  int64
	oldest market.Time
	bad    market.Time // the start of a candle that is impossible
	calls  int
	onCall func() error
}

func (b *broker) Traits() feed.Traits {
	return feed.Traits{Info: feed.Info{Name: b.name, Exchanges: []string{"NSE"}}, Calendar: calendar.Default()}
}

func (b *broker) Credential() feed.Credential { return feed.Credential{} }

func (b *broker) Lookup(context.Context, market.Symbol) (feed.Instrument, error) {
	return feed.Instrument{}, nil
}

func (b *broker) Candles(_ context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) (bars []market.Bar, err error) {
	b.calls++
	if b.onCall != nil {
		if err := b.onCall(); err != nil {
			return nil, err
		}
	}
	schedule := calendar.Default().For(symbol)
	price := market.Int(b.price)
	for t := schedule.NextOpen(max(from, b.oldest)); t < to; t = schedule.NextOpen(bars[len(bars)-1].End) {
		bar := market.Bar{Symbol: symbol, Timeframe: tf, Open: price, High: price, Low: price, Close: price, Volume: market.Int(1), Flags: market.Backfill}
		bar.Start, bar.End = schedule.Interval(tf, t)
		if bar.Start == b.bad {
			bar.Low = market.Int(0)
		}
		bars = append(bars, bar)
	}
	return bars, nil
}

// rig is a data folder at noon on Wednesday, 23 December.
type rig struct {
	*testing.T
	ctx           context.Context
	dir           string
	first, second *broker
	replace       bool
}

func run(t *testing.T, test func(r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(at("12-23 12:00").UTC()))
		test(&rig{T: t, ctx: t.Context(), dir: t.TempDir(), first: &broker{name: "first", price: 100}, second: &broker{name: "second", price: 200}})
	})
}

func (r *rig) try(tf market.Timeframe, from, until string) ([]download.Result, error) {
	r.first.calls = 0
	r.second.calls = 0
	return download.Run(r.ctx, []query.Period{{Symbol: sbin, Timeframe: tf, After: at(from), Until: at(until)}}, download.Options{
		DataDir: r.dir, Brokers: []*query.Broker{query.NewBroker(r.first, quiet), query.NewBroker(r.second, quiet)},
		Replace: r.replace, Progress: func(int, int) {}, Log: quiet,
	})
}

func (r *rig) download(tf market.Timeframe, from, until string, calls int) download.Result {
	r.Helper()
	results, err := r.try(tf, from, until)
	if err != nil || results[0].Err != nil || r.first.calls+r.second.calls != calls {
		r.Fatalf("%d and %d calls gave %+v, %v; want %d calls", r.first.calls, r.second.calls, results, err, calls)
	}
	return results[0]
}

// expect compares the stored series, as runs of entries that are alike.
func (r *rig) expect(tf market.Timeframe, want string) {
	r.Helper()
	stored, err := store.OpenAll(r.dir)
	if err != nil {
		r.Fatal(err)
	}
	var starts, kinds []string
	var counts []int
	for e, err := range stored.Read(r.Context(), sbin, tf, 0, store.Forever) {
		if err != nil {
			r.Fatal(err)
		}
		kind := string(e.Reason)
		if !e.IsGap() {
			kind = fmt.Sprint(e.Close, " ", e.Flags)
		}
		if len(kinds) == 0 || kinds[len(kinds)-1] != kind {
			starts = append(starts, e.Start.UTC().In(calendar.IST()).Format("01-02 15:04"))
			kinds = append(kinds, kind)
			counts = append(counts, 0)
		}
		counts[len(counts)-1]++
	}
	var runs []string
	for i := range kinds {
		runs = append(runs, fmt.Sprintf("%s x%d %s", starts[i], counts[i], kinds[i]))
	}
	if got := strings.Join(runs, ", "); got != want {
		r.Errorf("%s:\n got %s\nwant %s", tf, got, want)
	}
}

func TestASecondRunFetchesOnlyWhatIsNew(t *testing.T) {
	run(t, func(r *rig) {
		if result := r.download(market.Minute1, "12-18", "12-31", 1); !result.Pending || result.Fetched != 3*375 {
			r.Errorf("got %+v", result)
		}
		r.download(market.Minute1, "12-18", "12-31", 0)
		r.expect(market.Minute1, "12-18 09:15 x1125 100 backfill")
		r.expect(market.Hour1, "12-18 09:15 x21 100 backfill")

		time.Sleep(4 * time.Hour)
		r.download(market.Minute1, "12-18", "12-31", 1)
		r.expect(market.Minute1, "12-18 09:15 x1500 100 backfill")
		r.expect(market.Day1, "12-18 00:00 x3 100 backfill")
		time.Sleep(9 * time.Hour)
		r.download(market.Minute1, "12-18", "12-31", 1)
		r.expect(market.Minute1, "12-18 09:15 x1500 100 backfill")
		r.expect(market.Day1, "12-18 00:00 x4 100 backfill")
	})
}

func TestWhatTheBrokerLacksIsAGapAndIsAskedForOnce(t *testing.T) {
	run(t, func(r *rig) {
		r.first.oldest = at("12-21 14:00")
		r.first.bad = at("12-22 09:20")
		if result := r.download(market.Minute1, "08-01", "12-23", 3); !result.Cut || result.Bad != 1 || result.Oldest != at("12-21") {
			r.Errorf("got %+v", result)
		}
		r.download(market.Minute1, "08-01", "12-23", 0)
		r.expect(market.Minute1, "12-21 09:15 x1 unsubscribed, 12-21 14:00 x95 100 backfill, 12-22 09:20 x1 upstream, 12-22 09:21 x369 100 backfill")
		r.expect(market.Day1, "12-21 09:15 x1 unsubscribed, 12-21 00:00 x1 100 partial|backfill, 12-22 09:20 x1 upstream, 12-22 00:00 x1 100 partial|backfill")
	})
}

func TestADayThatTheBrokerHasSinceCutShortIsKept(t *testing.T) {
	run(t, func(r *rig) {
		r.download(market.Minute1, "12-21", "12-23", 1)
		r.first.oldest = at("12-21 14:00")
		r.replace = true
		r.download(market.Minute1, "12-18", "12-23", 1)
		r.expect(market.Minute1, "12-21 09:15 x750 100 backfill")
	})
}

func TestAnInterruptedRunIsResumed(t *testing.T) {
	run(t, func(r *rig) {
		ctx, interrupt := context.WithCancel(r.Context())
		r.ctx = ctx
		r.first.oldest = at("11-02")
		r.first.onCall = func() error {
			if r.first.calls == 3 {
				interrupt()
			}
			return ctx.Err()
		}
		if _, err := r.try(market.Hour1, "08-01", "12-23"); !errors.Is(err, context.Canceled) || r.second.calls > 0 {
			r.Fatal(err)
		}
		r.expect(market.Hour1, "11-02 09:15 x35 100 backfill")
		r.ctx = r.Context()
		r.first.onCall = nil
		r.download(market.Hour1, "08-01", "11-10", 1)
		r.expect(market.Hour1, "11-02 09:15 x42 100 backfill")
	})
}

func TestAnotherBrokerStandsInAndKeepsTheSymbol(t *testing.T) {
	run(t, func(r *rig) {
		r.first.onCall = func() error { return feed.ErrToken }
		r.download(market.Hour1, "12-21", "12-22", 2)
		r.first.onCall = nil
		r.download(market.Hour1, "12-21", "12-23", 1)
		r.expect(market.Hour1, "12-21 09:15 x14 200 backfill")
	})
}

func TestAFailedCallIsTriedAgain(t *testing.T) {
	run(t, func(r *rig) {
		r.first.onCall = func() error {
			r.first.onCall = nil
			return errors.New("HTTP 503")
		}
		r.download(market.Hour1, "12-21", "12-22", 2)
		r.expect(market.Hour1, "12-21 09:15 x7 100 backfill")
	})
}

func TestAPeriodThatNoBrokerHasFailsUnlessItHadNoSession(t *testing.T) {
	run(t, func(r *rig) {
		r.first.oldest = at("12-01")
		r.second.oldest = at("12-01")
		results, err := r.try(market.Hour1, "10-05", "10-09")
		if err != nil || !errors.Is(results[0].Err, download.ErrNone) {
			r.Errorf("got %+v, %v", results, err)
		}
		r.download(market.Hour1, "12-19", "12-21", 1)
	})
}

func TestTheBrokersDailyCandleWinsInEitherOrder(t *testing.T) {
	run(t, func(r *rig) {
		r.download(market.Hour1, "12-21", "12-22", 1)
		r.first.price = 101
		r.download(market.Day1, "12-21", "12-23", 1)
		r.first.price = 100
		r.download(market.Minute30, "12-21", "12-23", 1)
		r.expect(market.Day1, "12-21 00:00 x2 101 backfill")
		r.expect(market.Hour1, "12-21 09:15 x14 100 backfill")
	})
}

func TestASplitIsNoticedOnEitherSideAndReplaced(t *testing.T) {
	run(t, func(r *rig) {
		r.download(market.Hour1, "12-18", "12-19", 1)
		r.first.price = 50
		for _, days := range [][2]string{{"12-17", "12-18"}, {"12-19", "12-22"}} {
			if result := r.download(market.Hour1, days[0], days[1], 1); result.Adjusted != at("12-18") {
				r.Errorf("from %s: got %+v", days[0], result)
			}
		}
		r.replace = true
		if result := r.download(market.Hour1, "12-17", "12-22", 1); result.Adjusted != 0 {
			r.Errorf("got %+v", result)
		}
		r.expect(market.Hour1, "12-17 09:15 x21 50 backfill")
		r.expect(market.Day1, "12-17 00:00 x3 50 backfill")
	})
}
