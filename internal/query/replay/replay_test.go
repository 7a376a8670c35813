package replay_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	s1  = market.Second1
	m1  = market.Minute1
	m3  = market.Minute3
	end = "last"
)

var (
	barsOnly = store.Options{}
	taping   = store.Options{Quotes: true}
)

func TestASlowReaderWithoutStepsGetsEverythingInOrder(t *testing.T) {
	const seconds = 10_000
	run(t, barsOnly, func(r *rig) {
		for n := 1; n <= seconds; n++ {
			r.record([]series.Entry{bar(b, s1, n), bar(a, s1, n)})
		}
		c := r.connect(false)
		c.ask("sub", `"symbols":[%q]`, b)
		c.ask("sub", `"symbols":[%q]`, a)
		time.Sleep(10 * time.Second)
		for n := 1; n <= seconds; n++ {
			c.expect(c.frame().String(), fmt.Sprint("A@", n))
			c.expect(c.frame().String(), fmt.Sprint("B@", n))
		}
		c.expect(c.frame().String(), "byeend")
	})
}

func TestSpeedPacesAndSkipsTheNight(t *testing.T) {
	for _, steps := range []bool{false, true} {
		run(t, barsOnly, func(r *rig) {
			r.record(bars(a, s1, 1, 2, 3, 86_400, 86_401))
			r.speed = 10
			c := r.connect(steps)
			c.ahead = true
			c.ask("sub", `"symbols":[%q],"ch":["bar"]`, a)
			next := c.step
			if !steps {
				next = func() string { return c.frame().String() }
			}
			c.expect(next(), "A@1")
			start := time.Now()
			for i, n := range []int{2, 3, 86_400, 86_401} {
				c.expect(next(), fmt.Sprint("A@", n))
				if took := time.Since(start); took != time.Duration(i+1)*100*time.Millisecond {
					t.Errorf("bar %d came after %v", n, took)
				}
			}
		})
	}
}

func TestFetchingHistoryAloneStartsNothing(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		r.record(bars(a, s1, 0, 1))
		c := r.connect(false)
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"history":1`, a), "A@0 live")
		time.Sleep(300 * time.Millisecond)
		c.ask("unsub", `"symbols":[%q]`, a)
		time.Sleep(10 * time.Second)
		c.ask("sub", `"symbols":[%q]`, a)
		c.expect(c.frame().String(), "A@1")
	})
}

func TestStreamsStayInStepAndEmptyIntervalsAreMarked(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		r.record(bars(b, m1, 60, 180), bars(a, m1, 60, 180), bars(a, m3, 180))
		r.live.Append(&feed.Batch{Venue: "second", Entries: bars(a, m1, 240), Marks: []series.Mark{{Symbol: a, Through: at(310)}}})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"3m"`, a)
		c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"tf":"1m","closed":true`, b, a)
		c.expectSteps("A1m@60 B1m@60 closed1m@60", "closed1m@120", "A1m@180 B1m@180 A3m@180 closed1m@180", "A1m@240 closed1m@240", "closed1m@300", end)
	})
}

func TestRequestsAreAnsweredAsOfTheStep(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		r.record(bars(a, s1, -1, 0, 1, 2, 3, 4), bars(b, s1, 1, 2, 3, 4))
		c := r.connect(true)
		c.expect(c.ask("sub", `"symbols":[%q,"NSE.C-EQ"],"ch":["bar","book"],"history":2`, a), "book:unsupported :unknown A@-1 A@0 live")
		c.expectSteps("A@1", "A@2")
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"history":5`, b), "B@1 B@2 live")
		c.expectSteps("A@3 B@3")
		c.ask("unsub", `"symbols":[%q]`, a)
		c.expectSteps("B@4")
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"after":%d`, a, at(2)), "A@3 A@4 live")
		c.expectSteps(end)
	})
}

func TestAStrategyThatStartedLateWarmsUpFromTheSameCandles(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		candles := bars(a, m1, 480, 540, 600, 660, 720)
		for i := range candles {
			candles[i].Flags = market.Backfill
		}
		r.check(r.store.Provider("second_candles").Put(r.ctx, candles))
		r.record(bars(a, s1, 631), bars(a, m1, 660, 720))
		c := r.connect(true)
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"1m","history":2`, a), "A1m@540backfill A1m@600backfill live")
		c.expectSteps("A1m@660", "A1m@720", end)
	})
}

