package verify_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/verify"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const sbin = "NSE.SBIN-EQ"

var ten = market.TimeOf(time.Date(2025, 12, 23, 10, 0, 0, 0, calendar.IST()))

func minute(n int) market.Time { return ten.Add(time.Duration(n) * time.Minute) }

type trade struct {
	at          market.Time
	paise, size int64
}

// instrument is how something trades.
type instrument struct {
	every        time.Duration // on average
	paise, ticks int64         // its first price, and the most steps of 5 paise in one trade
}

var (
	liquid = instrument{every: 300 * time.Millisecond, paise: 81_200, ticks: 2}
	thin   = instrument{every: 70 * time.Second, paise: 412_000, ticks: 40}
	option = instrument{every: 2 * time.Second, paise: 150, ticks: 1}
	still  = instrument{every: time.Second, paise: 1000}
)

func (in instrument) trades(seed uint64, minutes int) (trades []trade) {
	r := rand.New(rand.NewPCG(seed, 0))
	for t := (trade{at: ten, paise: in.paise}); t.at < minute(minutes); t.at = t.at.Add(time.Duration(r.ExpFloat64() * float64(in.every))) {
		t.paise = max(5, t.paise+5*(r.Int64N(2*in.ticks+1)-in.ticks))
		t.size = 1 + r.Int64N(100)
		if r.IntN(200) == 0 {
			t.size *= 500
		}
		trades = append(trades, t)
	}
	return trades
}

// sampled returns what a feed shows: the last price and the volume so far, every second or two.
func sampled(trades []trade) (ticks []trade) {
	for _, t := range trades {
		t.at += 1700 - t.at%1700
		if n := len(ticks); n > 0 && ticks[n-1].at == t.at {
			t.size += ticks[n-1].size
			ticks = ticks[:n-1]
		}
		ticks = append(ticks, t)
	}
	return ticks
}

func changed(trades []trade, change func(*trade)) []trade {
	trades = slices.Clone(trades)
	for i := range trades {
		change(&trades[i])
	}
	return trades
}

func barsOf(trades []trade, tf market.Timeframe) (bars []series.Entry) {
	for _, t := range trades {
		price := market.NewDecimal(t.paise, 2)
		if len(bars) == 0 || t.at >= bars[len(bars)-1].End {
			start := market.TimeOf(t.at.UTC().Truncate(tf.Duration()))
			bars = append(bars, series.Entry{Bar: market.Bar{Timeframe: tf, Start: start, End: start.Add(tf.Duration()), Open: price, High: price, Low: price}})
		}
		b := &bars[len(bars)-1]
		b.High = slices.MaxFunc([]market.Decimal{b.High, price}, market.Decimal.Cmp)
		b.Low = slices.MinFunc([]market.Decimal{b.Low, price}, market.Decimal.Cmp)
		b.Close = price
		b.Volume = b.Volume.Add(market.Int(t.size))
	}
	return bars
}

type recording map[market.Timeframe][]series.Entry

func record(ticks []trade) recording {
	return recording{market.Second1: barsOf(ticks, market.Second1), market.Minute1: barsOf(ticks, market.Minute1)}
}

func (r recording) Read(_ context.Context, _ market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for _, e := range r[tf] {
			if after < e.End && e.End <= until && !yield(e, nil) {
				return
			}
		}
	}
}

func compare(t *testing.T, symbol market.Symbol, ours verify.Recording, theirs []series.Entry) verify.Report {
	t.Helper()
	p := query.Period{Symbol: symbol, Until: store.Forever}
	report, err := verify.Compare(t.Context(), ours, p, calendar.Default().For(symbol), func(context.Context, market.Time, market.Time) ([]series.Entry, error) {
		return theirs, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func expectFaults(t *testing.T, r verify.Report, want ...verify.Kind) {
	t.Helper()
	var kinds []verify.Kind
	for _, f := range r.Faults {
		kinds = append(kinds, f.Kind)
	}
	unexplained := r.OnlyOurs.Unexplained + r.OnlyTheirs.Unexplained
	for _, tally := range r.Differ {
		unexplained += tally.Unexplained
	}
	if !slices.Equal(kinds, want) || r.Compared > 0 && (unexplained > 0) != (len(want) > 0) {
		t.Errorf("%d differences are unexplained, with the faults %+v; want %v", unexplained, r.Faults, want)
	}
}

func TestSamplingAloneNeverFails(t *testing.T) {
	for name, in := range map[string]instrument{"liquid": liquid, "thin": thin, "option": option, "still": still} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(40) {
				trades := in.trades(seed, []int{2, 3, 5, 12, 40}[seed%5])
				expectFaults(t, compare(t, sbin, record(sampled(trades)), barsOf(trades, market.Minute1)))
				// Some brokers make their candles from a sample too.
				expectFaults(t, compare(t, sbin, record(trades), barsOf(sampled(trades), market.Minute1)))
			}
		})
	}
}

