package feed_test

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

func stocks(n int) (symbols []market.Symbol) {
	for i := range n {
		symbols = append(symbols, market.Symbol(fmt.Sprintf("NSE.S%03d-EQ", i)))
	}
	return symbols
}

// busiest returns the most calls in any window, both its ends included.
func busiest(polls []scriptPoll, window time.Duration) (most int) {
	first := 0
	for i, poll := range polls {
		for poll.at.Sub(polls[first].at) > window {
			first++
		}
		most = max(most, i+1-first)
	}
	return most
}

func TestFailoverAndBackLosesNoVolume(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		s.tradeFor(10*time.Second, symA)
		s.drop(io.EOF)
		s.tradeFor(30*time.Second, symA)
		s.with(func() { s.dialErr = nil })
		s.tradeFor(30*time.Second, symA)
		polls := len(s.polled())
		s.tradeFor(30*time.Second, symA)
		equal(t, "polls once live", len(s.polled()), polls)
		equalLists(t, "states", r.states(), feed.Connecting, feed.Live, feed.Connecting, feed.Degraded, feed.Live)
		r.stop()
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(1000))
		equal(t, "largest bar", sum.largestBar, market.Int(10))
		equal(t, "polled", sum.flags.Has(market.Polled), true)
	})
}

func TestPollingKeepsToItsShareOfTheLimits(t *testing.T) {
	for limits, perMinute := range map[quota.Limits]int{prime: 120, {PerSecond: 5, PerMinute: 50}: 33} {
		scriptedAt(t, wednesday(10, 0), limits, func(t *testing.T, s *script, r *rig) {
			s.with(func() { s.dialErr = feed.ErrRefused })
			r.want(held, stocks(120)...)
			time.Sleep(3 * time.Minute)
			polls := s.polled()
			equal(t, "calls a minute", busiest(polls, time.Minute), perMinute)
			equal(t, "at most 2 a second", busiest(polls, time.Second) <= 2, true)
			for i, poll := range polls {
				equal(t, "symbols in a call", len(poll.cursors), []int{50, 50, 20}[i%3])
			}
		})
	}
}

func TestTheDaysQuotaLastsTheSession(t *testing.T) {
	scriptedAt(t, wednesday(9, 0), standard, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.dialErr = feed.ErrRefused })
		r.want(held, symA)
		r.expect(feed.Degraded, "market is shut")
		sleepUntil(wednesday(17, 0))
		day, polls := r.Calendar().For(symA).Day(market.TimeOf(time.Now())), s.polled()
		first, last := market.TimeOf(polls[0].at), market.TimeOf(polls[len(polls)-1].at)
		if first != day.Open || last >= day.Close || day.Close.Sub(last) > 10*time.Second {
			t.Errorf("polled from %v to %v", first, last)
		}
		if left := r.Stats()[0].Quota[2]; left.Per != "day" || left.Left != 5000-len(polls) || left.Left < 1000 || left.Left > 1010 {
			t.Errorf("%d polls left %v", len(polls), left)
		}
	})
}

func TestPollingLeavesTheReserve(t *testing.T) {
	scriptedAt(t, wednesday(10, 0), quota.Limits{PerDay: 100}, func(t *testing.T, s *script, r *rig) {
		for range 80 {
			_ = s.traits.Budget.Do(t.Context(), func() error { return nil })
		}
		s.with(func() { s.dialErr = feed.ErrRefused })
		r.want(held, symA)
		time.Sleep(time.Minute)
		r.expect(feed.Down, "reserve")
		equal(t, "polls", len(s.polled()), 0)
	})
}

func TestABadEntryIsSetAside(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() {
			s.dialErr = feed.ErrRefused
			s.badEntry = symB
		})
		r.want(held, symA, symB)
		time.Sleep(3 * time.Second)
		equalLists(t, "losses", r.seen().losses, feed.Loss{Symbol: symB, Channels: everything, Why: feed.Refusal{Code: feed.Unknown, Reason: "no such symbol"}})
		equalLists(t, "the next call", s.polled()[1].cursors, feed.Cursor{Symbol: symA})
	})
}

func TestOneBadSymbolInFiftyIsFoundInThirteenCalls(t *testing.T) {
	symbols := stocks(50)
	for _, bad := range symbols {
		scripted(t, func(t *testing.T, s *script, r *rig) {
			s.with(func() {
				s.dialErr = feed.ErrRefused
				s.badCall = bad
			})
			r.want(held, symbols...)
			time.Sleep(10 * time.Second)
			if losses := r.seen().losses; len(losses) != 1 || losses[0].Symbol != bad {
				t.Fatalf("%s is bad, but got %v", bad, losses)
			}
			if calls := slices.IndexFunc(s.polled(), func(p scriptPoll) bool { return len(p.cursors) == 49 }); calls < 0 || calls > 13 {
				t.Errorf("finding %s took %d calls", bad, calls)
			}
			equal(t, "symbols quoted", len(r.seen().quotes), 49)
		})
	}
}

func TestARateLimitPausesPollingAndIsNoBadToken(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.dialErr = feed.ErrRefused })
		r.want(held, symA)
		s.tradeFor(5*time.Second, symA)
		polls := len(s.polled())
		s.with(func() { s.pollErr = &quota.Exceeded{} })
		s.tradeFor(time.Minute, symA)
		r.expect(feed.Down, "rate-limit")
		equal(t, "polls in the pause", len(s.polled())-polls, 1)
		s.with(func() { s.pollErr = nil })
		s.tradeFor(10*time.Second, symA)
		time.Sleep(time.Second)
		r.expect(feed.Degraded, "polling REST")
		r.stop()
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(750))
		equal(t, "largest bar", sum.largestBar, market.Int(10))
	})
}
