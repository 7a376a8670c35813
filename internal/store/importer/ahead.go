package importer

import (
	"iter"
	"sync"
)

// Items are handed over in batches, of which a few may wait. When they are all
// full, the reader waits.
const batchItems, batchesMax = 2048, 4

// readAhead runs source on another core, and yields copies of its items. Each lasts
// until the next. Source has ended by the time that the loop has.
func readAhead[T any](source iter.Seq2[*T, error]) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		full := make(chan []T, batchesMax)
		spare := make(chan []T, batchesMax+2) // and one in the hands of each side
		stopped := make(chan struct{})
		var err error
		var reader sync.WaitGroup
		defer reader.Wait()
		defer close(stopped)
		reader.Go(func() {
			defer close(full)
			err = fillBatches(source, full, spare, stopped)
		})
		for batch := range full {
			for i := range batch {
				if !yield(&batch[i], nil) {
					return
				}
			}
			spare <- batch[:0]
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

func fillBatches[T any](source iter.Seq2[*T, error], full chan<- []T, spare <-chan []T, stopped <-chan struct{}) error {
	var batch []T
	send := func() (wanted bool) {
		select {
		case full <- batch:
		case <-stopped:
			return false
		}
		select {
		case batch = <-spare:
		default:
			batch = nil
		}
		return true
	}
	for item, err := range source {
		if err != nil {
			return err
		}
		batch = append(batch, *item)
		if len(batch) == batchItems && !send() {
			return nil
		}
	}
	send()
	return nil
}
