package feed_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

var failures = map[string]func(*script){
	"drops":  func(s *script) { s.drop(io.EOF) },
	"stalls": (*script).stall,
	"loses its login": func(s *script) {
		s.with(func() { s.pollErr = feed.ErrToken })
		s.drop(feed.ErrToken)
	},
}

func TestAStandbyCarriesOnWithNoGap(t *testing.T) {
	for name, fail := range failures {
		for _, noStamps := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", stamps ", !noStamps), func(t *testing.T) {
				withTwoBrokers(t, func(t *testing.T, m *brokers) {
					m.b.with(func() { m.b.noStamps = noStamps })
					m.want(held, symA, symB)
					m.tradeFor(10*time.Second, symA, symB)
					equalLists(t, "standing by", m.Stats()[1].Standby, symA, symB)
					fail(m.a)
					m.tradeFor(5*time.Second, symA)
					equalLists(t, "fed by the standby, the quiet one too", m.Stats()[1].Feeds, symA, symB)
					m.tradeFor(70*time.Second, symA, symB)
					equal(t, "failovers", m.Stats()[0].Failovers, 2)
					equal(t, "unfed", m.Stats()[0].Unfed, 0)
					equal(t, "polls", len(m.a.polled())+len(m.b.polled()), 0)
					m.expectUnbroken(symA)
					m.expectUnbroken(symB)
					equalLists(t, "feeders", m.feeders(symA), "a", "b")
				})
			})
		}
	}
}

func TestATokenThatExpiresCostsNoBar(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.a.with(func() { m.a.credential.Expires = wednesday(10, 1) })
		m.want(held, symA)
		m.tradeFor(90*time.Second, symA)
		equal(t, "state", m.seen().latest[0].State, feed.LoginNeeded)
		equal(t, "displaced", m.Stats()[0].Displaced, 1)
		equal(t, "a login is due", m.Stats()[0].LoginDue != "", true)
		equal(t, "at the other too", m.Stats()[1].LoginDue != "", false)
		m.expectUnbroken(symA)
	})
}

func TestAnIndexStallsByItsStamps(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		const index market.Symbol = "NSE.NIFTY50-INDEX"
		for _, s := range m.all {
			s.with(func() { s.mute = true }) // its snapshots would have a volume
		}
		m.want(held, index)
		for _, s := range m.all {
			s.with(func() { s.socket.stalled = false })
		}
		for second := range 20 {
			if second == 10 {
				m.a.stall()
			}
			for _, s := range m.all {
				quote := market.Quote{Symbol: index, Time: s.stamp(), Last: market.Some(market.Int(25_000))}
				s.stream(index, &feed.Update{Ticks: []feed.Tick{{Quote: quote}}})
			}
			time.Sleep(time.Second)
		}
		m.stop()
		equalLists(t, "feeders", m.feeders(index), "a", "b")
		equal(t, "seconds", len(m.tape.series(index, market.Second1)), 19)
		equal(t, "flags", m.audit(index).flags&^market.Partial, 0)
	})
}

func TestAFlappingBrokerMovesSymbolsOnce(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA)
		for range 5 {
			m.tradeFor(40*time.Second, symA)
			m.a.drop(nil)
		}
		m.tradeFor(5*time.Second, symA)
		m.b.drop(io.EOF)
		m.tradeFor(5*time.Second, symA)
		m.expectUnbroken(symA)
		equalLists(t, "feeders", m.feeders(symA), "a", "b", "a")
	})
}

func TestAThirdBrokerReplacesOneThatHasStalled(t *testing.T) {
	for _, stalled := range []int{0, 1} {
		withBrokers(t, []int{10, 10, 10}, func(t *testing.T, m *brokers) {
			m.want(held, symA, symB)
			m.tradeFor(5*time.Second, symA, symB)
			m.all[stalled].stall()
			m.tradeFor(5*time.Second, symA, symB)
			equal(t, "its state", m.seen().latest[stalled].State, feed.Connecting)
			m.all[1-stalled].drop(io.EOF)
			m.tradeFor(10*time.Second, symA, symB)
			equal(t, "dials of the stalled one", len(m.all[stalled].dialledAt()), 2)
			equalLists(t, "the third feeds", m.Stats()[2].Feeds, symA, symB)
			m.expectUnbroken(symA)
			m.expectUnbroken(symB)
		})
	}
}

