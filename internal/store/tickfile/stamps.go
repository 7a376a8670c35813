package tickfile

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// JitterMax is how far the stamps of one connection run out of order.
	JitterMax = 5 * time.Second

	// Neighbours is how many rows on each side of a stamp judge it.
	Neighbours = 15

	// StrayMax is how many of those may be out of order in a file that counts as in order.
	StrayMax = 5

	// leapMax is the longest jump that is believed of a file's last two rows.
	leapMax = 7 * 24 * time.Hour
)

// row is a tick, and its place among its symbol's rows in the order of the file.
type row struct {
	Tick
	listing *listing
	next    *row

	// The symbol's row before. The stamp is 0 if there is none.
	previousStamp market.Time
	previousTotal market.Optional
	previousPrice market.Decimal
}

// follow makes r the next row of an instrument.
func (r *row) follow(l *listing) {
	r.listing = l
	r.previousStamp = l.stamp
	r.previousTotal = l.total
	r.previousPrice = l.price
}

// followsOn reports whether the stamp of rows[i] is so near the one before that it
// needs no judging.
func followsOn(rows []*row, i int) bool {
	return i > 0 && rows[i].Time != 0 && rows[i].Time.Sub(rows[i-1].Time).Abs() <= JitterMax
}

// judge returns the time at which to play rows[i]: its stamp, unless the rows
// around it show that to be wrong. It returns 0 if none of them has a time.
// The rows before i have been judged already.
func judge(rows []*row, i int) market.Time {
	r := rows[i]
	chain := longestInOrder(rows)
	var before, after market.Time // the nearest stamps of the chain
	for _, j := range chain {
		if j < i {
			before = max(before, rows[j].Time)
		}
		if j > i && after == 0 {
			after = max(before, rows[j].Time)
		}
	}
	strays := len(rows) - len(chain)
	switch {
	case r.Time == 0:
		return r.between(before, after)
	case strays > min(StrayMax, (len(rows)+1)/3):
		return r.Time // the file is not in order here, so a row's place says nothing
	case slices.Contains(chain, i):
		return r.atEdge(before, after, len(rows)-1-i)
	case !r.misstamped(before, after, rows[i+1:]):
		return r.asSnapshot(after)
	case r.Time < before && before.Sub(r.Time) <= behindMax:
		return before // it may only have been held up
	}
	return r.between(before, after)
}

// chain is some rows whose stamps are in order, by the last of them.
type chain struct {
	length, silences int
	start, end       market.Time
	previous         int // the index of the row before the last, or -1
}

// outweighs prefers more rows, then fewer silences among them, and then less time.
func (c chain) outweighs(other chain) bool {
	return cmp.Or(c.length-other.length, other.silences-c.silences, cmp.Compare(other.end-other.start, c.end-c.start)) > 0
}

// longestInOrder returns the indexes of the best chain of the rows.
func longestInOrder(rows []*row) []int {
	var chains [2*Neighbours + 1]chain // the best that ends at each row
	last := -1
	for i, r := range rows {
		if r.Time == 0 {
			continue
		}
		best := chain{length: 1, start: r.Time, end: r.Time, previous: -1}
		for j, c := range chains[:i] {
			if c.length == 0 || c.end > r.Time.Add(JitterMax) {
				continue
			}
			longer := chain{length: c.length + 1, silences: c.silences, start: c.start, end: r.Time, previous: j}
			if r.Time.Sub(c.end) > silenceMax {
				longer.silences++
			}
			if !best.outweighs(longer) {
				best = longer
			}
		}
		chains[i] = best
		if last < 0 || best.outweighs(chains[last]) {
			last = i
		}
	}
	var indexes []int
	for i := last; i >= 0; i = chains[i].previous {
		indexes = append(indexes, i)
	}
	slices.Reverse(indexes)
	return indexes
}

// misstamped reports whether a row that is out of order has a wrong stamp. The
// alternative is a right stamp on a row that is out of place, or is a snapshot.
func (r *row) misstamped(before, after market.Time, following []*row) bool {
	off := before.Sub(r.Time)
	if after != 0 {
		off = max(off, r.Time.Sub(after))
	}
	if r.contradictsItsSymbol() {
		fits, strictly := r.totalFits(after)
		return fits && (off > behindMax || strictly && off > JitterMax)
	}
	// Only other symbols are against it, which proves nothing in a file that is
	// sorted by symbol.
	interleaved := slices.ContainsFunc(following, func(f *row) bool {
		return f.Symbol != r.Symbol && f.listing.firstLine < r.line && r.line < f.listing.lastLine
	})
	switch {
	case !interleaved || off <= behindMax:
		return false
	case r.Time > before:
		if before == 0 {
			return r.Time.Sub(after) > leapMax
		}
		placed := after.Sub(before) <= silenceMax || r.sharesTimeOfDay(before) || r.sharesTimeOfDay(after)
		return placed && !r.endsOutage(following)
	}
	// A snapshot may be stamped on an earlier day, but it belongs to this one.
	fits, _ := r.totalFits(after)
	today := DayOf(before)
	return today == DayOf(after) && max(r.previousStamp, r.Time) < today && (fits || r.TradeTime != 0)
}

