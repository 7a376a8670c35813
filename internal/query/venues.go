package query

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// venues is the candles of all the venues of a market.
type venues struct {
	market Market
	all    []*candles // in order of preference

	mu     sync.Mutex
	queued map[*candles]int // calls that a venue was chosen for, and its quota may not show yet
}

func newVenues(life context.Context, m Market, recording *store.Store, log *slog.Logger) *venues {
	v := &venues{market: m, queued: map[*candles]int{}}
	for _, venue := range m.Info().Venues {
		v.all = append(v.all, newCandles(life, m, venue, recording.Provider(store.Candles.Of(venue)), log))
	}
	return v
}

func (v *venues) now() market.Time { return market.TimeOf(v.market.Now()) }

// find returns the candles of the first venue that gives any. Two venues' candles
// are never mixed. If none gives any, it returns the fullest cache, and an error
// unless every venue that has the timeframe answered.
func (v *venues) find(r request) (best answer, failure error) {
	order, done := v.choose(r.key)
	defer done()
	answered := false
	for _, c := range order {
		known, err := c.find(r)
		switch {
		case err == nil && len(known.candles)+len(known.refused) > 0:
			return known, nil
		case err == nil:
			answered = true
		case !errors.Is(err, feed.ErrNoCandles):
			failure = err
		}
		if len(known.candles) > len(best.candles) {
			best = known
		}
	}
	if failure == nil && !answered {
		failure = feed.ErrNoCandles
	}
	return best, failure
}

// readiness is how soon a venue can answer. The lowest is asked first.
type readiness uint8

const (
	hasAnswered readiness = iota // lately, for this series, so it may need no call
	hasQuota
	secondSpent
	minuteSpent
	daySpent
)

var spentReadiness = map[string]readiness{"second": secondSpent, "minute": minuteSpent, "day": daySpent}

// choose returns the venues in the order to ask them, and counts a call against
// the first until done is called.
func (v *venues) choose(k key) (order []*candles, done func()) {
	if len(v.all) == 1 {
		return v.all, func() {}
	}
	quotas := map[string][]feed.Quota{}
	for _, stats := range v.market.Stats() {
		quotas[stats.Venue] = stats.Quota
	}
	now := v.now()

	v.mu.Lock()
	defer v.mu.Unlock()
	ready := map[*candles]readiness{}
	for _, c := range v.all {
		ready[c] = quotaReadiness(quotas[c.venue], v.queued[c])
		if c.answeredLately(k, now) {
			ready[c] = hasAnswered
		}
	}
	order = slices.Clone(v.all)
	slices.SortStableFunc(order, func(a, b *candles) int {
		if ready[a] == ready[b] && ready[a] > hasQuota {
			return cmp.Compare(v.queued[a], v.queued[b])
		}
		return cmp.Compare(ready[a], ready[b])
	})
	first := order[0]
	v.queued[first]++
	return order, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.queued[first]--
	}
}

func quotaReadiness(quotas []feed.Quota, queued int) readiness {
	ready := hasQuota
	for _, q := range quotas {
		if q.Left <= queued {
			ready = max(ready, spentReadiness[q.Per])
		}
	}
	return ready
}