// The feeder runs a second behind, so when its symbols leave it has not been silent for long.
func TestASocketThatStallsJustAfterMissingATradeIsNotLive(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		last := m.a.tick(symA)
		m.b.tradeFor(time.Second, symA)
		time.Sleep(time.Second)
		m.a.stream(symA, &feed.Update{Ticks: []feed.Tick{last}})
		m.a.stall()
		m.b.tradeFor(4*time.Second, symA)
		equalLists(t, "the standby feeds", m.stats(m.b).Feeds, symA)
		equal(t, "the first one's state", m.seen().latest[0].State, feed.Connecting)
		equalLists(t, "it stands by for", m.Stats()[0].Standby)
		equal(t, "displaced", m.Stats()[0].Displaced, 1)
	})
}

func TestLateTicksAndWildReadingsCountAgainstTheBrokerThatSentThem(t *testing.T) {
	withBrokers(t, []int{1, 1}, func(t *testing.T, m *brokers) {
		m.want(held, symA, symB)
		m.tradeFor(5*time.Second, symA, symB)
		var late, wild feed.Tick
		m.b.with(func() {
			m.b.totals[symB] += 10
			late = m.b.tick(symB)
		})
		m.tradeFor(4*time.Second, symA)
		wild = m.b.tick(symB)
		wild.Volume = market.Some(market.Int(-1))
		m.b.stream(symB, &feed.Update{Ticks: []feed.Tick{late, wild}})
		first, second := m.stats(m.a), m.stats(m.b)
		equalLists(t, "late", []uint64{first.LateTicks, second.LateTicks}, 0, 1)
		equalLists(t, "set aside", []uint64{first.SetAside, second.SetAside}, 0, 1)
	})
}

func TestAStandbyThatIsBehindRepeatsNothing(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		time.Sleep(time.Second)
		m.a.trade(symA)
		time.Sleep(time.Second)
		m.a.trade(symA)
		m.a.drop(io.EOF)
		m.b.trade(symA)
		m.b.trade(symA)
		m.tradeFor(5*time.Second, symA)
		m.expectUnbroken(symA)
		equal(t, "quotes, the snapshot's included", len(m.seen().quotes), 13)
	})
}

func TestAStandbyThatHasStalledTooGivesAnOrdinaryGap(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		m.b.stall()
		m.tradeFor(5*time.Second, symA)
		m.a.drop(io.EOF)
		m.tradeFor(20*time.Second, symA)
		m.stop()
		sum := m.audit(symA)
		equal(t, "volume", sum.volume, market.Int(300))
		equal(t, "largest bar", sum.largestBar, market.Int(10))
		equal(t, "gaps", len(sum.gaps), 1)
	})
}

func TestTheBookComesFromTheStandbyAtOnce(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(everything, symA)
		for i, s := range m.all {
			s.stream(symA, &feed.Update{Books: []market.Book{{Symbol: symA, Time: market.Time(i + 1)}}})
		}
		m.a.drop(io.EOF)
		if books := m.seen().books; len(books) != 2 || books[0].Time != 1 || books[1].Time != 2 || books[1].Stale {
			t.Errorf("got %v", books)
		}
	})
}

func TestBrokersThatDisagreeAreReportedAndSwitchWithAGap(t *testing.T) {
	for what, distort := range map[string]func(*script){ // the totals keep their prices, which repeat every 7
		"a higher total": func(s *script) { s.totals[symA] += 7000 },
		"a lower total":  func(s *script) { s.totals[symA] -= 70 },
		"another price":  func(s *script) { s.priceOffset = 2 },
	} {
		for name, fail := range failures {
			t.Run(what+" when the feeder "+name, func(t *testing.T) {
				withTwoBrokers(t, func(t *testing.T, m *brokers) {
					m.want(held, symA)
					m.tradeFor(20*time.Second, symA)
					m.b.with(func() { distort(m.b) })
					m.tradeFor(15*time.Second, symA)
					equalLists(t, "disagreeing", m.Stats()[0].Disagree, symA)
					equal(t, "warnings", len(m.Stats()[0].Warnings), 1)
					fail(m.a)
					m.tradeFor(10*time.Second, symA)
					m.stop()
					sum := m.audit(symA)
					equal(t, "largest bar", sum.largestBar, market.Int(10))
					if len(sum.gaps) != 1 || sum.gaps[0].Volume.Known() {
						t.Errorf("gaps: %v", sum.gaps)
					}
					equalLists(t, "feeders", m.feeders(symA), "a", "b")
				})
			})
		}
	}
}

