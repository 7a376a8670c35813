// Package tickfile reads CSV files of ticks with the column names of the FYERS
// SDK, as recorders write them and spreadsheets save them. docs/import.md
// describes the format.
package tickfile

import (
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// silenceMax is the longest that a whole file may be quiet in session.
	silenceMax = 30 * time.Second

	// window is how many rows are held back to be put in order.
	window = 1 << 15

	// behindMax is how old a row can be and still be a late tick, rather than
	// a sign that the file is not in order of time.
	behindMax = 2 * time.Minute

	symbolsMax = 100_000
)

// Tick is one row. Time is the venue's stamp and Volume its running total.
type Tick struct {
	market.Quote
	TradeTime market.Time // of the last trade; 0 if unknown

	// At is when to play the tick: the newest stamp so far.
	At market.Time

	// First marks a symbol's first row, which is its snapshot.
	First bool

	// AfterOutage says that the whole file was silent in session for over 30
	// seconds before this row, so the recorder's feed was down.
	AfterOutage bool

	line int
}

// Reader yields a file's ticks in order of time, in bounded memory.
type Reader struct {
	rows     *rows
	calendar *calendar.Calendar
	ahead    queue
	drained  bool

	symbols   map[market.Symbol]*progress
	schedules []*calendar.Schedule
	newest    market.Time
	flowing   bool // a row other than a snapshot has come
}

// progress is how far one symbol has got.
type progress struct {
	stamp  market.Time
	behind bool
}

// NewReader finds the header in r. Errors begin with the given name and a line.
// The calendar says which silences are outages.
func NewReader(r io.Reader, name string, cal *calendar.Calendar) (*Reader, error) {
	rows, err := newRows(r, name)
	if err != nil {
		return nil, err
	}
	return &Reader{rows: rows, calendar: cal, symbols: map[market.Symbol]*progress{}}, nil
}

// Next returns the next tick, or io.EOF after the last.
func (r *Reader) Next() (*Tick, error) {
	for !r.drained && len(r.ahead) < window {
		switch t, err := r.rows.next(); {
		case errors.Is(err, io.EOF):
			r.drained = true
		case err != nil:
			return nil, err
		default:
			heap.Push(&r.ahead, t)
		}
	}
	if len(r.ahead) == 0 {
		return nil, io.EOF
	}
	t := heap.Pop(&r.ahead).(*Tick)
	if err := r.follow(t); err != nil {
		return nil, fmt.Errorf("%s:%d: %w", r.rows.name, t.line, err)
	}
	return t, nil
}

// Notes describes what was left out of the file, once it has been read.
func (r *Reader) Notes() []string { return r.rows.notes() }

// follow fills in what depends on the rows before t.
func (r *Reader) follow(t *Tick) error {
	p := r.symbols[t.Symbol]
	t.AfterOutage = r.flowing && r.silent(r.newest, t.Time)
	if t.First = p == nil; t.First {
		p = &progress{}
		r.symbols[t.Symbol] = p
		if s := r.calendar.For(t.Symbol); !slices.Contains(r.schedules, s) {
			r.schedules = append(r.schedules, s)
		}
	} else if t.Time != p.stamp {
		// One old row can be the snapshot of a reconnect, but not two.
		behind := r.newest.Sub(t.Time) > behindMax
		if behind && p.behind {
			return fmt.Errorf("this row is %s older than rows far above it: sort the file by exch_feed_time, oldest first", r.newest.Sub(t.Time))
		}
		p.behind = behind
	}
	r.flowing = r.flowing || !t.First
	p.stamp, r.newest = t.Time, max(r.newest, t.Time)
	t.At = r.newest
	return nil
}

// silent reports whether too much of [from, to) is in the session of any symbol.
func (r *Reader) silent(from, to market.Time) bool {
	return to.Sub(from) > silenceMax && slices.ContainsFunc(r.schedules, func(s *calendar.Schedule) bool {
		var quiet time.Duration
		for at := s.NextOpen(from); at < to && quiet <= silenceMax; {
			end := s.Day(at).Close
			quiet += min(end, to).Sub(at)
			at = s.NextOpen(end)
		}
		return quiet > silenceMax
	})
}

// queue is a heap of ticks, oldest first.
type queue []*Tick

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(t any)   { *q = append(*q, t.(*Tick)) }

func (q queue) Less(i, j int) bool {
	a, b := q[i], q[j]
	if a.Time != b.Time {
		return a.Time < b.Time
	}
	return cmp.Or(cmp.Compare(a.TradeTime, b.TradeTime), a.Volume.OrZero().Cmp(b.Volume.OrZero()), cmp.Compare(a.line, b.line)) < 0
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	t := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return t
}
