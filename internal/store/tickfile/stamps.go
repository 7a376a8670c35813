package tickfile

import (
	"slices"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	// JitterMax is how far the stamps of one connection run out of order.
	JitterMax = 5 * time.Second

	// neighbours is how many rows on each side of a stamp judge it, and strayMax
	// how many of them may be out of order in a file that counts as in order.
	neighbours = 15
	strayMax   = 5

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
	case strays > min(strayMax, (len(rows)+1)/3):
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

// longestInOrder returns the indexes of the most rows whose stamps are in order,
// and among equals those that span the least time.
func longestInOrder(rows []*row) []int {
	type chain struct {
		length, previous int
		start            market.Time
	}
	var chains [2*neighbours + 1]chain // the best that ends at each row
	span := func(i int) market.Time { return rows[i].Time - chains[i].start }
	last := -1
	for i, r := range rows {
		if r.Time == 0 {
			continue
		}
		best := chain{length: 1, previous: -1, start: r.Time}
		for j, c := range chains[:i] {
			if c.length == 0 || rows[j].Time > r.Time.Add(JitterMax) {
				continue
			}
			if c.length+1 > best.length || c.length+1 == best.length && c.start >= best.start {
				best = chain{length: c.length + 1, previous: j, start: c.start}
			}
		}
		chains[i] = best
		if last < 0 || best.length > chains[last].length || best.length == chains[last].length && span(i) < span(last) {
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
		fits, strictly := r.totalFits()
		return fits && (off > behindMax || strictly && off > JitterMax)
	}
	// Only other symbols are against it, which proves nothing in a file that is
	// sorted by symbol.
	interleaved := slices.ContainsFunc(following, func(f *row) bool { return f.Symbol != r.Symbol && f.listing.firstLine < r.line })
	switch {
	case !interleaved || off <= behindMax:
		return false
	case r.Time > before:
		if before == 0 {
			return r.Time.Sub(after) > leapMax
		}
		return after.Sub(before) <= silenceMax && !r.endsOutage(following)
	}
	// A snapshot may be stamped on an earlier day, but it belongs to this one.
	fits, _ := r.totalFits()
	return r.previousStamp == 0 && r.Time < DayOf(before) && (fits || r.TradeTime != 0)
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
	for n := 0; n < strayMax && next != nil; n++ {
		if next.Time != 0 && r.Time.Sub(next.Time) > JitterMax {
			return true
		}
		next = next.next
	}
	return r.previousStamp.Sub(r.Time) > JitterMax
}

// totalFits reports whether the running total lies between those of the symbol's
// rows on either side, and whether strictly so. An unknown total fits.
func (r *row) totalFits() (fits, strictly bool) {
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
	return rise >= 0 && room >= 0, rise > 0 && room > 0
}

// atEdge judges a stamp that is in order. A symbol's first row is so however old
// its stamp, and a file's last however far ahead, so they need other evidence.
func (r *row) atEdge(before, after market.Time, following int) market.Time {
	if r.previousStamp == 0 {
		return r.asSnapshot(after)
	}
	fits, rose := r.totalFits()
	if following > 1 || before == 0 || !fits || r.Time.Sub(before) <= behindMax {
		return r.Time
	}
	tradedBefore := rose && r.TradeTime >= before.Add(-JitterMax) && r.TradeTime <= before.Add(silenceMax)
	if tradedBefore || r.Time.Sub(before) > leapMax {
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
	case r.nearerToNext():
		return after
	}
	return before
}

// nearerToNext reports whether the total puts a row at the far side of an outage.
func (r *row) nearerToNext() bool {
	if r.next == nil {
		return false
	}
	total := r.Volume.OrZero()
	return r.next.Volume.OrZero().Sub(total).Abs().Less(total.Sub(r.previousTotal.OrZero()).Abs())
}