func TestEachFaultIsNamed(t *testing.T) {
	shift := func(d time.Duration) func(*trade) { return func(t *trade) { t.at = t.at.Add(d) } }
	for name, c := range map[string]struct {
		minutes int
		spoil   func(*trade)
		want    verify.Kind
	}{
		"paise for rupees":     {1, func(t *trade) { t.paise *= 100 }, verify.PriceScale},
		"a split":              {30, func(t *trade) { t.paise /= 2 }, verify.PriceScale},
		"another instrument":   {30, func(t *trade) { t.paise += 1200 }, verify.PriceScale},
		"another market":       {30, func(t *trade) { t.paise += 200 * (int64(t.at/60_000%2)*2 - 1) }, verify.PriceScale},
		"units for lots":       {2, func(t *trade) { t.size *= 75 }, verify.VolumeUnit},
		"lots for units":       {2, func(t *trade) { t.size /= 25 }, verify.VolumeUnit},
		"volume twice":         {30, func(t *trade) { t.size *= 2 }, verify.VolumeUnit},
		"no volume":            {5, func(t *trade) { t.size = 0 }, verify.VolumeUnit},
		"ten seconds fast":     {30, shift(10 * time.Second), verify.ShiftedClock},
		"half a minute slow":   {30, shift(-30 * time.Second), verify.ShiftedClock},
		"stamped with the end": {10, shift(time.Minute), verify.ShiftedClock},
		"Indian time as UTC":   {30, shift(330 * time.Minute), verify.ShiftedClock},
		"one wild price": {30, func(t *trade) {
			if minute(7) <= t.at && t.at < minute(7)+2000 {
				t.paise *= 2
			}
		}, verify.StrayMinutes},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(5) {
				trades := liquid.trades(seed, c.minutes)
				expectFaults(t, compare(t, sbin, record(changed(sampled(trades), c.spoil)), barsOf(trades, market.Minute1)), c.want)
			}
		})
	}
}

func TestOnlyALabelExcusesMissingMinutes(t *testing.T) {
	trades := liquid.trades(1, 20)
	candles := barsOf(trades, market.Minute1)
	outage := market.Gap{Start: minute(5) + 30_000, End: minute(12) + 1, Reason: market.GapUpstream}
	ours := record(slices.DeleteFunc(slices.Clone(trades), func(t trade) bool { return t.at < ten+50_000 || outage.Start <= t.at && t.at < outage.End }))
	ours[market.Minute1][0].Flags = market.Partial
	expectFaults(t, compare(t, sbin, ours, candles), verify.VolumeUnit, verify.StrayMinutes)

	ours[market.Minute1] = slices.Insert(ours[market.Minute1], 6, series.OfGap(outage))
	r := compare(t, sbin, ours, candles)
	expectFaults(t, r)
	if r.Compared != 14 || r.Agree[verify.Volume] != 12 || r.Differ[verify.Volume] != (verify.Tally{Flag: 1, Gap: 1}) || r.OnlyTheirs != (verify.Tally{Gap: 6}) {
		t.Errorf("got %+v", r)
	}
	causes := map[market.Time]verify.Cause{}
	for _, d := range r.WorstVolumes {
		causes[d.Minute] = d.Cause
	}
	if len(causes) != 2 || causes[minute(0)] != "partial" || causes[minute(5)] != verify.Gap {
		t.Errorf("the worst volumes are %+v", r.WorstVolumes)
	}
}

func TestNoFlagExcusesAPriceScale(t *testing.T) {
	trades := liquid.trades(1, 2)
	ours := record(changed(trades, func(t *trade) { t.paise *= 100 }))
	for i := range ours[market.Minute1] {
		ours[market.Minute1][i].Flags = market.Polled
	}
	expectFaults(t, compare(t, sbin, ours, barsOf(trades, market.Minute1)), verify.PriceScale)
}

func TestMinutesWithNoGoodCandleAreNotCompared(t *testing.T) {
	trades := liquid.trades(1, 20)
	candles := barsOf(trades, market.Minute1)[3:18]
	candles[5] = series.OfGap(market.Gap{Start: candles[5].Start, End: candles[5].End, Reason: market.GapUpstream})
	r := compare(t, sbin, record(trades), candles)
	expectFaults(t, r)
	if r.Compared != 14 || r.NoCandles != 6 {
		t.Errorf("got %+v", r)
	}
}

func TestAnIndexHasNoVolumeToCompare(t *testing.T) {
	trades := liquid.trades(1, 20)
	ours := record(changed(trades, func(t *trade) { t.size = 0 }))
	expectFaults(t, compare(t, "NSE.NIFTY50-INDEX", ours, barsOf(trades, market.Minute1)))
}
