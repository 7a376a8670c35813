package feed_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

func TestOnlyChangedQuotesArePublished(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		var volumes []string
		for _, total := range []int64{700, 700, 693, 707} {
			time.Sleep(time.Second)
			s.with(func() { s.totals[symA] = total - 10 })
			s.trade(symA)
		}
		for _, quote := range r.seen().quotes {
			volumes = append(volumes, quote.Volume.String())
		}
		equalLists(t, "volumes", volumes, "0", "700", "707")
		equal(t, "ticks", r.Stats()[0].Ticks, 5)
		equal(t, "last tick", r.Stats()[0].LastTick, s.stamp())
	})
}

func TestABarClosesOnTimeWithNoFurtherTick(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		time.Sleep(1300 * time.Millisecond)
		s.trade(symA)
		sleepUntil(wednesday(10, 0).Add(3999 * time.Millisecond))
		equal(t, "bars within the grace", len(r.seen().entries), 0)
		time.Sleep(time.Millisecond)
		equal(t, "bars after it", len(r.seen().entries), 1)
	})
}

func TestARestartCarriesOnFromTheRecording(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		s.tradeFor(10*time.Second, symA)
		r.stop()
		equal(t, "volume published by the stop", r.audit(symA).volume, market.Int(100))
		s.tradeFor(10*time.Second, symA)

		r.start(s.now, s)
		_, ends := r.tape.State(symA)
		instrument, _ := r.Lookup(t.Context(), symA)
		equal(t, "ends", instrument.Ends, ends)
		r.want(held, symA)
		s.tradeFor(45*time.Second, symA)
		r.stop()
		sum := r.audit(symA)
		equal(t, "volume", sum.volume, market.Int(650))
		if len(sum.gaps) != 1 || sum.gaps[0].Reason != market.GapRestart || sum.gaps[0].Volume != market.Some(market.Int(100)) {
			t.Errorf("gaps: %v", sum.gaps)
		}
		minutes := r.tape.series(symA, market.Minute1)
		equal(t, "the minute, from both runs", minutes[len(minutes)-1].Volume, market.Int(490))
	})
}

func TestLookupKnowsOfBarsThatAreNotRecordedYet(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.stop()
		r.recording = nil
		r.start(s.now, s)
		r.want(held, symA)
		s.tradeFor(7*time.Second, symA)
		r.Want([]feed.Interest{{Symbol: symA}})
		instrument, _ := r.Lookup(t.Context(), symA)
		_, ends := r.tape.State(symA)
		equal(t, "ends", instrument.Ends, ends)
		equal(t, "the last second", ends[market.Second1], s.stamp().Add(time.Second))
	})
}

// unreadable is a Recording whose disk has failed.
type unreadable struct{ *tape }

func (unreadable) Read(context.Context, market.Symbol, market.Timeframe, market.Time, market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) { yield(series.Entry{}, io.ErrUnexpectedEOF) }
}

func TestAnUnreadableRecordingStopsNoSymbol(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.recording = unreadable{r.tape}
		for range 2 {
			r.want(held, symA)
			s.tradeFor(10*time.Second, symA)
			r.stop()
			s.tradeFor(10*time.Second, symA)
			r.start(s.now, s)
		}
		equal(t, "volume", r.audit(symA).volume, market.Int(300))
	})
}

func TestCandlesAreClosedOnes(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		from := s.stamp()
		time.Sleep(150 * time.Second)
		candles, err := r.Candles(t.Context(), symA, market.Minute1, from, from.Add(time.Hour))
		if len(candles) != 2 || err != nil {
			t.Errorf("got %v, %v", candles, err)
		}
		_, err = r.Candles(t.Context(), symA, market.Second1, from, from.Add(time.Hour))
		equal(t, "no such candles", errors.Is(err, feed.ErrNoCandles), true)
	})
}

func TestAQuoteWithNoStampIsAsOldAsItsLastTrade(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		yesterday := s.stamp().Add(-19 * time.Hour)
		s.with(func() {
			s.noStamps = true
			s.tradedAt[symA] = yesterday
		})
		r.want(held, symA, symB)
		s.tradeFor(time.Second, symA)
		var times []market.Time
		for _, quote := range r.seen().quotes {
			times = append(times, quote.Time)
		}
		equalLists(t, "times", times, yesterday, market.TimeOf(wednesday(0, 0)), s.stamp())
	})
}
