package feed_test

import (
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const coin market.Symbol = "GEMINI.BTCUSD"

// byTrade runs a test on a venue whose bars are built from trades. The symbol
// is live and has had 5 trades.
func byTrade(t *testing.T, test func(*testing.T, *script, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		sleepUntil(wednesday(10, 0))
		s := newScript(t, quota.Limits{PerMinute: 120})
		s.traits.ByTrade = true
		s.traits.PollBatch = 1
		r := run(t, s, s.now)
		r.want(everything, coin)
		s.tradeFor(5*time.Second, coin)
		test(t, s, r)
	})
}

// expectExact checks that trades 1 to n came once each, in order, and are in
// the bars of their own seconds or in a gap.
func expectExact(t *testing.T, r *rig, n int) tally {
	t.Helper()
	time.Sleep(5 * time.Second)
	trades := r.seen().trades
	equal(t, "trades", len(trades), n)
	for i, trade := range trades {
		equal(t, "id", trade.ID, fmt.Sprint(i+1))
	}
	sum := r.audit(coin)
	equal(t, "volume", sum.volume, market.Int(int64(10*n)))
	equal(t, "largest bar", sum.largestBar, market.Int(10))
	equal(t, "late", sum.flags.Has(market.Late), false)
	return sum
}

func TestTradesRepeatedAfterAReconnectCountOnce(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		s.drop(nil)
		time.Sleep(1100 * time.Millisecond)
		s.stream(coin, &feed.Update{Trades: s.trades[2:5]})
		s.tradeFor(2*time.Second, coin)
		equalLists(t, "gaps", expectExact(t, r, 7).gaps)
	})
}

func TestTradesMissedInAReconnectAreFetched(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.socket.stalled = true })
		s.tradeFor(8*time.Second, coin)
		s.drop(nil)
		s.tradeFor(10*time.Second, coin)
		// Seconds that had already closed as flat are superseded by a gap.
		if gaps := expectExact(t, r, 23).gaps; len(gaps) != 1 || !gaps[0].Volume.Known() {
			t.Errorf("gaps: %v", gaps)
		}
		equal(t, "first cursor", s.polled()[0].cursors[0].TradeID, 5)
	})
}

func TestPollingByTradeIDKeepsBarsExact(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		s.drop(io.EOF)
		s.tradeFor(40*time.Second, coin)
		r.expect(feed.Degraded, "polling")
		s.with(func() { s.dialErr = nil })
		s.tradeFor(20*time.Second, coin)
		r.expect(feed.Live, "")
		sum := expectExact(t, r, 65)
		equal(t, "polled", sum.flags.Has(market.Polled), true)
		equalLists(t, "gaps", sum.gaps)
	})
}

func TestWithoutRESTAnOutageIsAGapOfUnknownVolume(t *testing.T) {
	for name, err := range map[string]error{"down": io.EOF, "paused": &quota.Exceeded{}} {
		t.Run(name, func(t *testing.T) {
			byTrade(t, func(t *testing.T, s *script, r *rig) {
				s.with(func() {
					s.socket.stalled = true
					s.pollErr = err
				})
				_ = s.Poll(t.Context(), nil, nil)
				s.tradeFor(3*time.Second, coin)
				s.drop(nil)
				time.Sleep(time.Second)
				s.tradeFor(15*time.Second, coin)
				time.Sleep(time.Second)
				equal(t, "trades", len(r.seen().trades), 20)
				r.stop()
				expectOneUnknownGap(t, s, r, time.Millisecond)
			})
		})
	}
}

// expectOneUnknownGap checks that the bars hold every trade outside the gap.
// expectOneUnknownGap checks that the bars have all that traded outside the gap, whose end
// is rounded down to grain: a stream resumes at a moment, but a poll brings a whole second.
func expectOneUnknownGap(t *testing.T, s *script, r *rig, grain time.Duration) {
	t.Helper()
	sum := r.audit(coin)
	if len(sum.gaps) != 1 || sum.gaps[0].Volume.Known() {
		t.Fatalf("gaps: %v", sum.gaps)
	}
	resumed := market.TimeOf(sum.gaps[0].End.UTC().Truncate(grain))
	var outside market.Decimal
	for _, trade := range s.trades {
		if trade.Time < sum.gaps[0].Start || trade.Time >= resumed {
			outside = outside.Add(trade.Size)
		}
	}
	equal(t, "volume", sum.volume, outside)
	equal(t, "largest bar", sum.largestBar, market.Int(10))
}

func TestTradesThatAPageSkipsAreAGap(t *testing.T) {
	for name, dialErr := range map[string]error{"catching up": nil, "polling": io.EOF} {
		t.Run(name, func(t *testing.T) {
			byTrade(t, func(t *testing.T, s *script, r *rig) {
				s.with(func() {
					s.socket.stalled = true
					s.newestPage = true
				})
				s.tradeFor(8*time.Second, coin)
				s.drop(dialErr)
				s.tradeFor(20*time.Second, coin)
				time.Sleep(3 * time.Second)
				r.stop()
				expectOneUnknownGap(t, s, r, time.Second)
			})
		})
	}
}

func TestAQuoteCarriesTheLastTradePrice(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		quote := market.Quote{Symbol: coin, Time: s.stamp(), Bid: market.Some(market.Int(99))}
		s.stream(coin, &feed.Update{Ticks: []feed.Tick{{Quote: quote}}})
		quote.Last = market.Some(market.Int(100))
		equalLists(t, "quotes after the first trade's", r.seen().quotes[1:], quote)
	})
}

func TestAStallThatNobodyNoticedIsInTheNextGap(t *testing.T) {
	for name, leave := range map[string]func(*script, *rig){
		"release": func(_ *script, r *rig) { r.want(0, coin) },
		"restart": func(s *script, r *rig) { r.stop(); r.start(s.now, s) },
	} {
		t.Run(name, func(t *testing.T) {
			byTrade(t, func(t *testing.T, s *script, r *rig) {
				s.with(func() { s.socket.stalled = true })
				s.tradeFor(8*time.Second, coin)
				leave(s, r)
				time.Sleep(time.Minute)
				r.want(everything, coin)
				s.tradeFor(3*time.Second, coin)
				r.stop()
				expectOneUnknownGap(t, s, r, time.Millisecond)
			})
		})
	}
}

func TestAGapOfUnknownVolumeRunsToTheReconnect(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		r.want(0, coin)
		time.Sleep(3200 * time.Millisecond)
		s.trade(coin)
		time.Sleep(500 * time.Millisecond)
		r.want(everything, coin)
		s.tradeFor(3*time.Second, coin)
		r.stop()
		expectOneUnknownGap(t, s, r, time.Millisecond)
	})
}

func TestRESTsRefusalDropsNoSymbolThatIsStreaming(t *testing.T) {
	byTrade(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.badCall = coin })
		s.drop(nil)
		s.tradeFor(15*time.Second, coin)
		r.stop()
		equalLists(t, "losses", r.seen().losses)
		equal(t, "polls", len(s.polled()), 1)
		expectOneUnknownGap(t, s, r, time.Millisecond)
	})
}

func TestAnOutageBeforeTheVenuesFirstTradeLosesNothing(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.traits.ByTrade = true
		s.traits.PollBatch = 1
		r.stop()
		r.start(s.now, s)
		r.want(everything, coin)
		s.with(func() { s.socket.stalled = true })
		s.tradeFor(40*time.Second, coin)
		expectExact(t, r, 40)
	})
}
