package store

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// writersMax is how many partitions are written at a time. Each has a goroutine
// that reads and one that writes.
const writersMax = 2

// Draft holds entries on disk, in a folder that only its import reads. They wait
// as records in sorted runs, so that each is written as Parquet only once.
type Draft struct {
	folder     folder
	spillBytes int                                                           // of chunks, which have room for up to as much again
	admit      func(context.Context, []series.Entry) ([]series.Entry, error) // if set, it filters each series

	chunks []*chunk                                     // in memory
	latest map[market.Symbol]*[series.Timeframes]*chunk // of those
	held   int                                          // their bytes

	runs    map[partition][]extent // in the spill file
	spilled int64

	mu      sync.Mutex // for admit and these, while several partitions are written
	state   state      // of what is in Parquet files
	last    int64      // the number of the last of those
	entries int

	signed bool // some entry has a value below 0
}

// chunk is some records of one series in one partition.
type chunk struct {
	seriesID
	partition partition
	bodies    []byte
}

func (c *chunk) appendEntries(entries []series.Entry) []series.Entry {
	for d := (decoder{rest: c.bodies}); len(d.rest) > 0; {
		entries = append(entries, d.entry(c.Symbol))
	}
	return entries
}

type extent struct{ offset, size int64 }

func (m *Import) newDraft(root string) *Draft {
	d := &Draft{folder: m.folder, spillBytes: m.opts.sealBytes() / 2, latest: map[market.Symbol]*[series.Timeframes]*chunk{}, runs: map[partition][]extent{}, state: state{}}
	d.folder.root = root
	return d
}

// Draft returns an empty Draft, for entries that must be read again before they
// are appended. It discards the one before.
func (m *Import) Draft() (*Draft, error) {
	d := m.newDraft(filepath.Join(m.staging.folder.under("journal"), "draft"))
	return d, m.folder.remove(d.folder.root)
}

func (d *Draft) spillPath() string { return filepath.Join(d.folder.root, "entries") }

