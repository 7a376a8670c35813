package importer

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"

	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// batchTicks is the most ticks in a batch, which is read whole.
const batchTicks = 1 << 16

var errBatch = errors.New("a batch of kept ticks is malformed")

// tick is a row of a file of ticks.
type tick struct {
	symbol market.Symbol
	time   market.Time // its stamp, unless the rows around it refute that

	stamp, tradeTime market.Time // as written

	total, size    market.Optional // the day's volume so far, or else the tick's own
	last, lastSize market.Optional
	openInterest   market.Optional

	open, high, low market.Optional // of the day

	origin origin // set only while a day is sorted
}

// asWritten returns the tick without the time that the rows around it gave it.
func (t *tick) asWritten() tick {
	written := *t
	written.time = 0
	return written
}

// writtenAt returns the tick's stamp, or its time if it has none.
func (t *tick) writtenAt() market.Time { return cmp.Or(t.stamp, t.time) }

// idle reports whether the row has only open interest.
func (t *tick) idle() bool { return !t.last.Known() && !t.total.Known() && !t.size.Known() }

// A tick is coded as what differs from its symbol's last tick in the batch. It has
// these many integers and decimals, and a bit for each that has changed.
const tickInts, tickDecimals = 5, 8

// intsLess returns the changes from an earlier tick. Those of the trade's time and the
// stamp are against the time's own, so they are mostly 0.
func (t *tick) intsLess(earlier *tick) (changes [tickInts]int64) {
	step := t.time - earlier.time
	changes[0] = int64(step)
	changes[1] = int64(step - (t.tradeTime - earlier.tradeTime))
	changes[2] = int64(step - (t.stamp - earlier.stamp))
	changes[3] = int64(t.origin.piece - earlier.origin.piece)
	changes[4] = int64(t.origin.pass - earlier.origin.pass)
	return changes
}

func (t *tick) addToInts(changes *[tickInts]int64) {
	t.time += market.Time(changes[0])
	t.tradeTime += market.Time(changes[0] - changes[1])
	t.stamp += market.Time(changes[0] - changes[2])
	t.origin.piece += int(changes[3])
	t.origin.pass += int(changes[4])
}

func (t *tick) decimals() [tickDecimals]*market.Optional {
	return [...]*market.Optional{&t.total, &t.size, &t.last, &t.lastSize, &t.openInterest, &t.open, &t.high, &t.low}
}

// A decimal starts with one of these, or else with the places of its change, whose
// digits follow.
const (
	decimalUnknown = 254
	decimalWhole   = 255 // its 16 bytes follow
)

// run is some ticks on disk.
type run []store.Batch

// runWriter writes a run.
type runWriter struct {
	tx      *store.Import
	written run

	// The batch that is being filled.
	bytes   []byte
	ticks   int
	numbers map[market.Symbol]int
	latest  []tick // by number
}

func (w *runWriter) add(t *tick) error { return w.addAs(w.numberOf(t.symbol, 0), t) }

// numberOf returns a symbol's number in the batch, which is likely to be the given one.
// A new symbol's is the count of the others.
func (w *runWriter) numberOf(symbol market.Symbol, likely int) int {
	if likely < len(w.latest) && w.latest[likely].symbol == symbol {
		return likely
	}
	if number, known := w.numbers[symbol]; known {
		return number
	}
	return len(w.latest)
}

func (w *runWriter) addAs(number int, t *tick) error {
	w.bytes = binary.AppendUvarint(w.bytes, uint64(number))
	if number == len(w.latest) {
		w.addSymbol(t.symbol)
	}
	w.bytes = appendChanges(w.bytes, &w.latest[number], t)
	w.ticks++
	if w.ticks < batchTicks {
		return nil
	}
	return w.endBatch()
}

func (w *runWriter) addSymbol(symbol market.Symbol) {
	if w.numbers == nil {
		w.numbers = map[market.Symbol]int{}
	}
	w.numbers[symbol] = len(w.latest)
	w.latest = append(w.latest, tick{symbol: symbol})
	w.bytes = binary.AppendUvarint(w.bytes, uint64(len(symbol)))
	w.bytes = append(w.bytes, symbol...)
}

func (w *runWriter) endBatch() error {
	batch, err := w.tx.Spool(w.bytes)
	w.written = append(w.written, batch)
	w.bytes = w.bytes[:0]
	w.ticks = 0
	clear(w.numbers)
	w.latest = w.latest[:0]
	return err
}

// flush writes what it holds, and gives up its memory.
func (w *runWriter) flush() (err error) {
	if w.ticks > 0 {
		err = w.endBatch()
	}
	*w = runWriter{tx: w.tx, written: w.written}
	return err
}