func TestAMarketThatWasRecordedLaterShowsNoFuture(t *testing.T) {
	const early market.Symbol = "BSE.E-A"
	twoMarkets := func(test func(c *client)) {
		run(t, barsOnly, func(r *rig) {
			candles := bars(a, m1, -60, 0, 60, 120, 180)
			for i := range candles {
				candles[i].Flags = market.Backfill
			}
			r.check(r.store.Provider("second_candles").Put(r.ctx, candles))
			r.record(bars(a, m1, 240))
			other := r.store.Recording(feed.Info{Name: "BSE", Venues: []string{"third"}, Exchanges: []string{"BSE"}})
			other.Append(&feed.Batch{Entries: bars(early, m1, 60, 240)})
			test(r.connect(true))
		})
	}
	twoMarkets(func(c *client) {
		c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"1m"`, early)
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"1m","history":1`, a), "A1m@0backfill live")
		c.expectSteps("E-A1m@60", "E-A1m@240 gapA@180 A1m@240", end)
	})
	twoMarkets(func(c *client) {
		c.expect(c.ask("history", `"symbols":[%q],"last":1`, a), "A1m@180backfill history")
		c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"1m"`, early)
		c.expectSteps("E-A1m@240", end)
	})
}

func TestBarsThatAnOutageWithheldFollowTheirMarkers(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		r.record(bars(a, m1, 60, 120, 180), bars(b, m1, 60, 120, 180))
		absence := series.Absence{Symbol: b, From: at(70), Until: at(130), Withheld: true}
		r.live.Append(&feed.Batch{At: at(131), Progress: series.Progress{Horizon: at(130), Absences: []series.Absence{absence}}})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"tf":"1m","closed":true`, a, b)
		c.expectSteps("A1m@60 B1m@60 closed1m@60", "A1m@120 closed1m@120[NSE.B-EQ]", "B1m@120", "A1m@180 B1m@180 closed1m@180", end)

		c = r.connect(true)
		c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"tf":"1m"`, a, b)
		c.expectSteps("A1m@60 B1m@60", "A1m@120 B1m@120")
	})
}

func quote(symbol market.Symbol, last int64) []market.Quote {
	return []market.Quote{{Symbol: symbol, Time: zero, Last: market.Some(market.Int(last))}}
}

func book(symbol market.Symbol, bids ...int64) []market.Book {
	b := market.Book{Symbol: symbol, Time: zero}
	for _, price := range bids {
		b.Bids = append(b.Bids, market.Level{Price: market.Int(price), Size: market.Int(1)})
	}
	return []market.Book{b}
}

func (r *rig) send(seconds float64, batch feed.Batch) {
	time.Sleep(time.Until(at(seconds).UTC()))
	batch.At = at(seconds)
	r.live.Append(&batch)
}

func through(seconds float64) series.Progress { return series.Progress{Horizon: at(seconds)} }

func TestTheTapePutsEachBarWhereItWasSent(t *testing.T) {
	run(t, taping, func(r *rig) {
		r.send(0.25, feed.Batch{Quotes: quote(a, 10), Books: book(b, 7)})
		r.send(0.5, feed.Batch{Quotes: quote(b, 20)})
		r.send(1.25, feed.Batch{Entries: bars(b, s1, 1), Quotes: quote(a, 11), QuoteRound: true})
		r.send(2.5, feed.Batch{Quotes: quote(a, 12)})
		r.send(3, feed.Batch{Entries: bars(a, s1, 1), Progress: through(1)})
		r.send(3.5, feed.Batch{Entries: slices.Concat(bars(b, s1, 2), bars(a, s1, 2)), Progress: through(2), QuoteRound: true})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"closed":true`, a, b)
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["tick","quote","trade"]`, a), "trade:unsupported")
		c.expectSteps("tickA=10", "B@1 tickA=11 quoteA=11", "tickA=12")
		c.expect(c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"history":5`, a, b), "snapshot[quoteA=12 quoteB=20] B@1 live")
		c.ask("sub", `"symbols":[%q],"ch":["book"]`, b)
		c.expectSteps("bookB=7", "A@1 closed1s@1", "B@2 A@2 closed1s@2 quoteA=12", end)

		c = r.connect(true)
		c.ask("sub", `"symbols":[%q,%q],"ch":["bar"]`, a, b)
		c.expectSteps("A@1 B@1", "A@2 B@2", end)
	})
}

