package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// ErrDisputed reports candles of which too many contradict each other.
var ErrDisputed = errors.New("too many do: are the rows of several instruments, or of several timeframes?")

// candleTally counts the times that have a candle, and those of them that have
// several which disagree.
type candleTally struct {
	times, disputed int
	first           string // that is disputed
}

// takeCandles stages the bars that files of candles make, one symbol's day at a time.
func (j *job) takeCandles(ctx context.Context, files []string) error {
	all := &sorter{tx: j.tx, compare: bySymbolAndTime, limit: batchTicks}
	for _, name := range files {
		if err := j.readCandles(ctx, name, all); err != nil {
			return err
		}
	}
	var candles []series.Entry // of one symbol's day
	var day calendar.Day
	var tally candleTally
	for t, err := range all.sorted(ctx) {
		if err != nil {
			return err
		}
		candle := asCandle(t, j.Candles.Timeframe)
		if len(candles) == 0 || candle.Symbol != candles[0].Symbol || !day.Holds(candle.Start) {
			if err := j.takeDay(ctx, candles, day, &tally); err != nil {
				return err
			}
			candles = candles[:0]
			day = j.Calendar.For(candle.Symbol).Day(candle.Start)
		}
		if day.Closed || candle.Timeframe != market.Day1 && !day.InSession(candle.Start) {
			candle.Flags = market.OffSession
		}
		candles = append(candles, candle)
	}
	if err := j.takeDay(ctx, candles, day, &tally); err != nil || tally.disputed == 0 {
		return err
	}
	if tickfile.TooDamaged(tally.disputed, tally.times) {
		return fmt.Errorf("the candles of %s disagree, and %w", tally.first, ErrDisputed)
	}
	j.Report(fmt.Sprintf("left out times whose candles disagree: %d, such as %s", tally.disputed, tally.first))
	return nil
}

func (j *job) readCandles(ctx context.Context, name string, all *sorter) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	candles, err := tickfile.NewCandles(file, name, tickfile.CandleOptions{
		Options: j.Read, Calendar: j.Calendar, Timeframe: j.Candles.Timeframe, Stamped: j.Candles.Stamped,
	})
	if err != nil {
		return err
	}
	var fit sessionFit
	schedules := map[market.Symbol]*calendar.Schedule{}
	count := 0
	for ctx.Err() == nil {
		candle, err := candles.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if schedules[candle.Symbol] == nil {
			schedules[candle.Symbol] = j.Calendar.For(candle.Symbol)
		}
		if candle.Timeframe != market.Day1 {
			fit.add(schedules[candle.Symbol], candle.Start)
		}
		if err := all.add(new(asTick(&candle))); err != nil {
			return err
		}
		count++
		if count%progressTicks == 0 {
			j.Report(fmt.Sprintf("%s: %d candles so far%s", name, count, share(file)))
		}
	}
	j.reportFile(name, candles, &fit)
	j.Report(fmt.Sprintf("%s: %s candles %d, symbols %d", name, j.Candles.Timeframe, count, len(schedules)))
	return context.Cause(ctx)
}

func bySymbolAndTime(a, b *tick) int {
	return cmp.Or(cmp.Compare(a.symbol, b.symbol), cmp.Compare(a.time, b.time))
}

// asTick gives a candle the form in which it is sorted, with its end as the stamp.
func asTick(c *market.Bar) tick {
	return tick{
		symbol: c.Symbol, time: c.Start, stamp: c.End, size: market.Some(c.Volume), openInterest: c.OpenInterest,
		open: market.Some(c.Open), high: market.Some(c.High), low: market.Some(c.Low), last: market.Some(c.Close),
	}
}

func asCandle(t *tick, tf market.Timeframe) series.Entry {
	return series.Entry{Bar: market.Bar{
		Symbol: t.symbol, Timeframe: tf, Start: t.time, End: t.stamp, Volume: t.size.OrZero(), OpenInterest: t.openInterest,
		Open: t.open.OrZero(), High: t.high.OrZero(), Low: t.low.OrZero(), Close: t.last.OrZero(),
	}}
}