func TestACommodityInAnotherUnitGivesAGapOfUnknownVolume(t *testing.T) {
	for _, c := range []struct {
		symbol        market.Symbol
		first, second int64 // the brokers' units
		missed        int64 // after a total of 100
		known         bool
	}{{crude, 1, 100, 10, false}, {crude, 100, 1, 10, false}, {crude, 1, 1, 10, true}, {symA, 1, 1, 700, true}} {
		withTwoBrokers(t, func(t *testing.T, m *brokers) {
			m.a.with(func() { m.a.unit = c.first })
			m.b.with(func() { m.b.faults = faults{unit: c.second, dialErr: io.EOF} }) // so the two are never compared
			m.want(held, c.symbol)
			m.tradeFor(10*time.Second, c.symbol)
			m.a.drop(io.EOF)
			m.b.with(func() {
				m.b.faults = faults{unit: c.second, credential: feed.Credential{Version: "2"}}
				m.b.totals[c.symbol] += c.missed
			})
			m.tradeFor(20*time.Second, c.symbol)
			m.stop()
			if gaps := m.audit(c.symbol).gaps; len(gaps) != 1 || gaps[0].Volume.Known() != c.known {
				t.Errorf("%+v: gaps %v", c, gaps)
			}
		})
	}
}

func TestACommodityThatResumesInAnotherUnitGivesAGapOfUnknownVolume(t *testing.T) {
	resumes := map[string]func(*brokers){
		"a restart without the first broker": func(m *brokers) {
			m.stop()
			m.start(m.a.now, m.b)
		},
		"a restart that prefers the second": func(m *brokers) {
			m.stop()
			m.start(m.a.now, m.b, m.a)
		},
		"a restart with the first logged out": func(m *brokers) {
			m.stop()
			m.a.with(func() { m.a.credential.Err = io.EOF })
			m.start(m.a.now, m.a, m.b)
		},
		"a new subscription with the first logged out": func(m *brokers) {
			m.want(0, crude)
			m.a.with(func() { m.a.credential.Err = io.EOF })
			m.a.drop(io.EOF)
			time.Sleep(2 * time.Second)
		},
	}
	for name, resume := range resumes {
		for _, units := range [][2]int64{{1, 100}, {100, 1}, {1, 1}} {
			withTwoBrokers(t, func(t *testing.T, m *brokers) {
				m.a.with(func() { m.a.unit = units[0] })
				m.b.with(func() { m.b.dialErr = io.EOF })
				m.want(held, crude)
				m.tradeFor(10*time.Second, crude)
				m.b.with(func() { m.b.faults = faults{unit: units[1], credential: feed.Credential{Version: "2"}} })
				resume(m)
				m.tradeFor(3*time.Second, crude)
				m.want(held, crude)
				m.tradeFor(20*time.Second, crude)
				m.stop()
				if gaps := m.audit(crude).gaps; len(gaps) != 1 || gaps[0].Volume.Known() != (units[0] == units[1]) {
					t.Errorf("%s, in units of %v: gaps %v", name, units, gaps)
				}
			})
		}
	}
}

func TestARestartOnTheSameBrokerKnowsWhatACommodityTraded(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.a.with(func() { m.a.credential.Err = io.EOF })
		time.Sleep(2 * time.Second)
		m.want(held, crude)
		m.tradeFor(10*time.Second, crude)
		m.stop()
		m.tradeFor(70*time.Second, crude)
		m.start(m.a.now, m.a, m.b)
		m.want(held, crude)
		m.tradeFor(10*time.Second, crude)
		m.stop()
		equal(t, "volume", m.audit(crude).volume, market.Int(900))
	})
}

