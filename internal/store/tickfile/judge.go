package tickfile

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/tickmux/tickmux/market"
)

// Judge passes on ticks in the order that it gets them, in bounded memory. One whose
// stamp the ticks around it refute gets the time of its place among them.
type Judge struct {
	read    func(into *row) error
	held    []*row // some that were passed on, and then those that are not yet
	passed  int
	spare   *row // one that is no longer held
	drained bool

	rises int // by how many the steps from a symbol's stamp to a later one exceed those to an earlier one
}

// NewJudge returns a Judge of the ticks that next fills in, until it returns io.EOF.
func NewJudge(next func(*Tick) error) *Judge {
	listings := map[market.Symbol]*listing{}
	rows := 0
	return &Judge{read: func(into *row) error {
		rows++
		*into = row{Tick: Tick{line: rows}}
		if err := next(&into.Tick); err != nil {
			return err
		}
		l := listings[into.Symbol]
		if l == nil {
			l = &listing{symbol: into.Symbol, number: len(listings)}
			listings[l.symbol] = l
		}
		into.follow(l)
		if !into.Idle() {
			l.advance(&into.Tick)
		}
		return nil
	}}
}

// Next returns the next tick, which lasts until the one after, or io.EOF after the last.
// Its Time is 0 if neither it nor any tick near it has one.
func (j *Judge) Next() (*Tick, error) {
	if err := j.fill(j.passed + 1); err != nil {
		return nil, err
	}
	if j.passed == len(j.held) {
		return nil, io.EOF
	}
	r := j.held[j.passed]
	r.Stamp = r.Time
	r.Number = r.listing.number
	if !followsOn(j.held, j.passed) {
		if err := j.fill(window); err != nil { // which is far enough to find a symbol's next row
			return nil, err
		}
		r.Time = judge(j.oldestFirst())
	}
	if r.next != nil {
		r.next.previousStamp = r.Time
	} else {
		r.listing.latest = nil
		r.listing.stamp = r.Time
	}
	if j.passed < Neighbours {
		j.passed++
	} else {
		j.spare = j.held[0]
		j.held = j.held[1:]
	}
	return &r.Tick, nil
}

// oldestFirst returns the rows around the next one, and its index among them. If the
// file is newest first, they are turned round.
func (j *Judge) oldestFirst() (rows []*row, i int) {
	rows = j.held[:min(len(j.held), j.passed+1+Neighbours)]
	if j.rises >= 0 {
		return rows, j.passed
	}
	rows = slices.Clone(rows)
	rows[j.passed] = rows[j.passed].turned()
	slices.Reverse(rows)
	return rows, len(rows) - 1 - j.passed
}

// turned returns a copy with its symbol's rows before and after it exchanged.
func (r *row) turned() *row {
	turned := &row{Tick: r.Tick, listing: r.listing}
	if r.next != nil {
		turned.previousStamp = r.next.Time
		turned.previousTotal = r.next.Volume
		turned.previousPrice = r.next.Last.OrZero()
	}
	if r.previousStamp != 0 {
		turned.next = &row{Tick: Tick{Quote: market.Quote{Time: r.previousStamp, Volume: r.previousTotal, Last: market.Some(r.previousPrice)}}}
	}
	return turned
}

// fill reads on until so many rows are held.
func (j *Judge) fill(rows int) error {
	for !j.drained && len(j.held) < rows {
		r := j.spare
		j.spare = nil
		if r == nil {
			r = new(row)
		}
		switch err := j.read(r); {
		case errors.Is(err, io.EOF):
			j.drained = true
		case err != nil:
			return err
		default:
			j.link(r)
		}
	}
	return nil
}

// link puts a row after the others.
func (j *Judge) link(r *row) {
	l := r.listing
	if l.firstLine == 0 {
		l.firstLine = r.line
	}
	l.lastLine = r.line
	if r.previousStamp != 0 && r.Time != 0 {
		j.rises += cmp.Compare(r.Time, r.previousStamp)
	}
	if l.latest != nil {
		l.latest.next = r
	}
	l.latest = r
	j.held = append(j.held, r)
}