func TestAMarkerThatCameEarlyComesEarlyAgain(t *testing.T) {
	run(t, taping, func(r *rig) {
		early := series.Progress{Ahead: []series.Wait{{Symbol: a, Through: at(1)}}}
		r.send(1.25, feed.Batch{Entries: bars(a, s1, 1), Quotes: quote(a, 10), Progress: early})
		r.send(2.25, feed.Batch{Entries: bars(a, s1, 2), Quotes: quote(a, 11)})
		r.send(3, feed.Batch{Progress: through(2)})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar","tick"],"closed":true`, a)
		c.expectSteps("A@1 tickA=10 closed1s@1")
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"history":5`, a), "snapshot[quoteA=10] A@1 live")
		c.expectSteps("A@2 tickA=11", "closed1s@2", end)
	})
}

func TestASymbolAddedOnAnEarlyMarkerWarmsUpThroughIt(t *testing.T) {
	run(t, taping, func(r *rig) {
		candles := bars(b, m1, 0, 60, 120)
		for i := range candles {
			candles[i].Flags = market.Backfill
		}
		r.check(r.store.Provider("second_candles").Put(r.ctx, candles))
		early := series.Progress{Ahead: []series.Wait{{Symbol: a, Through: at(60)}}}
		r.send(59.5, feed.Batch{Entries: bars(a, s1, 58), Quotes: quote(a, 9), Progress: through(58)})
		r.send(60.25, feed.Batch{Entries: bars(a, m1, 60), Quotes: quote(a, 10), Progress: early})
		r.send(63, feed.Batch{Entries: bars(b, s1, 62), Progress: through(62)})
		r.send(121, feed.Batch{Entries: bars(b, m1, 120), Progress: through(120)})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar","tick"],"tf":"1m","closed":true`, a)
		c.expectSteps("tickA=9", "A1m@60 tickA=10 closed1m@60")
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"tf":"1m","history":1`, b), "B1m@60backfill live")
		c.expectSteps("B1m@120 closed1m@120", end)
	})
}

func TestABarThatClosedEarlyIsInThePastOfWhoeverAsks(t *testing.T) {
	run(t, taping, func(r *rig) {
		early := func(symbol market.Symbol) series.Progress {
			return series.Progress{Ahead: []series.Wait{{Symbol: symbol, Through: at(2)}}}
		}
		r.send(1.5, feed.Batch{Entries: slices.Concat(bars(a, s1, 1), bars(b, s1, 1)), Progress: through(1)})
		r.send(2.125, feed.Batch{Entries: bars(b, s1, 2), Progress: early(b)})
		r.send(2.25, feed.Batch{Entries: bars(a, s1, 2), Quotes: quote(a, 10), Progress: early(a)})
		r.send(4, feed.Batch{Entries: bars(b, s1, 3), Progress: through(3)})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar","tick"]`, a)
		c.expectSteps("A@1", "A@2 tickA=10")
		c.expect(c.ask("history", `"symbols":[%q],"tf":"1s","last":1`, b), "B@2 history")
		c.expect(c.ask("sub", `"symbols":[%q],"ch":["bar"],"history":1`, b), "B@2 live")
		c.expectSteps("B@3", end)
	})
}