func TestOneWildTotalOfAStandbyMovesNothing(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA, symB)
		m.tradeFor(5*time.Second, symA, symB)
		wild := m.b.tick(symA)
		wild.Volume = market.Some(market.Int(5000))
		m.b.stream(symA, &feed.Update{Ticks: []feed.Tick{wild}})
		m.tradeFor(20*time.Second, symB)
		equalLists(t, "disagreeing", m.Stats()[0].Disagree, symA)
		m.tradeFor(3*time.Second, symA, symB)
		equalLists(t, "disagreeing after the next trades", m.Stats()[0].Disagree)
		equal(t, "failovers", m.Stats()[0].Failovers, 0)
		m.expectUnbroken(symA)
	})
}

func TestCapacityIsPooledInOrderOfPreference(t *testing.T) {
	withBrokers(t, []int{2, 2}, func(t *testing.T, m *brokers) {
		equal(t, "capacity", m.Info().Capacity, 4)
		m.want(held, symA, symB, symC)
		equalLists(t, "the first feeds", m.stats(m.a).Feeds, symA, symB)
		equalLists(t, "the second feeds", m.stats(m.b).Feeds, symC)
		equalLists(t, "and stands by for", m.stats(m.b).Standby, symA)
		m.want(held, crude)
		equalLists(t, "a standby gives way", m.b.subscribed(), crude, symC)
	})
}

func TestWithNoStandbyAStreamComesBeforePolling(t *testing.T) {
	withBrokers(t, []int{2, 1, 1}, func(t *testing.T, m *brokers) {
		c := m.all[2]
		c.with(func() { c.unlisted = symB })
		m.want(held, symA, symB) // so the second stands by for symA, and none for symB
		m.tradeFor(5*time.Second, symA, symB)
		m.a.drop(io.EOF)
		m.tradeFor(20*time.Second, symA, symB)
		equalLists(t, "the third has taken", m.stats(c).Feeds, symA)
		equalLists(t, "to make room at the second for", m.stats(m.b).Feeds, symB)
		equal(t, "polls", len(m.a.polled()), 0)
		m.stop()
		for _, symbol := range []market.Symbol{symA, symB} {
			equal(t, "volume", m.audit(symbol).volume, market.Int(250))
		}
	})
}

func TestWithNoRoomWhoeverCanPolls(t *testing.T) {
	withBrokers(t, []int{1, 1}, func(t *testing.T, m *brokers) {
		m.want(held, symA, symB)
		m.tradeFor(5*time.Second, symA, symB)
		m.a.drop(feed.ErrRefused)
		m.tradeFor(10*time.Second, symA, symB)
		equal(t, "its own broker polls", m.a.pollsOf(symA) > 0, true)
		m.a.with(func() { m.a.pollErr = feed.ErrToken })
		m.tradeFor(10*time.Second, symA, symB)
		equal(t, "and then the other", m.b.pollsOf(symA) > 0, true)
		equal(t, "unfed", m.Stats()[0].Unfed, 0)
		m.b.with(func() { m.b.pollErr = io.EOF })
		m.tradeFor(5*time.Second, symA, symB)
		equal(t, "unfed once that fails too", m.Stats()[0].Unfed, 1)
		m.a.with(func() { m.a.faults = faults{credential: feed.Credential{Version: "2"}} })
		m.tradeFor(5*time.Second, symA, symB)
		m.expectUnbroken(symB)
		equal(t, "volume", m.audit(symA).volume, market.Int(350))
		equal(t, "largest bar", m.audit(symA).largestBar, market.Int(10))
	})
}

func TestAStallWithNoStandbyIsAGapFromThatBrokersLastWord(t *testing.T) {
	withBrokers(t, []int{1, 1}, func(t *testing.T, m *brokers) {
		m.want(held, symA, symB)
		m.tradeFor(5*time.Second, symA, symB)
		stalledAt := m.a.stamp()
		m.a.stall()
		m.tradeFor(40*time.Second, symA, symB)
		m.expectUnbroken(symB)
		if gaps := m.audit(symA).gaps; len(gaps) != 1 || gaps[0].Start != stalledAt.Add(time.Second) {
			t.Errorf("gaps: %v", gaps)
		}
	})
}

