package store

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
)

// Draft holds entries on disk, in a folder that only its import reads.
type Draft struct {
	folder    folder
	sealBytes int
	admit     func(context.Context, []series.Entry) ([]series.Entry, error) // if set, it filters each series

	tail    *tail
	body    []byte
	state   state // of what is in files
	last    int64 // the number of the last file
	entries int
}

func (m *Import) newDraft(root string) *Draft {
	d := &Draft{folder: m.folder, sealBytes: m.opts.sealBytes(), tail: newTail(), state: state{}}
	d.folder.root = root
	return d
}

// Draft returns an empty Draft, for entries that must be read again before they
// are appended. It discards the one before.
func (m *Import) Draft() (*Draft, error) {
	d := m.newDraft(filepath.Join(m.staging.folder.under("journal"), "draft"))
	return d, m.folder.remove(d.folder.root)
}

// Append adds entries, in any order. It holds a bounded amount in memory.
func (d *Draft) Append(ctx context.Context, entries []series.Entry) error {
	for i := range entries {
		d.body = appendEntry(d.body[:0], &entries[i])
		d.tail.addEntry(idOf(&entries[i]), d.body)
		if d.tail.bytes >= d.sealBytes {
			if err := d.seal(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Reader reads what has been appended.
func (d *Draft) Reader(ctx context.Context) (*Reader, error) {
	err := d.settle(ctx)
	return newReader(d.folder, &journal{state: d.state, tail: newTail(), sealed: d.last}), err
}

// seal writes the tail to files.
func (d *Draft) seal(ctx context.Context) (err error) {
	admitted := newTail()
	for id, bodies := range d.tail.entries {
		run := inOrder(slices.Collect(unpack(id.Symbol, bodies)))
		if d.admit != nil {
			run, err = d.admit(ctx, run)
			if err != nil {
				return err
			}
		}
		for i := range run {
			d.state.of(id.Symbol).note(&run[i])
			d.body = appendEntry(d.body[:0], &run[i])
			admitted.addEntry(id, d.body)
		}
		d.entries += len(run)
		delete(d.tail.entries, id)
	}
	d.tail = newTail()
	d.last++
	_, err = d.folder.writeTail(admitted, part{first: d.last, last: d.last})
	return err
}

// settle puts everything into as few files as it can.
func (d *Draft) settle(ctx context.Context) error {
	if err := d.seal(ctx); err != nil {
		return err
	}
	partitions, err := d.folder.partitions(shelves...)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		if err := d.folder.mergeAll(ctx, p); err != nil {
			return err
		}
	}
	return nil
}