// endsOutage reports whether other rows soon agree with a stamp that leaps ahead.
// The rows in between are then the old snapshots of a reconnect.
func (r *row) endsOutage(following []*row) bool {
	agrees := func(other *row) bool { return other != nil && other.Time.Sub(r.Time).Abs() <= silenceMax }
	if agrees(r.next) && agrees(r.next.next) {
		return true
	}
	return slices.ContainsFunc(following, func(f *row) bool { return f.Symbol != r.Symbol && agrees(f) })
}

// contradictsItsSymbol reports whether the stamp is out of order among its own
// symbol's rows.
func (r *row) contradictsItsSymbol() bool {
	next := r.next
	for n := 0; n < StrayMax && next != nil; n++ {
		if next.Time != 0 && r.Time.Sub(next.Time) > JitterMax {
			return true
		}
		next = next.next
	}
	return r.previousStamp.Sub(r.Time) > JitterMax
}

// totalFits reports whether the running total lies between those of the symbol's
// rows on either side, and whether strictly so. An unknown total fits. Totals begin anew
// each day, so if a night lies between those rows, one side is enough.
func (r *row) totalFits(after market.Time) (fits, strictly bool) {
	total, known := r.Volume.Get()
	if !known {
		return true, false
	}
	rise, room := 1, 1 // the signs of the two differences
	if previous, known := r.previousTotal.Get(); known {
		rise = total.Cmp(previous)
	}
	if r.next != nil && r.next.Volume.Known() {
		room = r.next.Volume.OrZero().Cmp(total)
	}
	if r.next != nil {
		after = max(after, r.next.Time)
	}
	margin := min(rise, room)
	if r.previousStamp != 0 && r.previousStamp < DayOf(after) {
		margin = max(rise, room)
	}
	return margin >= 0, margin > 0
}

// atEdge judges a stamp that is in order. A symbol's first row is so however old its stamp,
// a file's last however far ahead, and a day's last on any day before the next row's. So
// these need other evidence.
func (r *row) atEdge(before, after market.Time, following int) market.Time {
	if r.previousStamp == 0 {
		return r.asSnapshot(after)
	}
	fits, rose := r.totalFits(after)
	day := DayOf(r.Time)
	borneOut := following > 1 && (day == DayOf(before) || day == DayOf(after))
	if borneOut || before == 0 || !fits || r.Time.Sub(before) <= behindMax {
		return r.Time
	}
	tradedBefore := rose && r.TradeTime >= before.Add(-JitterMax) && r.TradeTime <= before.Add(silenceMax)
	if tradedBefore || following <= 1 && r.Time.Sub(before) > leapMax {
		return r.between(before, 0)
	}
	return r.Time
}

// asSnapshot judges a stamp that no other row refutes. That of a symbol's first row
// may be of any age, but not much older than its own last trade.
func (r *row) asSnapshot(after market.Time) market.Time {
	if r.previousStamp == 0 && r.TradeTime.Sub(r.Time) > behindMax && r.TradeTime <= after.Add(JitterMax) {
		return r.TradeTime
	}
	return r.Time
}

// between returns the time of a row that stands between two stamps, of which
// either may be 0 for none.
func (r *row) between(before, after market.Time) market.Time {
	from := before
	to := after
	if before == 0 {
		from = after.Add(-silenceMax)
	}
	if after == 0 {
		to = before.Add(silenceMax)
	}
	switch {
	case r.TradeTime != 0 && from <= r.TradeTime && r.TradeTime <= to:
		return r.TradeTime
	case before == 0 || after == 0:
		return max(before, after)
	case after.Sub(before) <= 2*silenceMax:
		return before.Add((after.Sub(before) / 2).Truncate(time.Second))
	case r.sharesTimeOfDay(before):
		return before
	case r.sharesTimeOfDay(after), r.nearerToNext():
		return after
	}
	return before
}

// sharesTimeOfDay reports whether the stamp would be beside another but for its date.
func (r *row) sharesTimeOfDay(other market.Time) bool {
	return (r.Time.Sub(DayOf(r.Time)) - other.Sub(DayOf(other))).Abs() <= silenceMax
}

// nearerToNext reports whether its total, or else its price, puts a row at the far
// side of an outage.
func (r *row) nearerToNext() bool {
	if r.next == nil {
		return false
	}
	nearer := func(previous, own, next market.Decimal) bool {
		return next.Sub(own).Abs().Less(own.Sub(previous).Abs())
	}
	if total, known := r.Volume.Get(); known {
		return nearer(r.previousTotal.OrZero(), total, r.next.Volume.OrZero())
	}
	return nearer(r.previousPrice, r.Last.OrZero(), r.next.Last.OrZero())
}
