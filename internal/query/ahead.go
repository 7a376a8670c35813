package query

import (
	"context"
	"iter"
	"sync"

	"github.com/tickmux/tickmux/internal/feed/series"
)

// Entries that are read ahead are handed over in batches. When aheadBatches are waiting, the reading waits.
const batchEntries, aheadBatches = 256, 32

type batch struct {
	entries [batchEntries]series.Entry
	n       int
	err     error // which comes after the entries
}

var spareBatches = sync.Pool{New: func() any { return new(batch) }}

func emptyBatch() *batch {
	b := spareBatches.Get().(*batch)
	b.n = 0
	b.err = nil
	return b
}

// readAhead yields what read does, which runs meanwhile on another core. It has ended when the loop has.
func readAhead(ctx context.Context, read func(context.Context) iter.Seq2[series.Entry, error]) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		reading, stop := context.WithCancel(ctx)
		full := make(chan *batch, aheadBatches)
		go fillBatches(read(reading), full)
		defer func() {
			stop()
			for unwanted := range full { // which is closed once the read has seen that it is to stop
				spareBatches.Put(unwanted)
			}
		}()
		for b := range full {
			for i := range b.n {
				if !yield(b.entries[i], nil) {
					return
				}
			}
			if b.err != nil && !yield(series.Entry{}, b.err) {
				return
			}
			spareBatches.Put(b)
		}
	}
}

func fillBatches(entries iter.Seq2[series.Entry, error], full chan<- *batch) {
	defer close(full)
	b := emptyBatch()
	for e, err := range entries {
		b.err = err
		if err == nil {
			b.entries[b.n] = e
			b.n++
		}
		if err != nil || b.n == batchEntries {
			full <- b
			b = emptyBatch()
		}
	}
	full <- b
}
