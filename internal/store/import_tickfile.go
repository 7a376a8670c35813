package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"github.com/tickmux/tickmux/market"
)

// tickBatchBytes is the size of a batch of ticks before it is compressed.
const tickBatchBytes = 128 << 10

// Tick is an imported tick, as it is kept. Ticks are kept as a set, in an order
// that depends on nothing but their fields.
type Tick struct {
	market.Quote
	TradeTime market.Time

	// Source and Rank order the ticks of a symbol whose times and total are equal.
	Source market.Time
	Rank   int
}

// tickRecord is an encoded Tick, with the fields that order it.
type tickRecord struct {
	time, tradeTime, source market.Time
	symbol                  market.Symbol
	total                   market.Decimal
	rank                    int
	bytes                   []byte
}

func recordOf(t *Tick, encoded []byte) tickRecord {
	return tickRecord{time: t.Time, tradeTime: t.TradeTime, source: t.Source, symbol: t.Symbol, total: t.Volume.OrZero(), rank: t.Rank, bytes: encoded}
}

func (a *tickRecord) compare(b *tickRecord) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	if a.symbol != b.symbol {
		return cmp.Compare(a.symbol, b.symbol)
	}
	return cmp.Or(cmp.Compare(a.tradeTime, b.tradeTime), a.total.Cmp(b.total),
		cmp.Compare(a.source, b.source), cmp.Compare(a.rank, b.rank), bytes.Compare(a.bytes, b.bytes))
}

func appendTick(b []byte, t *Tick) []byte {
	b = appendText(b, string(t.Symbol))
	b = appendInts(b, int64(t.Time-t.TradeTime), int64(t.Source), int64(t.Rank))
	return appendQuote(b, &t.Quote)
}

func (d *decoder) tick() (t Tick) {
	t.Symbol = market.Symbol(d.text())
	sinceTrade := d.time()
	t.Source = d.time()
	t.Rank = int(d.int())
	at, values := d.quote()
	t.Time = at
	t.TradeTime = at - sinceTrade
	for i, field := range [...]*market.Optional{&t.Last, &t.Bid, &t.BidSize, &t.Ask, &t.AskSize, &t.OpenInterest, &t.Volume, &t.Open, &t.High, &t.Low, &t.PrevClose} {
		*field = values[i]
	}
	return t
}

// writeTicks writes each distinct record of an ordered series, and returns how
// many there were. The file is a log whose batches are compressed, and whose
// last is empty, so that a file that was cut short is known for one.
func writeTicks(w io.Writer, records iter.Seq2[*tickRecord, error]) (written int, err error) {
	encoder := newCodec().encoder
	var batch, packed, last []byte
	flush := func() error {
		packed = encoder.EncodeAll(batch, packed[:0])
		batch = batch[:0]
		return writeAll(headerOf(packed), packed)(w)
	}
	for r, err := range records {
		if err != nil {
			return 0, err
		}
		if bytes.Equal(r.bytes, last) {
			continue
		}
		last = append(last[:0], r.bytes...)
		batch = append(batch, r.bytes...)
		written++
		if len(batch) >= tickBatchBytes {
			if err := flush(); err != nil {
				return 0, err
			}
		}
	}
	if err := flush(); err != nil {
		return 0, err
	}
	return written, writeAll(headerOf(nil))(w)
}

var errStopped = errors.New("the caller has read enough")

// readTicks yields a file's ticks with their records, which last until the next.
func readTicks(ctx context.Context, path string, yield func(*Tick, []byte) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var batch []byte
	var t Tick
	whole := false
	err = readLog(file, info.Size(), func(packed []byte) (err error) {
		whole = len(packed) == 0
		batch, err = zstdDecoder.DecodeAll(packed, batch[:0])
		d := decoder{rest: batch}
		for err == nil && len(d.rest) > 0 {
			start := d.rest
			t = d.tick()
			if d.err == nil && (ctx.Err() != nil || !yield(&t, start[:len(start)-len(d.rest)])) {
				return errStopped
			}
		}
		return cmp.Or(err, d.err)
	})
	switch {
	case errors.Is(err, errStopped):
		return context.Cause(ctx)
	case err == nil && !whole:
		return blame(path, errTorn)
	}
	return blame(path, err)
}

// mergeTicks yields the records of several files, in order.
func mergeTicks(ctx context.Context, paths []string) iter.Seq2[*tickRecord, error] {
	if len(paths) > 1 {
		half := len(paths) / 2
		return mergeRecords(mergeTicks(ctx, paths[:half]), mergeTicks(ctx, paths[half:]))
	}
	return func(yield func(*tickRecord, error) bool) {
		var r tickRecord
		wanted := true
		err := readTicks(ctx, paths[0], func(t *Tick, encoded []byte) bool {
			r = recordOf(t, encoded)
			wanted = yield(&r, nil)
			return wanted
		})
		if err != nil && wanted {
			yield(nil, err)
		}
	}
}

func mergeRecords(left, right iter.Seq2[*tickRecord, error]) iter.Seq2[*tickRecord, error] {
	return func(yield func(*tickRecord, error) bool) {
		nextRight, stop := iter.Pull2(right)
		defer stop()
		r, rightErr, more := nextRight()
		for l, err := range left {
			for more && (rightErr != nil || err == nil && r.compare(l) < 0) {
				if !yield(r, rightErr) {
					return
				}
				r, rightErr, more = nextRight()
			}
			if !yield(l, err) {
				return
			}
		}
		for more && yield(r, rightErr) {
			r, rightErr, more = nextRight()
		}
	}
}