func TestAnInstrumentThatOnlySomeBrokersServe(t *testing.T) {
	withBrokers(t, []int{1, 2}, func(t *testing.T, m *brokers) {
		m.b.with(func() { m.b.unlisted = symB })
		found, err := m.Search(t.Context(), "a", 5)
		if err != nil || len(found) != 2 || found[0].Symbol != symA {
			t.Errorf("the search gave %v, %v", found, err)
		}
		_, err = m.Market.Candles(t.Context(), "b", symB, market.Minute1, 0, 0)
		equal(t, "no candles there", errors.Is(err, feed.ErrNoCandles), true)

		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		m.want(held, symB)
		m.tradeFor(5*time.Second, symA, symB)
		equalLists(t, "the first has made room", m.a.subscribed(), symB)

		m.b.with(func() { m.b.unlisted = symC })
		m.want(held, symC)
		if losses := m.seen().losses; len(losses) != 1 || losses[0].Symbol != symC || losses[0].Why.Code != feed.Capacity {
			t.Errorf("losses: %v", losses)
		}
		m.expectUnbroken(symA)
		m.expectUnbroken(symB)
	})
}

func TestASymbolIsDroppedOnlyWhenEveryBrokerRefusesIt(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		refusal := &feed.Update{Losses: []feed.Loss{{Symbol: symA, Why: feed.Refusal{Code: feed.Unknown}}}}
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		m.a.stream(symA, refusal)
		m.tradeFor(5*time.Second, symA)
		equal(t, "losses", len(m.seen().losses), 0)
		m.b.stream(symA, refusal)
		equal(t, "losses after the second", len(m.seen().losses), 1)
		m.expectUnbroken(symA)
	})
}

func TestABrokerWhoseListIsAwayJoinsLater(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.a.with(func() { m.a.lookupErr = io.EOF })
		m.b.with(func() { m.b.unlisted = symB })
		_, err := m.Lookup(t.Context(), symB)
		equal(t, "a symbol that only it may have is worth retrying", err, io.EOF)
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		m.a.with(func() { m.a.lookupErr = nil })
		m.tradeFor(35*time.Second, symA)
		equalLists(t, "standing by", m.Stats()[0].Standby, symA)
		m.expectUnbroken(symA)
	})
}

func TestAMuteFeederGivesWayToItsStandby(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.a.with(func() { m.a.mute = true })
		m.want(held, symA)
		time.Sleep(6 * time.Second)
		equal(t, "quotes", len(m.seen().quotes), 1)
		m.tradeFor(5*time.Second, symA)
		m.expectUnbroken(symA)
	})
}

func TestSleepIsOneGapWhateverStandsBy(t *testing.T) {
	withTwoBrokers(t, func(t *testing.T, m *brokers) {
		m.want(held, symA)
		m.tradeFor(5*time.Second, symA)
		for _, s := range m.all {
			s.with(func() {
				s.slept = time.Hour
				s.totals[symA] = 5000
			})
		}
		m.tradeFor(10*time.Second, symA)
		m.stop()
		sum := m.audit(symA)
		equal(t, "volume", sum.volume, market.Int(5100))
		equal(t, "gaps", len(sum.gaps), 1)
		equalLists(t, "feeders", m.feeders(symA), "a")
	})
}

func TestRandomFaultsOfThreeBrokersLoseNoVolume(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			withBrokers(t, []int{1 + random.IntN(3), 1 + random.IntN(3), 1}, func(t *testing.T, m *brokers) {
				symbols := []market.Symbol{symA, symB, symC}
				m.want(held, symbols...)
				m.tradeFor(time.Second, symbols...)
				for range 200 {
					time.Sleep(time.Duration(1+random.IntN(1500)) * time.Millisecond)
					m.trade(symbols[random.IntN(len(symbols))])
					if random.IntN(10) == 0 {
						trouble(random, m.all[random.IntN(len(m.all))], m.rig, symB)
					}
				}
				for _, s := range m.all {
					s.with(func() { s.faults = faults{} })
					s.drop(nil)
				}
				m.tradeFor(90*time.Second, symbols...)
				equal(t, "unfed", m.Stats()[0].Unfed, 0)
				m.stop()
				for _, symbol := range symbols {
					if sum := m.audit(symbol); sum.volume != market.Int(m.a.totals[symbol]) {
						t.Errorf("%s has a volume of %v for %d, with the gaps %v", symbol, sum.volume, m.a.totals[symbol], sum.gaps)
					}
				}
				equalLists(t, "losses", m.seen().losses)
			})
		})
	}
}
