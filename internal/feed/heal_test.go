package feed_test

import (
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestBarsInTheFutureAreSetAsideOnceTheVenueAgrees(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		future := s.stamp().Add(365 * 24 * time.Hour)
		r.tape.entries = []series.Entry{{Bar: market.Bar{Symbol: symA, Start: future, End: future.Add(time.Second), Volume: market.Int(7)}}}
		r.tape.marks[symA] = series.Mark{Symbol: symA, Through: future.Add(time.Second)}

		instrument, err := r.Lookup(t.Context(), symA)
		if err != nil || instrument.Ends != (series.Ends{}) {
			t.Fatalf("the look-up gave %v, %v", instrument.Ends, err)
		}
		r.want(held, symA)
		s.tradeFor(10*time.Second, symA)
		r.stop()
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(100))
		equal(t, "late", sum.flags.Has(market.Late), false)
	})
}

func TestASlowLocalClockCostsNoRecordedBar(t *testing.T) {
	for _, slow := range []time.Duration{30 * time.Second, 3 * time.Hour, 400 * 24 * time.Hour} {
		scripted(t, func(t *testing.T, s *script, r *rig) {
			r.want(held, symA)
			s.tradeFor(10*time.Second, symA)
			r.stop()
			r.start(func() time.Time { return s.now().Add(-slow) }, s)
			r.want(held, symA)
			s.tradeFor(10*time.Second, symA)
			r.stop()
			equal(t, "volume", r.audit(symA).volume, market.Int(200))
		})
	}
}
