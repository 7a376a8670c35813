package store

import (
	"cmp"
	"context"
	"io"
	"iter"
	"maps"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const (
	// mergeFiles are merged at a time, into a file of at most mergeRows. The
	// limit keeps footers, and so memory, from growing with the length of a day.
	mergeFiles = 4
	mergeRows  = 8 << 20

	// An event counts as eventRows rows, as it takes that much longer to merge and
	// no seal is made meanwhile.
	eventRows = 4
)

// writeTail writes a file of the given name in each partition that t has
// something for, and returns those partitions.
func (f folder) writeTail(t *tail, name part) ([]partition, error) {
	ids := map[partition][]seriesID{}
	for _, id := range slices.SortedFunc(maps.Keys(t.entries), seriesID.compare) {
		var p partition
		for e := range unpack(id.Symbol, t.entries[id]) {
			if !p.holds(e.End) {
				p = shelfOf(id.Timeframe).partitionAt(e.End - 1)
				ids[p] = append(ids[p], id)
			}
		}
	}
	for p, ids := range ids {
		err := f.publish(p, name, func(w io.Writer) error { return writeIndexed(w, t.within(p, slices.Compact(ids))) })
		if err != nil {
			return nil, err
		}
	}
	written, err := f.writeTailEvents(t, name)
	return slices.AppendSeq(written, maps.Keys(ids)), err
}

func (p partition) holds(end market.Time) bool { return p.from < end && end <= p.to }

// within yields the entries of the given series that belong to p.
func (t *tail) within(p partition, ids []seriesID) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var run []series.Entry
		for _, id := range ids {
			run = run[:0]
			for e := range unpack(id.Symbol, t.entries[id]) {
				if p.holds(e.End) {
					run = append(run, e)
				}
			}
			for _, e := range inOrder(run) {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}

// mergeOnce merges some neighbouring files of p, if any are worth it. While p is
// still being written to, only files of like size are, so that a row is
// rewritten a few times a day at most.
func (f folder) mergeOnce(ctx context.Context, p partition, finished bool) (merged bool, err error) {
	parts, err := f.sweep(p)
	if err != nil || len(parts) == 0 {
		return false, err
	}
	var rows []int64
	for _, name := range parts {
		weight, err := p.shelf.weigh(f.partPath(p, name))
		if err != nil {
			return false, err
		}
		rows = append(rows, weight)
	}
	from, to := chooseMerge(rows, finished)
	if from == to {
		return false, nil
	}
	var files []*sealedFile
	for _, name := range parts[from:to] {
		file, err := p.shelf.open(f.partPath(p, name))
		if err != nil {
			return false, err
		}
		files = append(files, file)
	}
	err = f.publish(p, part{first: parts[from].first, last: parts[to-1].last}, func(w io.Writer) error {
		if p.shelf.hasEvents {
			return writeEvents(w, schemaOf(files...), interleaveEvents(ctx, files...))
		}
		return writeIndexed(w, interleaveFiles(ctx, files))
	})
	return err == nil, err
}

func (s shelf) open(path string) (*sealedFile, error) {
	if s.hasEvents {
		return openEvents(path)
	}
	return openSealed(path)
}

// weigh returns the rows that a file counts as in a merge.
func (s shelf) weigh(path string) (int64, error) {
	file, err := s.open(path)
	switch {
	case err != nil:
		return 0, err
	case file.schema == formerQuoteSchema:
		return mergeRows + 1, nil // its rows have no positions, so it stays as it is
	case s.hasEvents:
		return eventRows * file.rows, nil
	}
	return file.rows, file.flaw()
}

// chooseMerge returns the longest, and then the cheapest, stretch of files to
// merge, given their rows.
func chooseMerge(rows []int64, finished bool) (from, to int) {
	for n := mergeFiles; n == mergeFiles || finished && n > 1 && from == to; n-- {
		least := int64(mergeRows + 1)
		for i := 0; i+n <= len(rows); i++ {
			var total int64
			for _, r := range rows[i : i+n] {
				total += r
			}
			if total < least && (finished || slices.Max(rows[i:i+n]) <= total/2 || len(rows) > mergeFiles*mergeFiles) {
				from = i
				to = i + n
				least = total
			}
		}
	}
	return from, to
}

// source is a file that is being merged.
type source[Row any] struct {
	file       *sealedFile
	blocks     int // read so far
	read, rest []Row
}

// interleave yields the rows of some files, each of which is in order, in that order.
func interleave[Row any](
	ctx context.Context, files []*sealedFile, readBlock func(*sealedFile, int, []Row) ([]Row, error), compare func(a, b *Row) int,
) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		sources := make([]source[Row], len(files))
		for i, file := range files {
			sources[i].file = file
		}
		for {
			var least *source[Row]
			for i := range sources {
				s := &sources[i]
				if len(s.rest) == 0 && s.blocks < s.file.blocks() {
					rows, err := readBlock(s.file, s.blocks, s.read)
					if err := cmp.Or(err, ctx.Err()); err != nil {
						yield(*new(Row), err)
						return
					}
					*s = source[Row]{file: s.file, blocks: s.blocks + 1, read: rows, rest: rows}
				}
				if len(s.rest) > 0 && (least == nil || compare(&s.rest[0], &least.rest[0]) < 0) {
					least = s
				}
			}
			if least == nil || !yield(least.rest[0], nil) {
				return
			}
			least.rest = least.rest[1:]
		}
	}
}

// interleaveFiles yields the entries of the files in the order of their keys, each key once.
func interleaveFiles(ctx context.Context, files []*sealedFile) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var last rowKey
		for e, err := range interleave(ctx, files, (*sealedFile).readBlock, func(a, b *series.Entry) int { return keyOf(a).compare(keyOf(b)) }) {
			if (err != nil || keyOf(&e) != last) && !yield(e, err) {
				return
			}
			last = keyOf(&e)
		}
	}
}
