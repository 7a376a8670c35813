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
)

// ErrOrder reports a file that is too far out of order to be played as it is read.
var ErrOrder = errors.New("sort the file by time, oldest first")

// Reader yields a file's ticks as a venue would send them: in the order written if a
// feed could have sent them so, or else in order of time, and each with a price and
// any volume as a total. Its memory is bounded.
type Reader struct {
	*Scanner
	timeline *Timeline
	survey   Survey
	ahead    queue
	symbols  map[market.Symbol]progress
}

// progress is how far one symbol has got.
type progress struct {
	stamp  market.Time
	behind bool
	price  market.Optional
	total  market.Decimal // of its sizes

	openInterest market.Optional // of an idle row
}

// NewReader finds the columns of r, whose format the name's extension gives.
// The calendar says which silences are outages.
func NewReader(r io.Reader, name string, cal *calendar.Calendar) (*Reader, error) {
	scanner, err := newScanner(r, name, quoteRoles, Options{})
	if err != nil {
		return nil, err
	}
	return &Reader{Scanner: scanner, timeline: NewTimeline(cal), symbols: map[market.Symbol]progress{}}, nil
}

// Next returns the next tick, or io.EOF after the last.
func (r *Reader) Next() (*Tick, error) {
	for {
		t, err := r.pop()
		if err != nil {
			return nil, err
		}
		p := r.symbols[t.Symbol]
		t.OpenInterest = cmp.Or(t.OpenInterest, p.openInterest)
		if t.Idle() {
			p.openInterest = t.OpenInterest
			r.symbols[t.Symbol] = p
			continue
		}
		p.openInterest = market.Optional{}
		t.Last = cmp.Or(t.Last, p.price)
		if !t.Last.Known() {
			continue
		}
		p.price = t.Last
		if size, known := t.Size.Get(); known {
			p.total = p.total.Add(size)
			t.Volume = market.Some(p.total)
		}
		t.Place = r.timeline.Follow(t.Symbol, t.Time)
		if t.Time != p.stamp {
			// One old row can be the snapshot of a reconnect, but not two.
			behind := !t.First && t.At.Sub(t.Time) > behindMax
			if behind && p.behind {
				return nil, &Error{File: r.name, Line: t.line, Cause: fmt.Errorf("this row is %s older than rows far above it: %w", t.At.Sub(t.Time), ErrOrder)}
			}
			p.stamp = t.Time
			p.behind = behind
		}
		r.symbols[t.Symbol] = p
		return t, nil
	}
}

// pop takes the next tick out of the window.
func (r *Reader) pop() (*Tick, error) {
	for r.ahead.Len() < window {
		t, err := r.Scanner.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		r.survey.Add(r.survey.SpanOf(t.Symbol), t.Time, t.Size.Known())
		heap.Push(&r.ahead, new(*t))
	}
	if r.ahead.Len() == 0 {
		return nil, io.EOF
	}
	if r.ahead.asWritten != r.survey.AsSent() {
		r.ahead.asWritten = r.survey.AsSent()
		heap.Init(&r.ahead)
	}
	return heap.Pop(&r.ahead).(*Tick), nil
}

// queue is a heap of ticks.
type queue struct {
	ticks     []*Tick
	asWritten bool // rather than oldest first
}

func (q *queue) Len() int      { return len(q.ticks) }
func (q *queue) Swap(i, j int) { q.ticks[i], q.ticks[j] = q.ticks[j], q.ticks[i] }
func (q *queue) Push(t any)    { q.ticks = append(q.ticks, t.(*Tick)) }

func (q *queue) Less(i, j int) bool {
	a, b := q.ticks[i], q.ticks[j]
	if q.asWritten {
		return a.line < b.line
	}
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.TradeTime, b.TradeTime), a.Volume.OrZero().Cmp(b.Volume.OrZero()), cmp.Compare(a.line, b.line)) < 0
}

func (q *queue) Pop() any {
	last := len(q.ticks) - 1
	t := q.ticks[last]
	q.ticks = slices.Delete(q.ticks, last, last+1)
	return t
}
