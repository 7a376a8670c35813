// Package tickfile reads files of ticks or candles, as recorders write them,
// vendors sell them and spreadsheets save them. docs/reference/import.md describes them.
//
// A table gives the cells of a file's rows as text, whatever its format. A layout
// says which cell has which role, and rows leaves out those that are damaged.
// Scanner and Reader make ticks of the rest, and Candles makes candles.
package tickfile

import (
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/india/moment"
	"github.com/tickmux/tickmux/market"
)

// Options say what a file cannot. The zero value is ready to use.
type Options struct {
	Columns Columns

	// Symbol overrides the file's own. "{}" in it stands for the file's name of
	// the instrument.
	Symbol string

	Date      time.Time        // of times that have none
	DateOrder moment.DateOrder // of dates such as 01/02/2026
	Zone      *time.Location   // of times that name none; nil is India's
	Shift     time.Duration    // added to every time
}

// Tick is one row. Time is the venue's stamp, unless the rows around it refute that,
// and Volume its running total. Last is unknown in a row that brings only volume.
type Tick struct {
	market.Quote
	Stamp     market.Time     // as written; 0 if no tick can have it
	TradeTime market.Time     // of the last trade; 0 if unknown
	LastSize  market.Optional // of the same, in a file that has a total
	Size      market.Optional // this tick's volume, in a file that has none

	Place // of which a Scanner sets only Number

	line int
}

// Idle reports whether the row has neither a price nor volume. Its open interest goes
// with its symbol's next tick.
func (t *Tick) Idle() bool { return !t.Last.Known() && !t.Volume.Known() && t.Size.OrZero().IsZero() }

// Error is why a file is refused, or a row of it left out.
type Error struct {
	File  string
	Line  int // in a Parquet or .json file, the row; 0 if it is of the whole file
	Cause error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.File, e.Cause)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// tally counts the rows that have some fault.
type tally struct{ rows, firstLine int }

func (t *tally) add(line int) {
	if t.rows == 0 {
		t.firstLine = line
	}
	t.rows++
}
