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
)

// writeTail writes a file of the given name in each partition that t has
// something for, and returns the partitions of entries.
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
	return slices.Collect(maps.Keys(ids)), f.writeQuotes(t, name)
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
	if err != nil || p.shelf == quoteShelf {
		return false, err
	}
	rows := make([]int64, len(parts))
	for i, name := range parts {
		file, err := openSealed(f.partPath(p, name))
		if err == nil {
			err = file.flaw()
		}
		if err != nil {
			return false, err
		}
		rows[i] = file.file.NumRows()
	}
	from, to := chooseMerge(rows, finished)
	if from == to {
		return false, nil
	}
	var sources []*source
	for _, name := range parts[from:to] {
		file, err := openSealed(f.partPath(p, name))
		if err != nil {
			return false, err
		}
		sources = append(sources, &source{file: file})
	}
	name := part{first: parts[from].first, last: parts[to-1].last}
	err = f.publish(p, name, func(w io.Writer) error { return writeIndexed(w, interleave(ctx, sources)) })
	return err == nil, err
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
type source struct {
	file       *sealedFile
	blocks     int // read so far
	read, rest []series.Entry
}

// refill reads the next block, if there is one and the last is used up.
func (s *source) refill(ctx context.Context) (err error) {
	if len(s.rest) > 0 || s.blocks == len(s.file.Blocks) {
		return nil
	}
	s.read, err = s.file.readBlock(s.blocks, s.read)
	s.rest = s.read
	s.blocks++
	return cmp.Or(err, ctx.Err())
}

// interleave yields the entries of the sources in the order of their keys, each key once.
func interleave(ctx context.Context, sources []*source) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		var last rowKey
		for {
			var least *source
			for _, s := range sources {
				if err := s.refill(ctx); err != nil {
					yield(series.Entry{}, err)
					return
				}
				if len(s.rest) > 0 && (least == nil || keyOf(&s.rest[0]).compare(keyOf(&least.rest[0])) < 0) {
					least = s
				}
			}
			if least == nil {
				return
			}
			e := &least.rest[0]
			if keyOf(e) != last && !yield(*e, nil) {
				return
			}
			last = keyOf(e)
			least.rest = least.rest[1:]
		}
	}
}
