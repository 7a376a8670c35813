package feed_test

import (
	"io"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const symA, symB, symC market.Symbol = "NSE.A-EQ", "NSE.B-EQ", "NSE.C-EQ"

var (
	standard = quota.Limits{PerSecond: 5, PerMinute: 50, PerDay: 5000}
	prime    = quota.Limits{PerSecond: 10, PerMinute: 500, PerDay: 500_000}
)

// scriptedAt runs a test in fake time from start. It may change the script
// before anything is wanted.
func scriptedAt(t *testing.T, start time.Time, limits quota.Limits, test func(*testing.T, *script, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		sleepUntil(start)
		s := newScript(t, limits)
		test(t, s, run(t, s, s.now))
	})
}

// scripted starts in market hours, with no need to spare calls.
func scripted(t *testing.T, test func(*testing.T, *script, *rig)) {
	scriptedAt(t, wednesday(10, 0), prime, test)
}

func TestDialsOnlyWhileSomethingIsWanted(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		time.Sleep(time.Minute)
		r.want(held, symA)
		r.want(0, symA)
		equalLists(t, "subscribed", s.subscribed())
		time.Sleep(10 * time.Second)
		r.want(held, symB)
		r.want(0, symB)
		time.Sleep(time.Hour)
		equalLists(t, "dials", s.dialledAt(), 60)
		equalLists(t, "states", r.states(), feed.Connecting, feed.Live, feed.Idle, feed.Live, feed.Idle)
		s.with(func() { equal(t, "socket", s.socket, nil) })
	})
}

func TestRedialsClimbTheLadderAndThenGoSlowly(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.dialErr = io.EOF })
		r.want(held, symA)
		time.Sleep(2500 * time.Millisecond)
		r.expect(feed.Connecting, "EOF")
		time.Sleep(time.Second)
		r.expect(feed.Degraded, "polling REST")
		time.Sleep(170 * time.Second)
		equalLists(t, "dials", s.dialledAt(), 0, 1, 3, 8, 20, 48, 108, 168)
	})
}

func TestGatewaysThatFailTogetherRedialApart(t *testing.T) {
	fifths := map[time.Duration]bool{}
	for range 5 {
		scripted(t, func(_ *testing.T, s *script, r *rig) {
			r.stop()
			r.jitter = feed.Jitter
			r.start(s.now, s)
			s.with(func() { s.dialErr = io.EOF })
			r.want(held, symA)
			time.Sleep(30 * time.Second)
			s.with(func() { fifths[s.dials[4]] = true })
		})
	}
	times := slices.Sorted(maps.Keys(fifths))
	if len(times) < 2 || times[0] < 16*time.Second || slices.Max(times) > 25*time.Second {
		t.Errorf("the fifth dials came at %v, and should be within a fifth of 20.8 s", times)
	}
}

func TestOnlyAConnectionThatLastsResetsTheLadder(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		for _, seconds := range []time.Duration{3, 3, 3, 40} {
			s.tradeFor(seconds*time.Second, symA)
			s.drop(nil)
		}
		time.Sleep(5 * time.Second)
		equalLists(t, "dials", s.dialledAt(), 0, 3+1, 6+2, 9+5, 49+1)
		equal(t, "reconnects", r.Stats()[0].Reconnects, 4)
	})
}

func TestANewSocketGetsExactlyWhatIsWantedThen(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA, symB)
		s.drop(nil)
		r.want(0, symB)
		r.want(everything, symC)
		time.Sleep(2 * time.Second)
		s.with(func() {
			equal(t, "requests", len(s.socket.told), 1)
			equalLists(t, "told", s.socket.told[0], feed.Interest{Symbol: symA, Channels: held}, feed.Interest{Symbol: symC, Channels: everything})
		})
	})
}

func TestASymbolWantedAgainAtOnceStartsFromANewSnapshot(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		s.tradeFor(5*time.Second, symA)
		r.Want([]feed.Interest{{Symbol: symA}, {Symbol: symA, Channels: held}})
		s.tradeFor(5*time.Second, symA)
		s.with(func() {
			equalLists(t, "told", slices.Concat(s.socket.told[1:]...), feed.Interest{Symbol: symA}, feed.Interest{Symbol: symA, Channels: held})
		})
		r.stop()
		equal(t, "volume", r.audit(symA).volume, market.Int(100))
	})
}

