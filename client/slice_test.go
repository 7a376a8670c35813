package client_test

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

var twoTimeframes = []market.Timeframe{market.Second1, market.Second5}

// traded returns the bars that end at second n. TCS trades only every third second.
func traded(n int, tf market.Timeframe) map[market.Symbol]market.Bar {
	bars := map[market.Symbol]market.Bar{}
	for _, symbol := range []market.Symbol{sbin, tcs} {
		if symbol == tcs && tf == market.Second1 && n%3 != 0 {
			continue
		}
		bar := hubtest.Bar(symbol, n).Bar
		bar.Timeframe = tf
		bar.Start = bar.End.Add(-tf.Duration())
		bars[symbol] = bar
	}
	return bars
}

func timeframesEndingAt(n int) []market.Timeframe {
	if n%5 == 0 {
		return twoTimeframes
	}
	return twoTimeframes[:1]
}

// trade publishes the bars of second n, and says that they are all.
func (r *rig) trade(n int) {
	batch := feed.Batch{Progress: series.Progress{Horizon: market.Time(1000 * n)}}
	for _, tf := range timeframesEndingAt(n) {
		bars := traded(n, tf)
		for _, symbol := range slices.Sorted(maps.Keys(bars)) {
			batch.Entries = append(batch.Entries, series.Entry{Bar: bars[symbol]})
		}
	}
	r.source.Publish(&batch)
}

func TestEveryIntervalGivesOneWholeSliceWhateverHappens(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		cuts := rapid.SliceOfN(rapid.IntRange(0, 5000), 0, 5).Draw(rt, "cuts")
		mishaps := rapid.SliceOfN(rapid.SampledFrom([]string{"", "", "", "cut", "restart"}), 0, 20).Draw(rt, "mishaps")
		history := rapid.IntRange(0, 3).Draw(rt, "history")
		passed := t.Run("", func(t *testing.T) {
			bubble(t, func(r *rig) { sliceThrough(r, cuts, mishaps, history) })
		})
		if !passed {
			rt.FailNow()
		}
	})
}

func sliceThrough(r *rig, cuts []int, mishaps []string, history int) {
	const resumed, quietSeconds = 20, 40 // the second that an earlier run reached; time for every redial
	for n := 1; n <= resumed; n++ {
		r.trade(n)
	}
	r.locked(func() { r.cutAfter = cuts })
	r.start()
	stream := r.Subscribe(client.Subscription{
		Symbols: []string{sbin, tcs}, Channels: client.Bars, Timeframes: twoTimeframes, Slices: true,
		History: history, After: map[market.Symbol]market.Time{sbin: 1000 * resumed, tcs: 1000 * resumed},
	})
	last := resumed
	for _, mishap := range append(mishaps, make([]string, quietSeconds)...) {
		time.Sleep(time.Second)
		last++
		r.trade(last)
		switch mishap {
		case "cut":
			r.cut()
		case "restart":
			r.gateway.Stop()
			r.start()
		}
	}
	synctest.Wait()
	stream.Close()

	var got, want []string
	warmUp := 0
	for e, err := range stream.Events(r.Context()) {
		equal(r, "error", err, nil)
		switch {
		case e.Kind != client.KindSlice:
		case e.Slice.End <= 1000*resumed:
			warmUp += len(e.Slice.Bars)
		default:
			got = append(got, fmt.Sprint(e.Slice.Timeframe, e.Slice.End, e.Slice.Bars, len(e.Slice.Late)+len(e.Slice.Missing)))
		}
	}
	for n := resumed + 1; n <= last; n++ {
		for _, tf := range timeframesEndingAt(n) {
			want = append(want, fmt.Sprint(tf, market.Time(1000*n), traded(n, tf), 0))
		}
	}
	equal(r, "bars of history", warmUp, 4*history)
	equal(r, "slices", len(got), len(want))
	for i := range want {
		equal(r, "slice", got[i], want[i])
	}
}

func TestSlicesTellOfStarvingAndGoOn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		next, stop := iter.Pull2(r.Slices(r.Context(), client.Subscription{Symbols: []string{sbin, tcs}, Timeout: time.Minute}))
		defer stop()
		_, err, _ := next()
		equal(r, "error", codeOf(err), client.CodeTimeout)
		r.source.Progress(2)
		r.trade(3)
		slice, err, _ := next()
		for err == nil && slice.End < 3000 {
			slice, err, _ = next()
		}
		equal(r, "error", err, nil)
		equal(r, "bars", len(slice.Bars), 2)
	})
}

func TestHistoryGivesSeriesInTheOrderAsked(t *testing.T) {
	bubble(t, func(r *rig) {
		for n := 1; n <= 11; n++ {
			r.trade(n)
		}
		r.start()
		bars, err := r.History(r.Context(), client.Subscription{Symbols: []string{tcs, sbin}, Timeframes: twoTimeframes, History: 2})
		equal(r, "error", err, nil)
		var got []string
		for _, bar := range bars {
			got = append(got, words(letterOf(bar.Symbol), bar.Timeframe, int64(bar.End)/1000))
		}
		equal(r, "bars", fmt.Sprint(got), "[TCS 1s 6 TCS 1s 9 TCS 5s 5 TCS 5s 10 SBIN 1s 10 SBIN 1s 11 SBIN 5s 5 SBIN 5s 10]")
	})
}

func TestHistoryThatFailedIsNotMerelyShort(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.OnLast = func() error { return io.ErrUnexpectedEOF }
		r.source.Bars(sbin, 1, 1)
		r.start()
		bars, err := r.History(r.Context(), client.Subscription{Symbols: []string{sbin}, History: 2})
		equal(r, "bars", len(bars), 1)
		equal(r, "error", describe(client.Event{}, err, true), "rejected NSE.SBIN-EQ unavailable")
	})
}

func TestSymbolsComeAndGoWhileTheLoopRuns(t *testing.T) {
	bubble(t, func(r *rig) {
		r.source.Bars(tcs, 1, 5)
		r.start()
		stream := r.Subscribe(client.Subscription{Symbols: []string{sbin}, Channels: client.Bars, History: 2})
		l := r.loopOver(stream.Events)
		l.expect(client.KindLive)
		stream.Add(tcs)
		equal(r, "past bars", l.bars(tcs, 4, 5), 2)
		l.expect(client.KindLive)
		r.source.Bars(sbin, 6, 6)
		stream.Remove(sbin)
		r.source.Bars(tcs, 6, 6)
		l.bars(tcs, 6, 6)
		time.Sleep(time.Second)
		equal(r, "symbols upstream", fmt.Sprint(slices.Collect(maps.Keys(r.source.Wanted()))), "[NSE.TCS-EQ]")
	})
}
