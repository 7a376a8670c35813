package brokerkit_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

func TestPollGivesTheExchangesStateAndSetsAMissingSymbolAside(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		symbols := sample(r)
		r.Sim.SetFaults(simkit.Faults{BadEntries: []market.Symbol{tcs}})
		u, err := r.PollFor(symbols...)
		if err != nil || len(u.Ticks) != len(symbols)-1 || !slices.Equal(lost(t, u, feed.Unavailable), []market.Symbol{tcs}) {
			t.Fatalf("%d ticks, losses %v, %v", len(u.Ticks), u.Losses, err)
		}
		for _, tick := range u.Ticks {
			want := r.Exchange.State(tick.Symbol)
			if want.Volume.Known() {
				want.Time = 0
			} else { // an index, whose time alone shows its age
				want.TradeTime = 0
			}
			equal(t, "tick", tick, feed.Tick{Quote: want.Quote, TradeTime: want.TradeTime, LastSize: market.Int(want.LastSize)})
		}
	})
}

func TestRefusalsAreToldApart(t *testing.T) {
	exceeded := func(err error) bool {
		_, ok := errors.AsType[*quota.Exceeded](err)
		return ok
	}
	for name, c := range map[string]struct {
		faults simkit.Faults
		is     func(error) bool
	}{
		"throttle": {simkit.Faults{Throttle: true}, exceeded},
		"firewall": {simkit.Faults{Firewall: true}, exceeded},
		"bad call": {simkit.Faults{BadCalls: []market.Symbol{tcs}}, func(err error) bool { return errors.Is(err, feed.ErrBadBatch) }},
		"down":     {simkit.Faults{RESTDown: true}, func(err error) bool { return err != nil && !exceeded(err) }},
		"empty":    {simkit.Faults{BadEntries: []market.Symbol{sbin, tcs}}, func(err error) bool { return err != nil }},
	} {
		eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
			r.MustLookUp(sbin, tcs)
			r.Sim.SetFaults(c.faults)
			if _, err := r.PollFor(sbin, tcs); !c.is(err) || errors.Is(err, feed.ErrToken) {
				t.Errorf("%s: %v", name, err)
			}
		})
	}
}

func TestNoLimitIsBrokenByCallsInARush(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		now := market.TimeOf(time.Now())
		for i := range 30 {
			var err error
			if i < 20 {
				_, err = r.Candles(t.Context(), sbin, market.Hour1, now.Add(-time.Hour), now)
			} else {
				_, err = r.PollFor(sbin)
			}
			equal(t, "error", err, nil)
		}
		equal(t, "breaches", r.Sim.Stats().Breaches, 0)
	})
}

// sameCandles checks a broker's candles against the exchange's that have ended.
func sameCandles(t *testing.T, r *brokertest.Rig, symbol market.Symbol, tf market.Timeframe, from market.Time) {
	t.Helper()
	now := market.TimeOf(time.Now())
	got, err := r.Candles(t.Context(), symbol, tf, from, now.Add(time.Hour))
	want := slices.DeleteFunc(r.Exchange.Candles(symbol, tf.Duration(), from, now), func(b market.Bar) bool { return b.End > now })
	if err != nil || len(got) != len(want) || len(got) == 0 {
		t.Fatalf("%s %s: %d candles, want %d: %v", symbol, tf, len(got), len(want), err)
	}
	for i, b := range want {
		b.Timeframe = tf
		b.Flags = market.Backfill
		_, b.End = r.Traits().Calendar.For(symbol).Interval(tf, b.Start)
		if got[i] != b {
			t.Fatalf("\n got %v\nwant %v", got[i], b)
		}
	}
}

func TestCandlesOfEveryTimeframeAreTheExchanges(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin, nifty, future)
		time.Sleep(7 * time.Second)
		midnight := r.Traits().Calendar.For(sbin).Day(market.TimeOf(time.Now())).Start
		for tf := market.Minute1; tf <= market.Day1; tf++ {
			sameCandles(t, r, sbin, tf, midnight.Add(-24*time.Hour))
			sameCandles(t, r, nifty, tf, midnight.Add(-24*time.Hour))
		}
		sameCandles(t, r, future, market.Minute3, midnight)
	})
}

func TestALongRangeIsPagedWithoutHolesOrRepeats(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		sameCandles(t, r, sbin, market.Minute10, market.TimeOf(time.Now().AddDate(0, 0, -101).Add(5*time.Minute)))
		equal(t, "calls", r.Sim.Stats().Calls["history"], 2)
	})
}
