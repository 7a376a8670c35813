package feed_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

var seeds = flag.Uint64("seeds", 30, "how many random schedules of faults to try")

// trouble begins or ends one fault of a venue, or has a symbol wanted anew.
func trouble(random *rand.Rand, s *script, r *rig, symbol market.Symbol) {
	heal := func() { s.with(func() { s.faults = faults{credential: s.credential, latency: s.latency} }) }
	troubles := []func(){
		func() { s.drop(nil) },
		func() { s.drop(io.EOF) },
		func() { s.drop(feed.ErrRefused) },
		heal,
		heal,
		func() { s.with(func() { s.mute = true }) },
		func() { s.with(func() { s.pollErr = io.EOF }) },
		func() { s.with(func() { s.pollErr = &quota.Exceeded{} }) },
		func() { s.with(func() { s.latency = time.Duration(random.IntN(3000)) * time.Millisecond }) },
		func() {
			if len(r.Info().Venues) == 1 { // each script has a clock of its own
				s.with(func() { s.slept += time.Minute })
			}
		},
		func() {
			r.want(0, symbol)
			r.want(held|feed.Trades, symbol)
		},
		s.stall,
	}
	troubles[random.IntN(len(troubles))]()
}

// misbehave trades for some minutes among random faults, and then ends them.
func misbehave(random *rand.Rand, s *script, r *rig, symbols []market.Symbol) {
	for range 300 {
		time.Sleep(time.Duration(1+random.IntN(1500)) * time.Millisecond)
		s.trade(symbols[random.IntN(len(symbols))])
		if random.IntN(20) == 0 {
			trouble(random, s, r, symbols[1])
		}
	}
	s.with(func() { s.faults = faults{} })
	s.drop(nil)
	s.tradeFor(90*time.Second, symbols...)
	time.Sleep(5 * time.Second)
	r.stop()
}

func TestRandomFaultsLoseNothingUnlabelled(t *testing.T) {
	list := []uint64{
		643,  // the stream dies while its catch-up is under way
		1019, // a page comes after its symbol's catch-up was given up
	}
	for seed := range *seeds {
		list = append(list, seed)
	}
	for _, seed := range list {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sleepUntil(wednesday(10, 0))
				s, symbols := newScript(t, prime), []market.Symbol{symA, symB}
				if seed%2 == 1 {
					s.traits.ByTrade = true
					s.traits.PollBatch = 1
				}
				r := run(t, s, s.now)
				r.want(everything, symbols...)
				s.tradeFor(time.Second, symbols...)
				misbehave(rand.New(rand.NewPCG(seed, 0)), s, r, symbols)
				for _, symbol := range symbols {
					if sum := r.audit(symbol); s.traits.ByTrade {
						expectEachTradeInItsBarOrAGap(t, s, r, symbol, sum.gaps)
					} else {
						equal(t, "volume", sum.volume, market.Int(s.totals[symbol]))
					}
				}
			})
		})
	}
}

func expectEachTradeInItsBarOrAGap(t *testing.T, s *script, r *rig, symbol market.Symbol, gaps []market.Gap) {
	t.Helper()
	unmatched := map[market.Time]market.Decimal{} // by the start of the second
	for _, trade := range s.trades {
		if second := trade.Time / 1000 * 1000; trade.Symbol == symbol {
			unmatched[second] = unmatched[second].Add(trade.Size)
		}
	}
	for _, e := range r.tape.series(symbol, market.Second1) {
		if e.IsGap() {
			continue
		}
		left := unmatched[e.Start].Sub(e.Volume)
		if left.Sign() < 0 && !e.Flags.Has(market.Late) {
			t.Errorf("%v has %v too much", e.Bar, left.Neg())
		}
		unmatched[e.Start] = left
		if e.Flags.Has(market.Partial) {
			delete(unmatched, e.Start)
		}
	}
	for second, left := range unmatched {
		if left.Sign() > 0 && !slices.ContainsFunc(gaps, func(g market.Gap) bool { return g.Start < second+1000 && second < g.End }) {
			t.Errorf("%v of %s at %v is in no bar and no gap", left, symbol, second)
		}
	}
}
