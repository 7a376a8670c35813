package bars

import (
	"cmp"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// dayRange is the day's open, high and low as a tick carries them. 0 is unknown.
type dayRange struct{ open, high, low market.Decimal }

func (d *dayRange) known() bool { return !d.high.IsZero() && !d.low.IsZero() }

// sound reports whether the range is known and its parts are in order.
func (d *dayRange) sound() bool {
	return d.known() && !d.high.Less(d.low) && (d.open.IsZero() || !d.open.Less(d.low) && !d.high.Less(d.open))
}

// excludes reports whether a price is too far outside the range to have traded.
// The extremes lag the price a little, so it may stray by the range's own width,
// or by a tenth.
func (d *dayRange) excludes(price market.Decimal) bool {
	edge := lesser(greater(price, d.low), d.high)
	stray := price.Sub(edge).Abs()
	return d.high.Sub(d.low).Less(stray) && !over(edge.Abs(), 10, stray)
}

// widens reports whether next could follow d on the same day, at the given price.
func (d *dayRange) widens(next *dayRange, price market.Decimal) bool {
	wildHigh := tenfold(next.high, d.high) && tenfold(next.high, price)
	wildLow := tenfold(next.low, d.low) && tenfold(next.low, price)
	return next.open == d.open && !next.high.Less(d.high) && !d.low.Less(next.low) && !wildHigh && !wildLow
}

// jumpFrom returns nil unless the range has a new extreme that is over a fiftieth
// beyond the price. Those that a sampled price misses are far nearer to it.
func (d *dayRange) jumpFrom(known dayRange, price market.Decimal) *jump {
	if !known.known() {
		known.high = cmp.Or(d.open, price)
		known.low = known.high
	}
	isFar := func(from, to market.Decimal) bool { return from.Less(to) && !over(price.Abs(), 50, to.Sub(from)) }
	switch high, low := greater(known.high, price), lesser(known.low, price); {
	case isFar(high, d.high):
		return &jump{field: highField, from: high, to: d.high, size: large}
	case isFar(d.low, low):
		return &jump{field: lowField, from: low, to: d.low, size: large}
	}
	return nil
}

// datedRange is the range of the day that begins at start.
type datedRange struct {
	dayRange
	start market.Time

	// lone says that it came after a break, with no wait for a jump, and that no trade has carried it since.
	lone bool
}

// dayRanges follows the range that a symbol's ticks carry.
type dayRanges struct {
	today   datedRange
	earlier datedRange // ticks go on carrying it until the new day's first trade

	// A range that cannot follow today's is believed once another trade has carried it.
	rival     dayRange
	rivalWith lastTrade
}

// of returns the range of the day that begins at start, if it is known.
func (d *dayRanges) of(start market.Time) (datedRange, bool) {
	switch {
	case d.today.start == start && d.today.known():
		return d.today, true
	case d.earlier.start == start && d.earlier.known():
		return d.earlier, true
	}
	return datedRange{}, false
}

// restore takes today's range from a mark of the day that begins at start.
func (d *dayRanges) restore(marked *series.DayRange, start market.Time) {
	if day := (dayRange{open: marked.Open, high: marked.High, low: marked.Low}); day.sound() {
		d.today = datedRange{dayRange: day, start: start}
	}
}

// turnTo makes the given day the present one.
func (d *dayRanges) turnTo(start market.Time) {
	if start > d.today.start && d.today.known() {
		d.earlier = d.today
		d.today = datedRange{}
	}
	d.today.start = start
}

// markStale notes a range that came with an earlier day's last trade.
func (d *dayRanges) markStale(carried dayRange, start market.Time) {
	isNew := start > d.earlier.start || start == d.earlier.start && carried != d.earlier.dayRange
	if carried.sound() && isNew {
		d.earlier = datedRange{dayRange: carried, start: start, lone: true}
	}
}

// isFresh reports whether a tick's range is sound, and not left from an earlier day.
func (d *dayRanges) isFresh(carried *dayRange) bool {
	return carried.sound() && *carried != d.earlier.dayRange
}

// rangeChange is what a tick's range adds to its bar.
type rangeChange struct {
	began     bool           // it is the day's first range
	high, low market.Decimal // new extremes, which the sampled price may never have shown; else 0
}

// take follows a fresh range, unless it is in doubt. It also returns an earlier one
// that was in doubt, if this one does not bear it out.
func (d *dayRanges) take(carried *dayRange, with lastTrade) (change rangeChange, refuted dayRange) {
	if *carried != d.rival {
		refuted = d.rival
	}
	today := &d.today.dayRange
	switch price := with.price.OrZero(); {
	case *carried == *today:
	case !today.known() && !tenfold(carried.high, carried.low):
		change.began = true
	case today.widens(carried, price):
		if carried.high != today.high {
			change.high = carried.high
		}
		if carried.low != today.low {
			change.low = carried.low
		}
	case d.rival.known() && with != d.rivalWith && d.rival.widens(carried, price):
		refuted = dayRange{}
	default:
		d.rival = *carried
		d.rivalWith = with
		return change, refuted
	}
	d.rival = dayRange{}
	*today = *carried
	return change, refuted
}
