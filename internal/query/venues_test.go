package query_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/market"
)

// broker is a venue that has the same candles for every symbol, in every timeframe.
type broker struct {
	name   string
	left   int         // calls this minute
	oldest market.Time // of its 1m candles
	err    error
	calls  int
}

// brokers is a market.
type brokers struct {
	mu  sync.Mutex
	all []*broker
}

func (r *rig) withBrokers(all ...*broker) {
	r.Service = query.New(r.Context(), r.store, &brokers{all: all}, quiet)
}

func (m *brokers) Calendar() *calendar.Calendar { return calendar.Default() }
func (m *brokers) Now() time.Time               { return time.Now() }

func (m *brokers) Info() (info feed.Info) {
	for _, b := range m.all {
		info.Venues = append(info.Venues, b.name)
	}
	return info
}

func (m *brokers) Stats() (all []feed.Stats) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range m.all {
		all = append(all, feed.Stats{Venue: b.name, Quota: []feed.Quota{{Per: "minute", Limit: 100, Left: b.left}}})
	}
	return all
}

func (m *brokers) Candles(_ context.Context, venue string, symbol market.Symbol, tf market.Timeframe, from, to market.Time) (candles []series.Entry, err error) {
	time.Sleep(time.Second)
	m.mu.Lock()
	defer m.mu.Unlock()
	b := m.all[slices.IndexFunc(m.all, func(b *broker) bool { return b.name == venue })]
	b.calls++
	b.left--
	if b.err != nil {
		return nil, b.err
	}
	if tf == market.Minute1 {
		from = max(from, b.oldest)
	}
	schedule := calendar.Default().For(symbol)
	for start := schedule.NextOpen(from); start < to; start = schedule.NextOpen(start) {
		candle := candleAt(schedule, symbol, tf, start)
		if !candle.Volume.IsZero() {
			candles = append(candles, series.Entry{Bar: candle})
		}
		start = candle.End
	}
	return candles, nil
}

// candleAt adds up a market that has one trade in most minutes.
func candleAt(schedule *calendar.Schedule, symbol market.Symbol, tf market.Timeframe, t market.Time) market.Bar {
	b := market.Bar{Symbol: symbol, Timeframe: tf}
	b.Start, b.End = schedule.Interval(tf, t)
	var prices []int64
	for m := b.Start; m < b.End; m = m.Add(time.Minute) {
		if n := rand.New(rand.NewPCG(1, uint64(m))).Int64N(10); n > 0 && schedule.InSession(m) {
			prices = append(prices, 1000+n)
		}
	}
	if len(prices) > 0 {
		b.Open = market.Int(prices[0])
		b.High = market.Int(slices.Max(prices))
		b.Low = market.Int(slices.Min(prices))
		b.Close = market.Int(prices[len(prices)-1])
		b.Volume = market.Int(int64(len(prices)))
	}
	return b
}

// warmUp asks for the timeframes as the hub does, and checks every bar.
func (r *rig) warmUp(symbol market.Symbol, n int, timeframes ...market.Timeframe) {
	r.Helper()
	for _, tf := range timeframes {
		entries, short, err := r.Last(r.Context(), series.Recent{Symbol: symbol, Timeframe: tf, Bars: n, Also: timeframes})
		if len(entries) != n || short || err != nil {
			r.Errorf("%s %s: %d entries, short %v, %v", symbol, tf, len(entries), short, err)
			return
		}
		schedule := calendar.Default().For(symbol)
		for _, e := range entries {
			want := candleAt(schedule, symbol, tf, e.Start)
			want.Flags = market.Backfill
			if e.Bar != want {
				r.Errorf("got  %+v\nwant %+v", e.Bar, want)
				return
			}
		}
		if last, _ := schedule.Interval(tf, market.TimeOf(time.Now())); tf > market.Minute1 && entries[n-1].End != last && tf != market.Day1 {
			r.Errorf("%s ends at %v", tf, entries[n-1].End.UTC())
		}
	}
}

func expectCalls(t testing.TB, b *broker, want int) {
	t.Helper()
	if b.calls != want {
		t.Errorf("%s was called %d times, want %d", b.name, b.calls, want)
	}
}

func TestOneFetchServesTheLongerTimeframes(t *testing.T) {
	for name, c := range map[string]struct {
		timeframes []market.Timeframe
		oldest     market.Time
		calls      int
	}{
		"all made from minutes":    {timeframes: []market.Timeframe{market.Minute1, market.Minute15, market.Hour1}, calls: 1},
		"a day has its own close":  {timeframes: []market.Timeframe{market.Minute1, market.Day1}, calls: 2},
		"3m does not go into 10m":  {timeframes: []market.Timeframe{market.Minute3, market.Minute10}, calls: 2},
		"the minutes do not reach": {timeframes: []market.Timeframe{market.Minute1, market.Minute15}, oldest: at("18 13:07"), calls: 2},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(r *rig) {
				only := &broker{name: "first", oldest: c.oldest}
				r.withBrokers(only)
				r.warmUp(sbin, 50, c.timeframes...)
				expectCalls(t, only, c.calls)
			})
		})
	}
}

func TestAThinContractIsSearchedInTheFetchThatWasMade(t *testing.T) {
	run(t, func(r *rig) {
		r.traded = func(t market.Time) bool { return t%300_000 == 0 }
		entries, _, err := r.Last(r.Context(), series.Recent{Symbol: sbin, Timeframe: market.Minute1, Bars: 10, Also: []market.Timeframe{market.Minute15}})
		if got := r.describe(entries); got != "21 10:45 x10 backfill" || r.calls.Load() != 1 || err != nil {
			t.Errorf("got %s after %d calls, %v", got, r.calls.Load(), err)
		}
	})
}

func TestCandlesComeFromWhicheverBrokerHasThem(t *testing.T) {
	for _, err := range []error{feed.ErrNoCandles, feed.ErrToken, errors.New("down")} {
		run(t, func(r *rig) {
			first := &broker{name: "first", left: 100, err: err}
			second := &broker{name: "second", left: 100}
			r.withBrokers(first, second)
			r.warmUp(sbin, 50, market.Minute1)
			r.warmUp(sbin, 50, market.Minute1)
			expectCalls(t, first, 1)
			expectCalls(t, second, 1)
		})
	}
}

func TestParallelWarmUpsShareTheBrokersQuotas(t *testing.T) {
	run(t, func(r *rig) {
		first := &broker{name: "first", left: 3}
		second := &broker{name: "second", left: 100}
		r.withBrokers(first, second)
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() { r.warmUp(market.Symbol(fmt.Sprintf("NSE.S%d-EQ", i)), 50, market.Minute1) })
		}
		callers.Wait()
		expectCalls(t, first, 3)
		expectCalls(t, second, 7)
	})
}

func TestHistoryIsOneSeriesAcrossASwitch(t *testing.T) {
	run(t, func(r *rig) {
		r.record("21 11:00", "21 11:10", 0)
		for t := at("21 11:10"); t < at("21 11:20"); t = t.Add(time.Minute) {
			r.store.Provider("second_live").Append([]series.Entry{{Bar: minute(t, 0)}}, nil, nil)
		}
		r.record("21 11:20", "21 11:32", 0)
		r.expect(32, "21 11:00 x32", 0)
	})
}
