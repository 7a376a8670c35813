package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/tickmux/tickmux/market"
)

// tickBatchBytes is the size of a batch of ticks before it is compressed.
const tickBatchBytes = 128 << 10

// Tick is an imported tick, as it is kept. Ticks are kept as a set, in an order
// that depends on nothing but their fields.
type Tick struct {
	Symbol             market.Symbol
	Time, TradeTime    market.Time
	Total, Size        market.Optional // the day's volume so far, or else the tick's own
	Last, OpenInterest market.Optional
	Open, High, Low    market.Optional // of the day

	// Source and Rank order the ticks of a symbol whose times and total are equal.
	Source market.Time
	Rank   int
}

// appendTick appends a tick's record, with first the fields that order it.
func appendTick(b []byte, t *Tick) []byte {
	b = appendText(appendInts(b, int64(t.Time)), string(t.Symbol))
	b = appendInts(b, int64(t.Time-t.TradeTime), int64(t.Source), int64(t.Rank))
	return appendDecimals(b, t.Total, t.Size, t.Last, t.OpenInterest, t.Open, t.High, t.Low)
}

// tickRecord is an encoded Tick.
type tickRecord []byte

func (r tickRecord) head() (at market.Time, symbol []byte, rest decoder) {
	rest = decoder{rest: r}
	at = rest.time()
	symbol = rest.bytes()
	return at, symbol, rest
}

// decode fills in all of t but its symbol, which it returns.
func (r tickRecord) decode(t *Tick) (symbol []byte, err error) {
	at, symbol, d := r.head()
	t.Time = at
	t.TradeTime = at - d.time()
	t.Source = d.time()
	t.Rank = int(d.int())
	var values [7]market.Optional
	d.decimals(values[:])
	for i, field := range [...]*market.Optional{&t.Total, &t.Size, &t.Last, &t.OpenInterest, &t.Open, &t.High, &t.Low} {
		*field = values[i]
	}
	return symbol, d.err
}

// compare orders records by time, symbol, trade time, total, source and rank.
func (r tickRecord) compare(other tickRecord) int {
	aTime, aSymbol, a := r.head()
	bTime, bSymbol, b := other.head()
	if order := cmp.Or(cmp.Compare(aTime, bTime), bytes.Compare(aSymbol, bSymbol), cmp.Compare(b.int(), a.int())); order != 0 {
		return order
	}
	bySource, byRank := cmp.Compare(a.int(), b.int()), cmp.Compare(a.int(), b.int())
	var totals [2]market.Optional
	a.decimals(totals[:1])
	b.decimals(totals[1:])
	return cmp.Or(totals[0].OrZero().Cmp(totals[1].OrZero()), bySource, byRank, bytes.Compare(r, other))
}

// tickFile is a file of ticks in order. It is a log whose last batch is empty, so
// that a file that was cut short is known for one.
type tickFile struct {
	path string
	run  bool // it lasts only for its import, so it is not compressed

	without map[market.Symbol]bool // whose ticks are passed over in a merge
}

// tickWriter writes each distinct record of an ordered series.
type tickWriter struct {
	w       io.Writer
	encoder *zstd.Encoder // nil for a run
	written int

	batch, packed, last []byte
}

func newTickWriter(w io.Writer, file tickFile) *tickWriter {
	t := &tickWriter{w: w}
	if !file.run {
		// The options are constants, so they cannot fail.
		t.encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(windowBytes), zstd.WithEncoderLevel(zstd.SpeedFastest))
	}
	return t
}

func (t *tickWriter) write(r tickRecord) error {
	if bytes.Equal(r, t.last) {
		return nil
	}
	t.last = append(t.last[:0], r...)
	t.batch = append(appendInts(t.batch, int64(len(r))), r...)
	t.written++
	if len(t.batch) < tickBatchBytes {
		return nil
	}
	return t.flush()
}

func (t *tickWriter) flush() error {
	batch := t.batch
	t.batch = t.batch[:0]
	if t.encoder != nil {
		t.packed = t.encoder.EncodeAll(batch, t.packed[:0])
		batch = t.packed
	}
	return writeAll(headerOf(batch), batch)(t.w)
}

