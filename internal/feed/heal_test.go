package feed_test

import (
	"sync"
	"testing"
	"testing/synctest"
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

// recordAhead makes the venue one whose time only a trade tells, and has the symbols recorded past it.
func recordAhead(s *script, r *rig, by time.Duration, symbols ...market.Symbol) {
	r.stop()
	s.traits.ByTrade = true
	end := s.stamp().Add(by)
	for _, symbol := range symbols {
		r.tape.entries = append(r.tape.entries, series.Entry{Bar: market.Bar{Symbol: symbol, Start: end.Add(-time.Second), End: end}})
		r.tape.fedBy = append(r.tape.fedBy, s.traits.Name)
	}
	r.start(s.now, s)
}

func TestAnySymbolThatIsLookedUpCanTellTheVenuesTime(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		recordAhead(s, r, time.Minute, symA, symB)
		var lookups sync.WaitGroup
		for _, symbol := range []market.Symbol{symA, symB} {
			lookups.Go(func() {
				_, err := r.Lookup(t.Context(), symbol)
				equal(t, "the look-up of "+string(symbol), err, nil)
			})
			synctest.Wait()
		}
		s.tradeFor(3*time.Second, symB)
		lookups.Wait()
		equalLists(t, "still streamed", s.subscribed())
	})
}

func TestASymbolThatIsWantedWhileItIsProbedGetsItsBars(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		recordAhead(s, r, 12*time.Second, symA)
		var probing sync.WaitGroup
		probing.Go(func() { _, _ = r.Lookup(t.Context(), symA) })
		time.Sleep(3 * time.Second) // the recording is now too little ahead to be questioned
		r.want(held, symA)
		probing.Wait()
		s.tradeFor(10*time.Second, symA)
		r.stop()
		equal(t, "volume", r.audit(symA).volume, market.Int(100))
	})
}
