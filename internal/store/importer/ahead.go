package importer

import (
	"errors"
	"iter"
	"sync"
)

// Items are handed over in batches, of which a few may wait. When they are all
// full, the producer waits.
const batchItems, batchesMax = 1024, 8

// errUnwanted ends a producer whose items nobody will take.
var errUnwanted = errors.New("no more is wanted")

// readAhead runs produce on another core, and yields its items. Each lasts until the
// next. Produce has ended by the time that the loop has.
func readAhead[T any](produce func(*outbox[T]) error) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		out := &outbox[T]{
			full:    make(chan []T, batchesMax),
			spare:   make(chan []T, batchesMax+2), // and one in the hands of each side
			stopped: make(chan struct{}),
		}
		var err error
		var producer sync.WaitGroup
		defer producer.Wait()
		defer close(out.stopped)
		producer.Go(func() {
			defer close(out.full)
			err = produce(out)
			if err == nil {
				err = out.send()
			}
		})
		for batch := range out.full {
			for i := range batch {
				if !yield(&batch[i], nil) {
					return
				}
			}
			out.spare <- batch[:0]
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

// outbox takes a producer's items.
type outbox[T any] struct {
	batch       []T
	full, spare chan []T
	stopped     chan struct{}
}

// add returns the place of the next item, which still holds an old one.
func (o *outbox[T]) add() (*T, error) {
	if len(o.batch) == batchItems {
		if err := o.send(); err != nil {
			return nil, err
		}
	}
	if o.batch == nil {
		o.batch = make([]T, 0, batchItems)
	}
	o.batch = o.batch[:len(o.batch)+1]
	return &o.batch[len(o.batch)-1], nil
}

func (o *outbox[T]) send() error {
	select {
	case o.full <- o.batch:
	case <-o.stopped:
		return errUnwanted
	}
	select {
	case o.batch = <-o.spare:
	default:
		o.batch = nil
	}
	return nil
}