func TestWhatAGivenUpConnectionStillDeliversIsIgnored(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		var old *scriptSocket
		s.with(func() {
			old = s.socket
			s.mute = true
		})
		s.drop(nil)
		s.tradeFor(2*time.Second, symA)
		old.deliver(&feed.Update{Ticks: []feed.Tick{s.tick(symA)}})
		r.expect(feed.Connecting, "EOF")
		equal(t, "quotes", len(r.seen().quotes), 1)
	})
}

func TestAMuteSocketIsNeverLive(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.mute = true })
		r.want(held, symA)
		time.Sleep(time.Minute)
		r.expect(feed.Degraded, "no snapshot")
		equalLists(t, "states", r.states(), feed.Connecting, feed.Degraded)
	})
}

func TestSilenceKillsTheSocketAndLeavesAGap(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		for range 2 {
			s.tradeFor(10*time.Second, symA)
			s.with(func() { s.socket.stalled = true })
			s.tradeFor(40*time.Second, symA)
		}
		r.stop()
		equalLists(t, "dials", s.dialledAt(), 0, 41, 91)
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(1000))
		equal(t, "largest bar", sum.largestBar, market.Int(10))
		equal(t, "gaps", len(sum.gaps), 2)
	})
}

func TestSilenceMeansNothingWhileTheMarketIsShut(t *testing.T) {
	scriptedAt(t, wednesday(8, 15), prime, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		time.Sleep(time.Hour + time.Minute)
		equalLists(t, "dials", s.dialledAt(), 0, 3630)
	})
}

func TestAThinContractDoublesTheSilenceLimit(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		time.Sleep(40 * time.Minute)
		var waits []int
		for dials := s.dialledAt(); len(dials) > 1; dials = dials[1:] {
			waits = append(waits, dials[1]-dials[0]-1)
		}
		equalLists(t, "silences", waits, 30, 60, 120, 240, 480, 600, 600)
		equal(t, "gaps", len(r.audit(symA).gaps), 0)

		s.tradeFor(11*time.Minute, symA)
		time.Sleep(32 * time.Second)
		equal(t, "dials once it has been busy", len(s.dialledAt()), 9)
	})
}

func TestARefusalStartsPollingAtOnce(t *testing.T) {
	for refusal, dials := range map[error][]int{feed.ErrRefused: {0, 1, 3, 8, 20, 48}, feed.ErrToken: {0, 600, 1200}} {
		scripted(t, func(t *testing.T, s *script, r *rig) {
			s.with(func() { s.dialErr = refusal })
			r.want(held, symA)
			r.expect(feed.Degraded, "log in")
			equal(t, "polls", len(s.polled()), 1)
			time.Sleep(time.Duration(slices.Max(dials)+1) * time.Second)
			equalLists(t, "dials", s.dialledAt(), dials...)
		})
	}
}

func TestBooksAreStaleWhileTheSocketIsDown(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(everything, symA)
		r.want(held, symB)
		s.stream(symA, &feed.Update{Books: []market.Book{{Symbol: symA}}})
		s.drop(io.EOF)
		if books := r.seen().books; len(books) != 2 || books[1].Symbol != symA || !books[1].Stale {
			t.Errorf("got %v", books)
		}
	})
}

func TestWakingFromSleepGivesOneGap(t *testing.T) {
	for name, tickFirst := range map[string]bool{"a tick comes first": true, "the timer comes first": false} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(t *testing.T, s *script, r *rig) {
				r.want(held, symA)
				s.tradeFor(10*time.Second, symA)
				s.with(func() {
					s.slept = time.Hour
					s.totals[symA] = 50_000
				})
				if tickFirst {
					s.trade(symA)
				}
				s.tradeFor(10*time.Second, symA)
				r.stop()
				if dials := s.dialledAt(); len(dials) != 2 || dials[1] > 11 {
					t.Errorf("dialled at %v s", dials)
				}
				sum := r.audit(symA)
				s.with(func() { equal(t, "volume", sum.volume, market.Int(s.totals[symA])) })
				equal(t, "largest bar", sum.largestBar, market.Int(10))
				equal(t, "flat bars", sum.flags.Has(market.Flat), false)
				if len(sum.gaps) != 1 || sum.gaps[0].End.Sub(sum.gaps[0].Start) < time.Hour-time.Second {
					t.Errorf("gaps: %v", sum.gaps)
				}
			})
		})
	}
}