func TestARollingSymbolsPastHasTheBarThatItsContractClosedEarly(t *testing.T) {
	const future market.Symbol = "NSE.B26DECFUT"
	run(t, taping, func(r *rig) {
		listed := []instrument.Spec{{Symbol: future, Kind: instrument.Future, Root: "B", Expiry: at(6 * 86400)}}
		r.check(store.InstrumentsIn(r.dir, store.Options{}).KeepInstruments(zero, listed))
		early := series.Progress{Ahead: []series.Wait{{Symbol: future, Through: at(2)}, {Symbol: a, Through: at(2)}}}
		r.send(1.5, feed.Batch{Entries: slices.Concat(bars(a, s1, 1), bars(future, s1, 1)), Progress: through(1)})
		r.send(2.25, feed.Batch{Entries: slices.Concat(bars(a, s1, 2), bars(future, s1, 2)), Quotes: quote(a, 10), Progress: early})
		r.send(4, feed.Batch{Entries: bars(future, s1, 3), Progress: through(3)})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar","tick"]`, a)
		c.expectSteps("A@1", "A@2 tickA=10")
		c.expect(c.ask("history", `"symbols":["NSE.B-FUT1"],"tf":"1s","last":1`), "B-FUT1@2 history")
	})
}

func TestAMarkerWaitsForItsBarsAsItDidLive(t *testing.T) {
	waitingForA := func(horizon, complete float64) series.Progress {
		return series.Progress{Horizon: at(horizon), Waiting: []series.Wait{{Symbol: a, Through: at(complete)}}}
	}
	tapes := map[string]func(*rig){
		"the venue's clock lags": func(r *rig) {
			r.send(5, feed.Batch{Quotes: quote(a, 11)})
			r.send(9, feed.Batch{Entries: bars(a, s1, 2), Progress: through(2)})
		},
		"a long restart": func(r *rig) {
			r.send(2.5, feed.Batch{Quotes: quote(a, 11)})
			r.send(30, feed.Batch{Progress: waitingForA(2, 1)})
			r.send(31, feed.Batch{Entries: bars(a, s1, 2), Progress: through(2)})
		},
		"a short restart": func(r *rig) {
			r.send(2.5, feed.Batch{Quotes: quote(a, 11), Progress: waitingForA(2, 1)})
			r.send(4, feed.Batch{Progress: through(1)})
			r.send(5, feed.Batch{Entries: bars(a, s1, 2), Progress: through(2)})
		},
	}
	for name, record := range tapes {
		t.Run(name, func(t *testing.T) {
			run(t, taping, func(r *rig) {
				r.send(1.5, feed.Batch{Entries: bars(a, s1, 1), Quotes: quote(a, 10), Progress: through(1)})
				record(r)
				c := r.connect(true)
				c.ask("sub", `"symbols":[%q],"ch":["bar","tick"],"closed":true`, a)
				var steps []string
				for step := c.step(); step != end; step = c.step() {
					steps = append(steps, step)
				}
				c.expect(strings.Join(steps, " "), "A@1 tickA=10 closed1s@1 tickA=11 A@2 closed1s@2")
			})
		})
	}
}

