package tickfile

import (
	"errors"
	"io"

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
		r.Time = judge(j.held[:min(len(j.held), j.passed+1+Neighbours)], j.passed)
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
	if l.latest != nil {
		l.latest.next = r
	}
	l.latest = r
	j.held = append(j.held, r)
}
