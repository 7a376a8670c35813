package bars

import (
	"cmp"
	"time"

	"github.com/tickmux/tickmux/market"
)

var (
	// The venue's totals have 32 bits. A fall of more than half their range is a
	// wrap, if the rise across it would be small.
	wrapSize    = market.Int(1 << 32)
	wrapFall    = market.Int(1 << 31)
	wrapRiseMax = market.Int(1 << 26)

	// The least rise that is a jump of each size. It must also be a tenth of the
	// day's total so far, all of that total, and nine times it.
	modestRise = market.Int(10_000)
	largeRise  = market.Int(100_000)
	absurdRise = market.Int(100_000_000)

	// firstTotalMax is the most that is counted from a doubtful baseline.
	firstTotalMax = market.Int(10_000)
)

const (
	// wrapsMax is far more than any day has, and bounds the work for a nonsense total.
	wrapsMax = 64

	// lowerTotalsMax is how many later trades may contradict the stored total.
	lowerTotalsMax = 3

	// blankFor is how long a baseline of 0 may yet prove to be a blank snapshot's.
	blankFor = time.Minute
)

// total is the volume of one day so far.
type total struct {
	value market.Optional
	day   market.Time // its start

	// The latest rise. A total that proves too high came from there.
	raisedAt market.Time    // 0 for a snapshot
	raisedBy market.Decimal // what of it went into a bar

	// The rising totals of later trades that have all been lower than value.
	lowerTotals int
	lowerTotal  market.Decimal
}

// unwrap returns a total of the stored day with the wraps added that it has lost.
func (t *total) unwrap(sent market.Decimal) market.Decimal {
	stored, unwrapped := t.value.OrZero(), sent
	for wraps := 0; wraps < wrapsMax && wrapFall.Less(stored.Sub(unwrapped)); wraps++ {
		unwrapped = unwrapped.Add(wrapSize)
	}
	if stored.Less(wrapSize) && wrapRiseMax.Less(unwrapped.Sub(stored)) {
		return sent
	}
	return unwrapped
}

// rise returns how far a total of the given day is above the stored one. It is
// negative for a lower total, and 0 if there is nothing to compare.
func (t *total) rise(sent market.Decimal, day market.Time) market.Decimal {
	switch {
	case !t.value.Known() || day < t.day:
		return market.Decimal{}
	case day > t.day:
		return sent
	}
	stored := t.value.OrZero()
	if sent.Less(stored) {
		sent = t.unwrap(sent)
	}
	return sent.Sub(stored)
}

// raise takes in a total of the given day, and returns the volume that it adds.
func (t *total) raise(sent market.Decimal, day, at market.Time) market.Decimal {
	rise := t.rise(sent, day)
	switch {
	case !t.value.Known() || day > t.day:
		t.set(sent, day, at)
	case rise.Sign() <= 0:
		return market.Decimal{}
	case sent.Less(t.value.OrZero()): // it has wrapped
		t.set(t.unwrap(sent), day, at)
	default:
		t.set(sent, day, at)
	}
	return rise
}

func (t *total) set(value market.Decimal, day, at market.Time) {
	*t = total{} // a literal with the fields in it is built elsewhere and copied, which is slow
	t.value = market.Some(value)
	t.day = day
	t.raisedAt = at
}

// contradict takes in a tick with a total below the stored one, and reports whether
// the stored one must be given up. A tick that was only overtaken is not a later one.
func (t *total) contradict(r *reading) bool {
	sent := r.total.OrZero()
	later := floor(cmp.Or(r.tradeTime, r.at)) > floor(t.raisedAt)
	if t.undoesJump(sent) && (later || r.at > t.raisedAt.Add(modestWait)) {
		return true
	}
	switch {
	case !later || sent == t.lowerTotal:
		return false
	case sent.Less(t.lowerTotal):
		t.lowerTotals = 0
	}
	t.lowerTotals++
	t.lowerTotal = sent
	return t.lowerTotals >= lowerTotalsMax
}

// undoesJump reports whether a total carries on from the one before the last
// rise, and far below the stored one. Two readings then stand against one.
func (t *total) undoesJump(sent market.Decimal) bool {
	stored := t.value.OrZero()
	rise := jump{from: stored.Sub(t.raisedBy), to: stored}
	return modestRise.Less(t.raisedBy) && !sent.Less(rise.from) && !rise.confirmedBy(sent)
}

// jump returns nil unless a total of the given day is far above the stored one.
func (t *total) jump(sent market.Decimal, day market.Time) *jump {
	rise := t.rise(sent, day)
	if !modestRise.Less(rise) {
		return nil
	}
	var before market.Decimal
	if day == t.day {
		before = t.value.OrZero()
	}
	size := modest
	switch {
	case absurdRise.Less(rise) && over(rise, 9, before):
		size = absurd
	case largeRise.Less(rise) && before.Less(rise) && !before.IsZero():
		size = large
	case over(before, 10, rise):
		return nil
	}
	return &jump{field: totalField, from: sent.Sub(rise), to: sent, size: size}
}

// halves reports whether a total of the given day is less than half the stored one.
func (t *total) halves(sent market.Decimal, day market.Time) bool {
	return day == t.day && over(t.value.OrZero(), 2, t.unwrap(sent))
}

// wasDoubledBy reports whether the last rise was more than a total that had begun.
func (t *total) wasDoubledBy(rise market.Decimal) bool {
	before := t.value.OrZero().Sub(rise)
	return before.Sign() > 0 && before.Less(rise)
}
