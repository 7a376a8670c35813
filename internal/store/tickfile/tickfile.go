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

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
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
	*Scanner
	timeline *Timeline
	ahead    queue
	symbols  map[market.Symbol]progress
}

// progress is how far one symbol has got.
type progress struct {
	stamp  market.Time
	behind bool
}

// NewReader finds the header in r. Errors begin with the given name and a line.
// The calendar says which silences are outages.
func NewReader(r io.Reader, name string, cal *calendar.Calendar) (*Reader, error) {
	scanner, err := NewScanner(r, name)
	if err != nil {
		return nil, err
	}
	return &Reader{Scanner: scanner, timeline: NewTimeline(cal), symbols: map[market.Symbol]progress{}}, nil
}

// Next returns the next tick, or io.EOF after the last.
func (r *Reader) Next() (*Tick, error) {
	for len(r.ahead) < window {
		t, err := r.Scanner.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		heap.Push(&r.ahead, t)
	}
	if len(r.ahead) == 0 {
		return nil, io.EOF
	}
	t := heap.Pop(&r.ahead).(*Tick)
	r.timeline.Follow(t)
	if previous := r.symbols[t.Symbol]; t.Time != previous.stamp {
		// One old row can be the snapshot of a reconnect, but not two.
		behind := !t.First && t.At.Sub(t.Time) > behindMax
		if behind && previous.behind {
			return nil, fmt.Errorf("%s:%d: this row is %s older than rows far above it: sort the file by exch_feed_time, oldest first", r.rows.name, t.line, t.At.Sub(t.Time))
		}
		r.symbols[t.Symbol] = progress{stamp: t.Time, behind: behind}
	}
	return t, nil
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
