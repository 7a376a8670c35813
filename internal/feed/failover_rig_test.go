package feed_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// brokers is a market of scripts named "a", "b" and so on, which all show the same trades.
type brokers struct {
	*rig
	all  []*script
	a, b *script
}

// withBrokers runs a test in market hours, with a script for each capacity.
func withBrokers(t *testing.T, capacities []int, test func(*testing.T, *brokers)) {
	synctest.Test(t, func(t *testing.T) {
		sleepUntil(wednesday(10, 0))
		m := &brokers{}
		var venues []feed.Venue
		for i, capacity := range capacities {
			s := newScript(t, prime)
			s.traits.Name = string(rune('a' + i))
			s.traits.Capacity = capacity
			m.all = append(m.all, s)
			venues = append(venues, s)
		}
		m.a = m.all[0]
		m.b = m.all[1]
		m.rig = runAll(t, m.a.now, venues...)
		test(t, m)
	})
}

func withTwoBrokers(t *testing.T, test func(*testing.T, *brokers)) {
	withBrokers(t, []int{10, 10}, test)
}

// tradeFor trades each symbol once a second.
func (m *brokers) tradeFor(span time.Duration, symbols ...market.Symbol) {
	for range span / time.Second {
		time.Sleep(time.Second)
		m.trade(symbols...)
	}
}

func (m *brokers) trade(symbols ...market.Symbol) {
	for _, symbol := range symbols {
		for _, s := range m.all {
			s.trade(symbol)
		}
	}
}

func (s *script) stall() {
	s.with(func() {
		if s.socket != nil {
			s.socket.stalled = true
		}
	})
}

// stats returns a broker's, once they have had their second to be brought up to date.
func (m *brokers) stats(s *script) feed.Stats {
	time.Sleep(time.Second)
	synctest.Wait()
	return m.Stats()[slices.Index(m.all, s)]
}

// feeders returns the brokers that a symbol's seconds came from, in turn.
func (m *brokers) feeders(symbol market.Symbol) (names []string) {
	seen := m.seen()
	for i := range seen.entries {
		if e := &seen.entries[i]; e.Symbol == symbol && e.Timeframe == market.Second1 {
			names = append(names, seen.fedBy[i])
		}
	}
	return slices.Compact(names)
}

// expectUnbroken stops the market, and checks that each trade of 10 has its own
// second, which came no more than 3 s later than the next trade would have sent it.
func (m *brokers) expectUnbroken(symbol market.Symbol) {
	m.t.Helper()
	m.stop()
	sum, seen := m.audit(symbol), m.seen()
	equalLists(m.t, "gaps", sum.gaps)
	equal(m.t, "volume", sum.volume, market.Int(m.a.totals[symbol]))
	equal(m.t, "largest bar", sum.largestBar, market.Int(10))
	for i, e := range seen.entries {
		if e.Symbol != symbol || e.Timeframe != market.Second1 {
			continue
		}
		last := e.End >= m.a.stamp()
		if wait := seen.sentAt[i].Sub(e.End.UTC()); wait > 3*time.Second || e.Flags&^market.Flat != 0 && !last {
			m.t.Errorf("%v came after %v", e, wait)
		}
	}
}