func (t *tickWriter) close() error {
	if len(t.batch) > 0 {
		if err := t.flush(); err != nil {
			return err
		}
	}
	return writeAll(headerOf(nil))(t.w)
}

var errStopped = errors.New("the caller has read enough")

// batches yields the records of each batch, which last until the next.
func (f tickFile) batches(ctx context.Context) iter.Seq2[[]tickRecord, error] {
	return func(yield func([]tickRecord, error) bool) {
		var unpacked []byte
		var records []tickRecord
		whole := false
		err := readLogFile(f.path, func(batch []byte) (err error) {
			whole = len(batch) == 0
			if !f.run {
				unpacked, err = zstdDecoder.DecodeAll(batch, unpacked[:0])
				batch = unpacked
			}
			d := decoder{rest: batch}
			records = records[:0]
			for len(d.rest) > 0 {
				records = append(records, d.bytes())
			}
			if err := cmp.Or(err, d.err, ctx.Err()); err != nil {
				return err
			}
			if !yield(records, nil) {
				return errStopped
			}
			return nil
		})
		switch {
		case errors.Is(err, errStopped):
		case ctx.Err() != nil:
			yield(nil, context.Cause(ctx))
		case err != nil || !whole:
			yield(nil, blame(f.path, cmp.Or(err, errTorn)))
		}
	}
}

func readLogFile(path string, apply func(batch []byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return readLog(file, info.Size(), apply)
}

// ticks yields the file's ticks. Each lasts until the next.
func (f tickFile) ticks(ctx context.Context) iter.Seq2[*Tick, error] {
	return func(yield func(*Tick, error) bool) {
		var t Tick
		symbols := map[string]market.Symbol{}
		for records, err := range f.batches(ctx) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, r := range records {
				name, err := r.decode(&t)
				if err != nil {
					yield(nil, blame(f.path, err))
					return
				}
				t.Symbol = symbols[string(name)]
				if t.Symbol == "" {
					t.Symbol = market.Symbol(name)
					symbols[string(name)] = t.Symbol
				}
				if !yield(&t, nil) {
					return
				}
			}
		}
	}
}

// tickCursor is a file that is being merged.
type tickCursor struct {
	tickFile
	nextBatch func() ([]tickRecord, error, bool)
	rest      []tickRecord
}

// load reads on until rest has a record, or the file has ended.
func (c *tickCursor) load() error {
	for len(c.rest) == 0 {
		records, err, more := c.nextBatch()
		if err != nil || !more {
			return err
		}
		c.rest = records
		if len(c.without) > 0 {
			c.rest = slices.DeleteFunc(records, func(r tickRecord) bool {
				_, symbol, _ := r.head()
				return c.without[market.Symbol(symbol)]
			})
		}
	}
	return nil
}

// mergeTicks writes the records of several files, in order.
func mergeTicks(ctx context.Context, out *tickWriter, files []tickFile) error {
	var cursors []*tickCursor // in the order of their next records
	queue := func(c *tickCursor) error {
		if err := c.load(); err != nil || len(c.rest) == 0 {
			return err
		}
		i, _ := slices.BinarySearchFunc(cursors, c, func(a, b *tickCursor) int { return a.rest[0].compare(b.rest[0]) })
		cursors = slices.Insert(cursors, i, c)
		return nil
	}
	for _, file := range files {
		next, stop := iter.Pull2(file.batches(ctx))
		defer stop()
		if err := queue(&tickCursor{tickFile: file, nextBatch: next}); err != nil {
			return err
		}
	}
	for len(cursors) > 0 {
		c := cursors[0]
		cursors = slices.Delete(cursors, 0, 1)
		// Files seldom overlap, so most batches go whole.
		n := len(c.rest)
		if len(cursors) > 0 && c.rest[n-1].compare(cursors[0].rest[0]) > 0 {
			n = 1
			for c.rest[n].compare(cursors[0].rest[0]) <= 0 {
				n++
			}
		}
		for _, r := range c.rest[:n] {
			if err := out.write(r); err != nil {
				return err
			}
		}
		c.rest = c.rest[n:]
		if err := queue(c); err != nil {
			return err
		}
	}
	return nil
}