// takeDay joins a symbol's candles of one day to those that are stored, and stages
// every timeframe that they make.
func (j *job) takeDay(ctx context.Context, given []series.Entry, day calendar.Day, tally *candleTally) error {
	candles, disputed := oneForEachTime(given)
	if tally.disputed == 0 && len(disputed) > 0 {
		tally.first = string(given[0].Symbol) + " at " + disputed[0].UTC().In(calendar.IST()).Format(time.DateTime)
	}
	tally.times += len(candles) + len(disputed)
	tally.disputed += len(disputed)
	if len(candles) == 0 {
		return nil
	}
	d := symbolDay{symbol: candles[0].Symbol, day: day.Start}
	stored, err := j.shortestStored(ctx, d)
	if err != nil {
		return err
	}
	if j.Replace || len(stored) == 0 {
		j.forget(d) // even ticks that made no bar, or building their day again would drop the candles
	}
	if len(stored) > 0 && !j.Replace {
		var agree bool
		candles, agree = joinCandles(stored, candles)
		if !agree {
			j.untouched = append(j.untouched, d)
			return nil
		}
		if slices.Equal(candles, stored) {
			j.unchanged += len(fromCandles(candles, day))
			return nil
		}
	}
	if j.spans(d) {
		j.tx.Replace(d.symbol, day.Start, day.End)
		if err := j.setAsideGapOver(ctx, d.symbol, day.End, candles[len(candles)-1].Start); err != nil {
			return err
		}
	}
	return cmp.Or(j.tx.Append(ctx, fromCandles(candles, day)), context.Cause(ctx))
}

// joinCandles returns the candles of both, unless they disagree.
func joinCandles(stored, given []series.Entry) (all []series.Entry, agree bool) {
	if stored[0].Timeframe != given[0].Timeframe || slices.ContainsFunc(stored, func(e series.Entry) bool { return e.IsGap() }) {
		return nil, false
	}
	all, disputed := oneForEachTime(slices.Concat(stored, given))
	return all, len(disputed) == 0
}

// oneForEachTime puts candles in order. Of several for one time it keeps the whole
// one, if the others are that one saved before its end. Otherwise the time is disputed.
func oneForEachTime(candles []series.Entry) (kept []series.Entry, disputed []market.Time) {
	slices.SortStableFunc(candles, func(a, b series.Entry) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), b.Volume.Cmp(a.Volume), b.High.Sub(b.Low).Cmp(a.High.Sub(a.Low)))
	})
	for len(candles) > 0 {
		whole := candles[0]
		n := 1
		for n < len(candles) && candles[n].Start == whole.Start {
			n++
		}
		if slices.ContainsFunc(candles[1:n], func(other series.Entry) bool { return !growsInto(&other.Bar, &whole.Bar) }) {
			disputed = append(disputed, whole.Start)
		} else {
			kept = append(kept, whole)
		}
		candles = candles[n:]
	}
	return kept, disputed
}

// growsInto reports whether early is whole, or could have been before its end.
func growsInto(early, whole *market.Bar) bool {
	within := early.Open == whole.Open && !whole.High.Less(early.High) && !early.Low.Less(whole.Low)
	same := early.High == whole.High && early.Low == whole.Low && early.Close == whole.Close
	return within && (same || early.Volume.Less(whole.Volume) || whole.Volume.IsZero())
}

// fromCandles returns a day's candles, and the bars of each longer timeframe that
// they fit into. A bar that lacks a candle of the session is partial.
func fromCandles(candles []series.Entry, day calendar.Day) []series.Entry {
	all := slices.Clone(candles)
	shortest := candles[0].Timeframe
	for tf := shortest + 1; tf < series.Timeframes; tf++ {
		if tf.Duration()%shortest.Duration() != 0 {
			continue
		}
		rest := candles
		for _, bar := range longerBars(candles, tf, day) {
			missing := sessionIn(&bar.Bar, day)
			for ; len(rest) > 0 && rest[0].End <= bar.End; rest = rest[1:] {
				missing -= sessionIn(&rest[0].Bar, day)
			}
			if missing > 0 {
				bar.Flags |= market.Partial
			}
			if tf == market.Day1 && !day.Closed {
				bar.Flags &^= market.OffSession
			}
			all = append(all, bar)
		}
	}
	return all
}

// sessionIn returns how much of a bar is in the day's hours.
func sessionIn(bar *market.Bar, day calendar.Day) time.Duration {
	overlap := func(from, to market.Time) time.Duration { return max(0, min(to, bar.End).Sub(max(from, bar.Start))) }
	return overlap(day.Open, day.Close) - overlap(day.BreakStart, day.BreakEnd)
}