// Append adds entries, in any order. It holds a bounded amount in memory.
func (d *Draft) Append(ctx context.Context, entries []series.Entry) error {
	const chunkMemory = 200 // besides its bodies
	for i := range entries {
		e := &entries[i]
		latest := d.latest[e.Symbol]
		if latest == nil {
			latest = new([series.Timeframes]*chunk)
			d.latest[e.Symbol] = latest
		}
		c := latest[e.Timeframe]
		if c == nil || !c.partition.holds(e.End) {
			c = &chunk{seriesID: idOf(e), partition: shelfOf(e.Timeframe).partitionAt(e.End - 1)}
			latest[e.Timeframe] = c
			d.chunks = append(d.chunks, c)
			d.held += chunkMemory
		}
		d.signed = d.signed || isSigned(e)
		before := len(c.bodies)
		c.bodies = appendEntry(c.bodies, e)
		d.held += len(c.bodies) - before
		if d.held >= d.spillBytes {
			if err := d.spill(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reader reads what has been appended. Nothing may be appended after it.
func (d *Draft) Reader(ctx context.Context) (*Reader, error) {
	err := d.settle(ctx)
	return newReader(d.folder, &journal{state: d.state, tail: newTail(), sealed: d.last}), err
}

// chunkHeader comes before a chunk's symbol and bodies in a run.
type chunkHeader struct {
	Timeframe                market.Timeframe
	SymbolBytes, BodiesBytes uint32
}

// spill moves the chunks to the spill file, as a run for each partition.
func (d *Draft) spill(ctx context.Context) error {
	slices.SortStableFunc(d.chunks, func(a, b *chunk) int { return a.compare(b.seriesID) })
	byPartition := map[partition][]*chunk{}
	for _, c := range d.chunks {
		byPartition[c.partition] = append(byPartition[c.partition], c)
	}
	d.chunks = nil
	clear(d.latest)
	d.held = 0
	return d.folder.write(d.spillPath(), d.spilled, func(w io.Writer) error {
		for p, chunks := range byPartition {
			start := d.spilled
			for _, c := range chunks {
				header := chunkHeader{Timeframe: c.Timeframe, SymbolBytes: uint32(len(c.Symbol)), BodiesBytes: uint32(len(c.bodies))}
				head, _ := binary.Append(nil, binary.BigEndian, header) // its size is fixed
				if err := writeAll(head, []byte(c.Symbol), c.bodies)(w); err != nil {
					return err
				}
				d.spilled += int64(len(head) + len(c.Symbol) + len(c.bodies))
			}
			d.runs[p] = append(d.runs[p], extent{offset: start, size: d.spilled - start})
		}
		return context.Cause(ctx)
	})
}

// settle writes everything to as few Parquet files as it can.
func (d *Draft) settle(ctx context.Context) error {
	if err := d.spill(ctx); err != nil {
		return err
	}
	file, err := os.Open(d.spillPath())
	if err != nil {
		return err
	}
	defer file.Close()
	d.last++
	first := d.last
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(2 * writersMax)
	for p, runs := range d.runs {
		ready := make(chan []series.Entry)
		writers.Go(func() error { return d.sendAdmitted(ctx, seriesIn(file, runs), ready) })
		writers.Go(func() error { return d.writePartition(p, first, ready) })
	}
	return writers.Wait()
}

// sendAdmitted sends what is admitted of each series, if anything. It reads the next
// while the receiver has one.
func (d *Draft) sendAdmitted(ctx context.Context, all iter.Seq2[*chunk, error], ready chan<- []series.Entry) error {
	defer close(ready)
	var sent, spare []series.Entry
	for c, err := range all {
		if err != nil {
			return err
		}
		spare = c.appendEntries(spare[:0])
		entries, err := d.take(ctx, inOrder(spare))
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			continue
		}
		sent, spare = spare, sent
		select {
		case ready <- entries:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// writePartition writes series to files of about mergeRows at most, of which the first
// has the given number.
func (d *Draft) writePartition(p partition, number int64, ready <-chan []series.Entry) error {
	entries := <-ready
	nextFile := func(yield func(series.Entry, error) bool) {
		for rows := 0; entries != nil && rows < mergeRows; entries = <-ready {
			for i := range entries {
				if !yield(entries[i], nil) {
					return
				}
			}
			rows += len(entries)
		}
	}
	for ; entries != nil; number++ {
		path := d.folder.partPath(p, part{first: number, last: number})
		fill := func(w io.Writer) error { return writeIndexedTo(d.newTable(w), nextFile) }
		if err := d.folder.writeAt(path, 0, fill); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = max(d.last, number-1)
	return nil
}

// newTable returns the quickest to write, since somebody waits for an import.
func (d *Draft) newTable(w io.Writer) *table {
	if d.signed {
		return newTable(w, entrySchema, blockRows, quick)
	}
	return newTable(w, unsignedEntrySchema, blockRows, quick)
}

func isSigned(e *series.Entry) bool {
	var zero market.Decimal
	return e.Open.Less(zero) || e.High.Less(zero) || e.Low.Less(zero) || e.Close.Less(zero) || e.Volume.Less(zero) || e.OpenInterest.OrZero().Less(zero)
}

// take returns what is admitted of one series, and takes note of it.
func (d *Draft) take(ctx context.Context, entries []series.Entry) (admitted []series.Entry, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.admit != nil {
		entries, err = d.admit(ctx, entries)
	}
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	known := d.state.of(entries[0].Symbol)
	for i := range entries {
		known.note(&entries[i])
	}
	d.entries += len(entries)
	return entries, nil
}

// runReader reads the chunks of a run.
type runReader struct {
	source *bufio.Reader
	next   seriesID
	bytes  int // of the next chunk's bodies; 0 after the last
}

// advance appends the next chunk's bodies to b, and moves on to the one after.
func (r *runReader) advance(b []byte) ([]byte, error) {
	b = slices.Grow(b, r.bytes)[:len(b)+r.bytes]
	if _, err := io.ReadFull(r.source, b[len(b)-r.bytes:]); err != nil {
		return nil, err
	}
	var header chunkHeader
	if err := binary.Read(r.source, binary.BigEndian, &header); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	symbol := make([]byte, header.SymbolBytes)
	_, err := io.ReadFull(r.source, symbol)
	r.next = seriesID{Timeframe: header.Timeframe, Symbol: market.Symbol(symbol)}
	r.bytes = int(header.BodiesBytes)
	return b, err
}

// seriesIn yields each series in some runs as one chunk, in order. It lasts
// until the next.
func seriesIn(file io.ReaderAt, runs []extent) iter.Seq2[*chunk, error] {
	return func(yield func(*chunk, error) bool) {
		var readers []*runReader
		var bodies []byte
		var err error
		for _, run := range runs {
			r := &runReader{source: bufio.NewReader(io.NewSectionReader(file, run.offset, run.size))}
			readers = append(readers, r)
			if _, err := r.advance(nil); err != nil {
				yield(nil, err)
				return
			}
		}
		for len(readers) > 0 {
			id := slices.MinFunc(readers, func(a, b *runReader) int { return a.next.compare(b.next) }).next
			bodies = bodies[:0]
			for _, r := range readers {
				for r.next == id && err == nil {
					bodies, err = r.advance(bodies)
				}
			}
			if !yield(&chunk{seriesID: id, bodies: bodies}, err) || err != nil {
				return
			}
			readers = slices.DeleteFunc(readers, func(r *runReader) bool { return r.bytes == 0 })
		}
	}
}
