package importer

import (
	"context"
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
		previous, next := j.around(day)
		opening, err := j.opening(ctx, day, next)
		if err != nil {
			return nil, err
		}
		if opening != nil {
			days = append(days, next)
		}
		if slices.Contains(given, previous) {
			continue
		}
		opening, err = j.opening(ctx, previous, day)
		if err != nil {
			return nil, err
		}
		if opening == nil {
			continue
		}
		endsAtClose, err := j.endsAtClose(ctx, previous)
		if err != nil {
			return nil, err
		}
		if endsAtClose {
			days = append(days, previous)
		}
	}
	slices.Sort(days)
	return slices.Compact(days), nil
}

// around returns the nearest days with ticks before and after day, or 0 for none.
func (j *job) around(day market.Time) (previous, next market.Time) {
	for _, other := range j.tx.TickDays() {
		if other < day {
			previous = other
		}
		if other > day && next == 0 {
			next = other
		}
	}
	return previous, next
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

// endsAtClose reports whether a day's ticks stop just short of the close.
func (j *job) endsAtClose(ctx context.Context, day market.Time) (bool, error) {
	symbols, newest, err := j.endsOf(ctx, day)
	return j.justBeforeClose(slices.Collect(maps.Keys(symbols)), newest), err
}

// justBeforeClose reports whether some of the symbols' session is left after t,
// but too little for a silence to be an outage.
func (j *job) justBeforeClose(symbols []market.Symbol, t market.Time) bool {
	midnight := tickfile.DayOf(t).Add(dayLength)
	open := func(s market.Symbol) bool { return j.Calendar.For(s).InSession(t) }
	outage := func(s market.Symbol) bool { return j.silent(s, t, midnight) }
	return slices.ContainsFunc(symbols, open) && !slices.ContainsFunc(symbols, outage)
}

// leadIn returns, as its snapshot, the last tick of the day before of each symbol
// that was watched through the night. They all have the time of that day's last tick.
func (j *job) leadIn(ctx context.Context, day market.Time) (snapshots []tick, err error) {
	previous, _ := j.around(day)
	opening, err := j.opening(ctx, previous, day)
	if opening == nil {
		return nil, err
	}
	before, evening, err := j.endsOf(ctx, previous)
	if err != nil {
		return nil, err
	}
	today, _, err := j.endsOf(ctx, day)
	if err != nil {
		return nil, err
	}
	for _, symbol := range slices.Sorted(maps.Keys(today)) {
		last, first := before[symbol], &today[symbol].first
		if last == nil || j.silent(symbol, evening, opening.time) {
			continue
		}
		// A first row that comes late may be that of a late subscription, whose total
		// is the whole morning's. It is not if the symbol was subscribed to before the
		// open, with the evening's row as its snapshot, or if it has had only one price.
		onePrice := first.high.Known() && first.high == first.low
		if j.silent(symbol, evening, first.time) && last.ticks > 1 && !onePrice {
			continue
		}
		last.last.time = evening
		snapshots = append(snapshots, last.last)
	}
	return snapshots, nil
}

// leadOut shows the builder that the feed outlived the day, if it did.
func (p *player) leadOut(ctx context.Context) error {
	_, next := p.around(p.day)
	opening, err := p.opening(ctx, p.day, next)
	if opening == nil || !p.justBeforeClose(p.symbols, p.now.Wall) {
		return err
	}
	p.now = instant(p.day.Add(dayLength))
	p.builder.Tick(p.now, &bars.Tick{Quote: market.Quote{Time: p.now.Wall}})
	return nil
}
