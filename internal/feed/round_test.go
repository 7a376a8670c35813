package feed_test

import (
	"io"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// linger holds symbols for a client that has gone.
func (r *rig) linger(symbols ...market.Symbol) {
	var changes []feed.Interest
	for _, symbol := range slices.Sorted(slices.Values(symbols)) {
		changes = append(changes, feed.Interest{Symbol: symbol, Channels: held, Lingering: true})
	}
	r.Want(changes)
	synctest.Wait()
}

func (s *script) pollsOf(symbol market.Symbol) (count int) {
	for _, poll := range s.polled() {
		if slices.Contains(poll.cursors, feed.Cursor{Symbol: symbol}) {
			count++
		}
	}
	return count
}

func TestLingeringSymbolsCostAnActiveOneNothing(t *testing.T) {
	type cost struct{ calls, ofActive int }
	for _, limits := range []quota.Limits{standard, prime} {
		var costs []cost
		for _, lingering := range [][]market.Symbol{nil, append(stocks(98), crude)} {
			scriptedAt(t, wednesday(10, 0), limits, func(t *testing.T, s *script, r *rig) {
				s.with(func() { s.dialErr = feed.ErrRefused })
				r.want(held, symA)
				r.linger(lingering...)
				time.Sleep(3 * time.Minute)
				costs = append(costs, cost{calls: len(s.polled()), ofActive: s.pollsOf(symA)})
				equal(t, "symbols in a call", len(s.polled()[1].cursors), min(50, 1+len(lingering)))
			})
		}
		equal(t, "cost", costs[1], costs[0])
	}
}

func TestLingeringSymbolsAloneArePolledOnlyFromPlenty(t *testing.T) {
	for limits, polled := range map[quota.Limits]bool{standard: false, prime: true} {
		scriptedAt(t, wednesday(10, 0), limits, func(t *testing.T, s *script, r *rig) {
			s.with(func() { s.dialErr = feed.ErrRefused })
			r.linger(stocks(2000)...)
			time.Sleep(5 * time.Second)
			equal(t, "polled", len(s.polled()) > 0, polled)
			r.expect(feed.Degraded, "")
			r.want(held, symA)
			time.Sleep(time.Second)
			equal(t, "a newcomer is polled at once", s.pollsOf(symA) > 0, true)
		})
	}
}

func TestWhatTradedWhileASymbolGaveWayIsAGap(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.dialErr = feed.ErrRefused })
		r.want(held, append(stocks(50), symA)...)
		time.Sleep(3 * time.Second)
		s.tradeFor(10*time.Second, symA)
		r.linger(symA)
		s.tradeFor(30*time.Second, symA)
		r.want(held, symA)
		s.tradeFor(10*time.Second, symA)
		time.Sleep(3 * time.Second)
		r.stop()
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(500))
		equal(t, "no giant bar", sum.largestBar.Less(market.Int(30)), true)
	})
}

func TestABurstOfHistoryDoesNotStarvePolling(t *testing.T) {
	scriptedAt(t, wednesday(10, 0), standard, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.dialErr = feed.ErrRefused })
		r.want(held, symA)
		time.Sleep(time.Minute)
		var history sync.WaitGroup
		for range 100 {
			history.Go(func() { equal(t, "history", s.traits.Budget.Do(t.Context(), func() error { return nil }), nil) })
		}
		history.Wait()
		time.Sleep(time.Minute)
		polls := s.polled()
		for i := 1; i < len(polls); i++ {
			if wait := polls[i].at.Sub(polls[i-1].at); wait > 7*time.Second {
				t.Errorf("poll %d came after %v", i, wait)
			}
		}
		equalLists(t, "states", r.states(), feed.Connecting, feed.Degraded)
	})
}

func TestFailingPollsBackOffAndRecover(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() {
			s.dialErr = feed.ErrRefused
			s.pollErr = io.EOF
		})
		r.want(held, symA)
		time.Sleep(4 * time.Minute)
		var seconds []int
		for _, poll := range s.polled() {
			seconds = append(seconds, int(poll.at.Sub(s.start).Seconds()))
		}
		equalLists(t, "polls", seconds, 0, 1, 3, 7, 15, 31, 63, 123, 183)
		r.expect(feed.Down, "REST fails too")
		s.with(func() { s.pollErr = nil })
		time.Sleep(10 * time.Second)
		r.expect(feed.Degraded, "polling REST")
		equal(t, "at full pace again", len(s.polled())-len(seconds), 14)
	})
}
