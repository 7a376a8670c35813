package importer

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/store/tickfile"
	"github.com/tickmux/tickmux/market"
)

// Each day is built alone, with one exception. If the ticks run to one day's close
// and on from the next one's open, nothing was missed in between: the first day
// ends whole, and the second's first trades count.

// withNeighbours adds to the days that were given ticks the kept days on either
// side whose bars those can change.
func (j *job) withNeighbours(ctx context.Context, given []market.Time) ([]market.Time, error) {
	days := slices.Clone(given)
	for _, day := range given {
		following, err := j.openedFrom(ctx, day)
		if err != nil {
			return nil, err
		}
		days = append(days, following...)
		previous, err := j.nearest(ctx, day, backward)
		if err != nil {
			return nil, err
		}
		if previous == 0 || slices.Contains(given, previous) {
			continue
		}
		changes, err := j.mayEndWhole(ctx, previous, day)
		if err != nil {
			return nil, err
		}
		if changes {
			days = append(days, previous)
		}
	}
	return distinct(days), nil
}

// openedFrom returns the later days whose first tick comes with no trading since day.
func (j *job) openedFrom(ctx context.Context, day market.Time) (days []market.Time, err error) {
	for next := day; ; days = append(days, next) {
		next, err = j.nearest(ctx, next, forward)
		if err != nil {
			return nil, err
		}
		if opening, err := j.opening(ctx, day, next); opening == nil {
			return days, err
		}
	}
}

// mayEndWhole reports whether the way that one day ends depends on a later day's ticks.
func (j *job) mayEndWhole(ctx context.Context, earlier, day market.Time) (bool, error) {
	opening, err := j.opening(ctx, earlier, day)
	if opening == nil && len(j.pieces[day]) > 0 || err != nil {
		return false, err
	}
	symbols, newest, err := j.endsOf(ctx, earlier)
	return j.justBeforeClose(slices.Collect(maps.Keys(symbols)), newest), err
}

// direction is a way through the days.
type direction int

const backward, forward direction = -1, +1

// nearest returns the next day in a direction that has ticks, or 0 for none.
func (j *job) nearest(ctx context.Context, day market.Time, toward direction) (market.Time, error) {
	for other := range beyond(day, toward, j.tx.TickDays()) {
		if batches, err := j.tx.KeptTicks(ctx, other); len(batches) > 0 || err != nil {
			return other, err
		}
	}
	return 0, nil
}

// beyond yields those of some sorted days that lie in a direction from day, nearest first.
func beyond(day market.Time, toward direction, days []market.Time) iter.Seq[market.Time] {
	i, found := slices.BinarySearch(days, day)
	if found || toward == backward {
		i += int(toward)
	}
	return func(yield func(market.Time) bool) {
		for 0 <= i && i < len(days) && yield(days[i]) {
			i += int(toward)
		}
	}
}

// opening returns the first tick of day, unless the market traded unseen between
// the end of the earlier day and that tick.
func (j *job) opening(ctx context.Context, earlier, day market.Time) (*tick, error) {
	if earlier == 0 || day == 0 {
		return nil, nil
	}
	for t, err := range j.ticksOf(ctx, day) {
		if err != nil || j.silent(t.symbol, earlier.Add(dayLength), t.time) {
			return nil, err
		}
		first := *t
		return &first, nil
	}
	return nil, nil
}

func (j *job) silent(symbol market.Symbol, from, to market.Time) bool {
	return tickfile.Silent(j.Calendar.For(symbol), from, to)
}

// ends is a symbol's first and last tick of a day.
type ends struct {
	first, last tick
	ticks       int
}

func (j *job) endsOf(ctx context.Context, day market.Time) (symbols map[market.Symbol]*ends, newest market.Time, err error) {
	symbols = map[market.Symbol]*ends{}
	for t, err := range j.ticksOf(ctx, day) {
		if err != nil {
			return nil, 0, err
		}
		if symbols[t.symbol] == nil {
			symbols[t.symbol] = &ends{first: *t}
		}
		symbols[t.symbol].last = *t
		symbols[t.symbol].ticks++
		newest = max(newest, t.time)
	}
	return symbols, newest, nil
}

// justBeforeClose reports whether some of the symbols' session is left after t,
// but too little for a silence to be an outage.
func (j *job) justBeforeClose(symbols []market.Symbol, t market.Time) bool {
	midnight := tickfile.DayOf(t).Add(dayLength)
	open := func(s market.Symbol) bool { return j.Calendar.For(s).InSession(t) }
	outage := func(s market.Symbol) bool { return j.silent(s, t, midnight) }
	return slices.ContainsFunc(symbols, open) && !slices.ContainsFunc(symbols, outage)
}

// leadIn returns, as its snapshot, the last earlier tick of each symbol that was
// watched until the day began. That may be from before a weekend with ticks of its own.
func (j *job) leadIn(ctx context.Context, day market.Time) (snapshots []tick, err error) {
	var today map[market.Symbol]*ends // less those that have had an earlier tick
	for earlier := day; today == nil || len(today) > 0; {
		earlier, err = j.nearest(ctx, earlier, backward)
		if err != nil {
			return nil, err
		}
		opening, err := j.opening(ctx, earlier, day)
		if opening == nil {
			return snapshots, err
		}
		if today == nil {
			today, _, err = j.endsOf(ctx, day)
		}
		if err != nil {
			return nil, err
		}
		before, evening, err := j.endsOf(ctx, earlier)
		if err != nil {
			return nil, err
		}
		snapshots = append(j.watched(before, today, evening, opening.time), snapshots...)
		maps.DeleteFunc(today, func(symbol market.Symbol, _ *ends) bool { return before[symbol] != nil })
	}
	return snapshots, nil
}

// watched returns the last tick of each symbol that was watched from one day's last tick,
// in the evening, to the other's first, in the morning. They all have the evening's time.
func (j *job) watched(before, today map[market.Symbol]*ends, evening, morning market.Time) (snapshots []tick) {
	for _, symbol := range slices.Sorted(maps.Keys(today)) {
		last, first := before[symbol], &today[symbol].first
		if last == nil || j.silent(symbol, evening, morning) {
			continue
		}
		// A first row that comes late may be that of a late subscription, whose total
		// is the whole morning's. It is not if the symbol was subscribed to before the
		// open, with the evening's row as its snapshot, or if it has had only one price.
		onePrice := first.high.Known() && first.high == first.low
		if j.silent(symbol, evening, first.time) && last.ticks > 1 && !onePrice {
			continue
		}
		snapshot := last.last
		snapshot.stamp = snapshot.time // which is not wild
		snapshot.tradeTime = min(snapshot.tradeTime, evening)
		snapshot.time = evening
		snapshots = append(snapshots, snapshot)
	}
	return snapshots
}

// leadOut shows the builder that the feed outlived the day, if it did.
func (p *player) leadOut(ctx context.Context) error {
	next, err := p.nearest(ctx, p.day, forward)
	if err != nil {
		return err
	}
	opening, err := p.opening(ctx, p.day, next)
	if opening == nil || !p.justBeforeClose(p.symbols, p.now.Wall) {
		return err
	}
	p.now = instant(p.day.Add(dayLength))
	p.builder.Tick(p.now, &bars.Tick{Quote: market.Quote{Time: p.now.Wall}})
	return nil
}