func TestATimeWithoutTheTapeIsMarkedAndItsBarsStillCome(t *testing.T) {
	run(t, taping, func(r *rig) {
		r.send(1, feed.Batch{Entries: bars(a, s1, 1), Quotes: quote(a, 10), Progress: through(1)})
		r.check(r.store.Close())
		r.open(barsOnly)
		r.send(30, feed.Batch{Entries: bars(a, s1, 30), Quotes: quote(a, 11), Progress: through(30)})
		r.check(r.store.Close())
		r.open(taping)
		r.send(60, feed.Batch{Entries: bars(a, s1, 60), Quotes: quote(a, 12), Progress: through(60)})
		c := r.connect(true)
		c.ask("sub", `"symbols":[%q],"ch":["bar","tick"]`, a)
		// The store counts the last second before a tape stops as lost too.
		c.expectSteps("unrecorded0-30", "A@1 tickA=10", "A@30", "A@60 tickA=12", end)
	})
}

// recordAtRandom records five minutes in which anything may happen to two symbols.
func (r *rig) recordAtRandom(random *rand.Rand) {
	for n := 1; n <= 300; n++ {
		closing := feed.Batch{Progress: through(float64(n))}
		for i, symbol := range []market.Symbol{a, b} {
			if random.IntN(3) > 0 {
				closing.Entries = append(closing.Entries, bar(symbol, s1, n))
			}
			if n%60 == 0 {
				closing.Entries = append(closing.Entries, bar(symbol, m1, n))
			}
			r.send(float64(n)+0.125*float64(i+1), feed.Batch{
				Quotes: quote(symbol, random.Int64N(3)), Books: book(symbol, 8+random.Int64N(2), random.Int64N(8)), QuoteRound: random.IntN(3) == 0,
			})
		}
		r.send(float64(n)+0.5, closing)
	}
}

// trade plays a strategy that makes requests at random, and returns all that it saw.
func (c *client) trade(random *rand.Rand, channels string) (seen []string) {
	c.ask("sub", `"symbols":[%q],"ch":[%s],"tf":["1s","1m"],"depth":1,"closed":true`, a, channels)
	for step := c.step(); step != end; step = c.step() {
		if step == "" {
			continue
		}
		seen = append(seen, step)
		switch random.IntN(40) {
		case 0:
			seen = append(seen, c.ask("sub", `"symbols":[%q,%q],"ch":["bar"],"history":2`, a, b))
			c.ask("unsub", `"symbols":[%q,%q],"sub":%d`, a, b, c.lastID)
		case 1:
			seen = append(seen, c.ask("sub", `"symbols":[%q],"ch":[%s],"tf":["1s","1m"],"depth":1,"history":1,"join":1`, b, channels))
		case 2:
			c.ask("unsub", `"symbols":[%q]`, b)
		}
	}
	return seen
}

func TestRunningAheadChangesNothing(t *testing.T) {
	run(t, taping, func(r *rig) {
		r.recordAtRandom(rand.New(rand.NewPCG(1, 1)))
		for seed, channels := range []string{`"bar"`, `"bar","quote"`, `"bar","tick","quote","book"`} {
			want := r.connect(true).trade(rand.New(rand.NewPCG(2, uint64(seed))), channels)
			c := r.connect(true)
			c.ahead = true
			got := c.trade(rand.New(rand.NewPCG(2, uint64(seed))), channels)
			if len(got) != len(want) || len(want) < 300 {
				t.Errorf("%s: %d steps and answers, and %d one at a time", channels, len(got), len(want))
			}
			for i := range min(len(got), len(want)) {
				c.expect(got[i], want[i])
			}
		}
	})
}

func TestRunningAheadSavesRoundTrips(t *testing.T) {
	run(t, barsOnly, func(r *rig) {
		for n := 1; n <= 2000; n++ {
			r.record(bars(a, s1, n))
		}
		c := r.connect(true)
		c.ahead = true
		c.ask("sub", `"symbols":[%q],"ch":["bar"]`, a)
		trips := 0
		for n := 1; n <= 2000; n++ {
			if len(c.steps) == 0 {
				trips++
			}
			c.expectSteps(fmt.Sprint("A@", n))
		}
		if trips > 20 {
			t.Errorf("%d round trips", trips)
		}
	})
}