// appendChanges makes latest equal to t, and appends what that changed.
func appendChanges(b []byte, latest, t *tick) []byte {
	start := len(b)
	b = append(b, 0, 0)
	var changedInts, changedDecimals byte
	changes := t.intsLess(latest)
	for i := range tickInts {
		if changes[i] != 0 {
			changedInts |= 1 << i
			b = binary.AppendVarint(b, changes[i])
		}
	}
	latest.addToInts(&changes)
	olds, values := latest.decimals(), t.decimals()
	for i := range tickDecimals {
		if old, value := olds[i], values[i]; *value != *old {
			changedDecimals |= 1 << i
			b = appendDecimal(b, old.OrZero(), *value)
			*old = *value
		}
	}
	b[start] = changedInts
	b[start+1] = changedDecimals
	return b
}

func appendDecimal(b []byte, from market.Decimal, to market.Optional) []byte {
	if !to.Known() {
		return append(b, decimalUnknown)
	}
	change := to.OrZero().Sub(from)
	for _, places := range [...]int{2, 4, 8} {
		if digits, exact := change.Scaled(places); exact {
			return binary.AppendVarint(append(b, byte(places)), digits)
		}
	}
	b, _ = to.OrZero().AppendBinary(append(b, decimalWhole)) // it never fails
	return b
}

// ticks yields the run's ticks. Each lasts until the next, and must not be changed.
func (r run) ticks(ctx context.Context) iter.Seq2[*tick, error] {
	return func(yield func(*tick, error) bool) {
		reader := runReader{batches: r}
		for {
			t, err := reader.next(ctx)
			if t == nil && err == nil || !yield(t, err) || err != nil {
				return
			}
		}
	}
}

// runReader reads a run.
type runReader struct {
	batches run // those that it has not begun

	// The batch that is being read.
	bytes     []byte
	offset    int
	latest    []tick
	malformed bool
}

// next returns nil after the last tick.
func (r *runReader) next(ctx context.Context) (*tick, error) {
	if r.offset == len(r.bytes) {
		if len(r.batches) == 0 {
			return nil, nil
		}
		if err := r.load(ctx); err != nil {
			return nil, err
		}
	}
	number := r.uint()
	if number == uint64(len(r.latest)) {
		r.latest = append(r.latest, tick{symbol: market.Symbol(r.take(r.uint()))})
	}
	if number >= uint64(len(r.latest)) {
		return nil, errBatch
	}
	t := &r.latest[number]
	r.applyChanges(t)
	if r.malformed {
		return nil, errBatch
	}
	return t, nil
}

func (r *runReader) load(ctx context.Context) (err error) {
	r.bytes, err = r.batches[0].Read(r.bytes)
	r.batches = r.batches[1:]
	r.offset = 0
	r.latest = r.latest[:0]
	return errors.Join(err, context.Cause(ctx))
}

func (r *runReader) applyChanges(t *tick) {
	changedInts := r.byte() % (1 << tickInts)
	changedDecimals := r.byte()
	var changes [tickInts]int64
	for ; changedInts != 0; changedInts &= changedInts - 1 {
		changes[bits.TrailingZeros8(changedInts)] = r.int()
	}
	t.addToInts(&changes)
	values := t.decimals()
	for ; changedDecimals != 0; changedDecimals &= changedDecimals - 1 {
		r.applyDecimal(values[bits.TrailingZeros8(changedDecimals)])
	}
}

func (r *runReader) applyDecimal(value *market.Optional) {
	switch lead := r.byte(); {
	case lead <= market.MaxPlaces:
		*value = market.Some(value.OrZero().Add(market.NewDecimal(r.int(), int(lead))))
	case lead == decimalUnknown:
		*value = market.Optional{}
	default:
		const decimalBytes = 16
		var whole market.Decimal
		if err := whole.UnmarshalBinary(r.take(decimalBytes)); err != nil {
			r.malformed = true
		}
		*value = market.Some(whole)
	}
}

func (r *runReader) take(n uint64) []byte {
	if n > uint64(len(r.bytes)-r.offset) {
		r.malformed = true
		return nil
	}
	r.offset += int(n)
	return r.bytes[r.offset-int(n) : r.offset]
}

func (r *runReader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *runReader) uint() uint64 {
	n, size := binary.Uvarint(r.bytes[r.offset:])
	if size <= 0 {
		r.malformed = true
		return 0
	}
	r.offset += size
	return n
}

// int reads what binary.AppendVarint writes.
func (r *runReader) int() int64 {
	n := r.uint()
	return int64(n>>1) ^ -int64(n&1)
}
